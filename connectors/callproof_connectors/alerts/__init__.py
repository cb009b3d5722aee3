"""`callproof alerts`. The rules file and the notices are the interface; these modules are not.

Records become `signals`, the `evaluator` turns those into alerts, and the `outbox` says which
notices each receiver is owed. None of the three has a clock or does I/O: `service` runs them.
"""
