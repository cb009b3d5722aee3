"""Each provider's messages and tools, read into one neutral form.

`chat`, `responses`, `anthropic`, `gemini` and `interactions` each have

    read_message(message) -> list[Part]    one entry of the history, in its own order
    read_tools(tools) -> list[Tool]        the request's `tools`

They take decoded JSON and import no provider's SDK. Compatible servers bend every format, so a
value of the wrong shape reads as absent, and nothing here raises. System prompts, reasoning and
media give no part.
"""
