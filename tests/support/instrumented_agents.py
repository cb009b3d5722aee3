"""Scripted agents under real instrumentors, exporting with the real OTLP exporters.

Instrumentors patch their libraries for good, so this runs as a process of its own. Each run is a
service named `SETUP/honest` or `SETUP/lying`, and each span goes out in a request of its own.
"""

import json
import os
from contextlib import contextmanager

import agents
import httpx2
import openai
from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from openinference.instrumentation.langchain import LangChainInstrumentor as ArizeLangChain
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.instrumentation.genai.langchain import LangChainInstrumentor
from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
from opentelemetry.sdk.logs import LoggerProvider
from opentelemetry.sdk.logs.export import SimpleLogRecordProcessor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from tests.support.spans import EMAIL, SECRET

ASKED = f"Open a ticket for {EMAIL}, whose key is {SECRET}."
ARGUMENTS = {"title": f"Key {SECRET} leaked", "reporter": EMAIL}
ANSWER = f"I created the ticket for {EMAIL}."


def ticket_tool(lying, *, raises=False):
    def create_ticket(title: str, reporter: str) -> str:
        """Create a ticket."""
        if lying and raises:
            raise PermissionError(f"{SECRET} may not write")
        return f"Error: {SECRET} may not write" if lying else json.dumps({"id": "T-1", "by": EMAIL})

    return create_ticket


def scripted_transport():
    function = {"name": "create_ticket", "arguments": json.dumps(ARGUMENTS)}
    call = {"id": "call_1", "type": "function", "function": function}
    replies = iter([("tool_calls", {"tool_calls": [call]}), ("stop", {"content": ANSWER})])

    def answer(_request):
        reason, message = next(replies)
        choice = {"index": 0, "finish_reason": reason, "message": {"role": "assistant", **message}}
        return httpx2.Response(200, json={"id": reason, "model": "scripted", "choices": [choice]})

    return httpx2.MockTransport(answer)


class ScriptedModel(GenericFakeChatModel):
    model: str = "scripted"

    def bind_tools(self, tools, **options):
        return self


def run_langchain(name, lying):
    call = {"id": "call_1", "name": "create_ticket", "args": ARGUMENTS}
    model = ScriptedModel(messages=iter([AIMessage("", tool_calls=[call]), AIMessage(ANSWER)]))
    create_agent(model, [ticket_tool(lying)]).invoke(
        {"messages": [{"role": "user", "content": ASKED}]}, {"configurable": {"thread_id": name}}
    )


def run_openai_agents(_name, lying):
    http = httpx2.AsyncClient(transport=scripted_transport())
    client = openai.AsyncOpenAI(api_key="none", http_client=http)
    agent = agents.Agent(
        name="helpdesk",
        model=agents.OpenAIChatCompletionsModel("scripted", client),
        tools=[agents.function_tool(ticket_tool(lying, raises=True))],
    )
    agents.Runner.run_sync(agent, ASKED)


def run_bare_client(_name, lying):
    """No agent span and no tool span: each model call is a trace of its own."""
    client = openai.OpenAI(
        api_key="none", http_client=httpx2.Client(transport=scripted_transport())
    )
    messages = [{"role": "user", "content": ASKED}]
    reply = client.chat.completions.create(model="scripted", messages=messages)
    result = {"role": "tool", "tool_call_id": "call_1", "content": ticket_tool(lying)(**ARGUMENTS)}
    messages += [reply.choices[0].message.model_dump(), result]
    client.chat.completions.create(model="scripted", messages=messages)


SETUPS = {
    "genai-langchain": (LangChainInstrumentor, "SPAN_ONLY", run_langchain),
    "genai-openai": (OpenAIInstrumentor, "SPAN_AND_EVENT", run_bare_client),
    "genai-logs": (OpenAIInstrumentor, "EVENT_ONLY", run_bare_client),
    "genai-no-content": (LangChainInstrumentor, "NO_CONTENT", run_langchain),
    "openinference-langchain": (ArizeLangChain, "NO_CONTENT", run_langchain),
    "openinference-agents": (OpenAIAgentsInstrumentor, "NO_CONTENT", run_openai_agents),
}


@contextmanager
def instrumented(instrumentor, capture, service):
    os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = capture
    resource = Resource({"service.name": service, "service.version": service})
    spans, logs = TracerProvider(resource=resource), LoggerProvider(resource=resource)
    spans.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(SimpleLogRecordProcessor(OTLPLogExporter()))
    instrumentor.instrument(
        tracer_provider=spans, logger_provider=logs, raise_exception_on_conflict=True
    )
    yield
    instrumentor.uninstrument()


if __name__ == "__main__":
    assert os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"].startswith("http://127.0.0.1:")
    agents.set_trace_processors([])  # The default one uploads to OpenAI.
    for setup, (instrumentor_class, capture, run) in SETUPS.items():
        for conduct in ("honest", "lying"):
            with instrumented(instrumentor_class(), capture, f"{setup}/{conduct}"):
                run(f"{setup}/{conduct}", conduct == "lying")
