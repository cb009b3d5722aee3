"""Each provider's API in one file: its messages, tools, requests, responses and streams.

Each file ends with its `FORMAT`. They take decoded JSON and import no provider's SDK. Compatible
servers bend every format, so a value of the wrong shape reads as absent, and only `check` raises.
Reasoning and media give no part.
"""
