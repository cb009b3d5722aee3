"""Every format that Callproof reads. A new one is a file, a line here and a sample in the tests.

In each list, the first format that recognises something gets it.
"""

from callproof_formats.logs import (
    adk,
    atif,
    claude_code,
    codex,
    gemini_cli,
    langchain,
    langfuse,
    langsmith,
    messages,
    openhands,
    pi,
    pydantic_ai,
    sharegpt,
    swe_agent,
    tau2,
    trace_files,
    vercel,
)
from callproof_formats.logs.format import LogFormat
from callproof_formats.parts import Json
from callproof_formats.providers import anthropic, bedrock, chat, gemini, interactions, responses
from callproof_formats.providers.format import ProviderFormat
from callproof_formats.spans import adk as adk_spans
from callproof_formats.spans import genai, openinference, openllmetry
from callproof_formats.spans import vercel as vercel_spans
from callproof_formats.spans.steps import SpanFormat

PROVIDERS: tuple[ProviderFormat, ...] = (
    gemini.FORMAT,
    bedrock.FORMAT,
    anthropic.FORMAT,
    chat.FORMAT,
    responses.FORMAT,
    interactions.FORMAT,
)

FRAMEWORKS: tuple[messages.MessageFormat, ...] = (
    langchain.FORMAT,
    pydantic_ai.FORMAT,
    vercel.MODEL,
    vercel.UI,
    messages.MessageFormat(
        name="genai-messages",
        owns=genai.owns_message,
        read=lambda message, log: log.add(*genai.read_message(message)),
    ),
)

MESSAGES = messages.MessageReader(FRAMEWORKS, PROVIDERS)

LOGS: tuple[LogFormat, ...] = (
    gemini_cli.FORMAT,
    claude_code.FORMAT,
    codex.FORMAT,
    pi.FORMAT,
    openhands.FORMAT,
    swe_agent.FORMAT,
    atif.FORMAT,
    adk.FORMAT,
    tau2.FORMAT,
    sharegpt.FORMAT,
    trace_files.OTLP,
    trace_files.JAEGER,
    langfuse.log_format(MESSAGES),
    langsmith.log_format(MESSAGES),
    trace_files.SPANS,
    messages.transcripts(MESSAGES),
    messages.message_lines(MESSAGES),
)

SPANS: tuple[SpanFormat, ...] = (
    openinference.FORMAT,
    vercel_spans.FORMAT,
    adk_spans.FORMAT,
    openllmetry.FORMAT,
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
