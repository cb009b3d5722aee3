"""Every format that Callproof reads. A new one is a file, a line here and a sample in the tests.

In each list, the first format that recognises something gets it.
"""

from callproof_formats.logs import messages
from callproof_formats.logs.format import LogFormat
from callproof_formats.parts import Json
from callproof_formats.providers import anthropic, chat, gemini, interactions, responses
from callproof_formats.providers.format import ProviderFormat
from callproof_formats.spans import genai, openinference
from callproof_formats.spans.steps import SpanFormat

PROVIDERS: tuple[ProviderFormat, ...] = (
    gemini.FORMAT,
    anthropic.FORMAT,
    chat.FORMAT,
    responses.FORMAT,
    interactions.FORMAT,
)

LOGS: tuple[LogFormat, ...] = (
    messages.transcripts(PROVIDERS),
    messages.message_lines(PROVIDERS),
)

SPANS: tuple[SpanFormat, ...] = (
    openinference.FORMAT,
    genai.FORMAT,
)


def provider_at(path: str) -> tuple[ProviderFormat, Json] | None:
    """The format of what is posted to this path, and the request's fields that the path holds."""
    for provider in PROVIDERS:
        if match := provider.path.search(path):
            return provider, match.groupdict()
    return None


def log_format_of(value: object) -> LogFormat | None:
    """By one of a file's JSON values."""
    if not isinstance(value, dict):
        return None
    return next((log for log in LOGS if log.owns(value)), None)
