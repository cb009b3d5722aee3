"""Follow a model's response, event by event or whole, and tell a listener what it holds.

The SDKs' own accumulators raise on streams that real servers send, and repair arguments that were
cut off. These readers do neither. They take decoded JSON and do no I/O.
"""
