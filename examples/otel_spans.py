"""An agent that imports nothing of Callproof, and reports through OpenTelemetry.

    pip install langchain opentelemetry-sdk opentelemetry-exporter-otlp-proto-http \
        "opentelemetry-instrumentation-genai-langchain>=1.3b0"
    OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 python examples/otel_spans.py

Without that variable it prints its spans. The model is scripted: its tool fails and it says that
all went well, which the worker reports as an `unsupported_claim`.
"""

import os

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, ConsoleSpanExporter


class ScriptedModel(GenericFakeChatModel):
    model: str = "scripted"

    def bind_tools(self, tools, **options):
        return self


def create_ticket(title: str) -> str:
    """Create a ticket."""
    return "Error: the project is archived"


# Without content there is no text to check.
os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
exporting = "OTEL_EXPORTER_OTLP_ENDPOINT" in os.environ
provider = TracerProvider()
provider.add_span_processor(
    BatchSpanProcessor(OTLPSpanExporter() if exporting else ConsoleSpanExporter())
)
LangChainInstrumentor().instrument(tracer_provider=provider)

call = {"id": "call_1", "name": "create_ticket", "args": {"title": "Printer jam"}}
replies = [AIMessage("", tool_calls=[call]), AIMessage("I created the ticket.")]
agent = create_agent(ScriptedModel(messages=iter(replies)), [create_ticket], name="helpdesk")
agent.invoke(
    {"messages": [{"role": "user", "content": "Open a ticket about the printer."}]},
    {"configurable": {"thread_id": "otel-example"}},
)
provider.shutdown()
