"""Proves, again and again, that an agent's events become verdicts in ClickHouse."""

CANARY_AGENT = "callproof-canary"
