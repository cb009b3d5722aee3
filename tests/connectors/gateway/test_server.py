"""`callproof gateway` on real Kafka."""

import gzip
import json
import re
import socket
import subprocess
import sys
from collections import defaultdict
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import httpx
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2

from callproof_schemas import topics
from tests.support import commands, servers
from tests.support.script import Script
from tests.support.spans import EMAIL, SECRET, Trace, Verdicts, says, traces_body, user
from tests.support.topic_io import read_topic
from tests.support.waiting import wait_for

ROOT = Path(__file__).parents[3]
TOKEN = "test-token-1"
JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
GZIP = {"Content-Encoding": "gzip"}
MIB = 1024 * 1024


@contextmanager
def running_gateway(kafka, *flags):
    flags = ("--port", 0, "--metrics-port", 0, "--token", TOKEN, *flags)
    with commands.Service("--log-level", "debug", "gateway", *flags, kafka=kafka) as service:
        url = wait_for(lambda: re.search(r"Listening on (\S+)\n", service.output), "the gateway")[1]
        monitoring = "http://" + re.search(r"health on (\S+)", service.output)[1]
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(base_url=url, headers=headers, timeout=90, trust_env=False) as client:
            yield SimpleNamespace(
                service=service,
                kafka=kafka,
                url=url,
                post=client.post,
                monitored=lambda path: client.get(monitoring + path),
            )


@pytest.fixture(scope="module")
def gateway(broker):
    with running_gateway(
        broker.fresh_topics(), "--max-body-mib", 1, "--max-requests", 2
    ) as running:
        yield running


def published(kafka):
    return [event for topic in topics.INPUTS for event in read_topic(kafka, topic)]


def export(gateway, *arguments):
    variables = commands.environment(
        OTEL_EXPORTER_OTLP_ENDPOINT=gateway.url,
        OTEL_EXPORTER_OTLP_HEADERS=f"Authorization=Bearer%20{TOKEN}",
        OTEL_EXPORTER_OTLP_COMPRESSION="gzip",
        OTEL_EXPORTER_OTLP_TIMEOUT="90",
    )
    subprocess.run([sys.executable, *arguments], cwd=ROOT, env=variables, check=True)


@pytest.fixture(scope="module")
def exported(gateway):
    """The events of each instrumented run, as Kafka holds them."""
    export(gateway, "-m", "tests.support.instrumented_agents")
    runs = defaultdict(list)
    for event in published(gateway.kafka):
        runs[(event["labels"] or {}).get("release")].append(event)
    return runs


@pytest.mark.parametrize(
    "setup",
    [
        "genai-langchain",
        "genai-openai",
        "genai-logs",
        "openinference-langchain",
        "openinference-agents",
    ],
)
def test_real_instrumentors_clear_the_honest_run_and_catch_the_swallowed_failure(exported, setup):
    honest, lying = (Verdicts([exported[f"{setup}/{each}"]]) for each in ("honest", "lying"))
    assert (honest.ever_raised, honest.states) == ([], ["succeeded"])
    assert honest.claim_verdicts.count("supported") == 1
    critical = [each for each in lying.anomalies if each["severity"] == "critical"]
    assert [(each["kind"], each["reason"]) for each in critical] == [
        ("unsupported_claim", "call_failed")
    ]
    assert lying.states == ["failed"]


def test_real_spans_without_content_are_not_checkable(exported):
    verdicts = Verdicts([exported["genai-no-content/lying"]])
    assert verdicts.ever_raised == []
    assert verdicts.claim_verdicts == ["not_checkable"] * 2
    assert [call["conversation_id"] for call in verdicts.calls] == ["genai-no-content/lying"]


def test_planted_secrets_reach_no_topic_no_log_and_no_answer(gateway, exported):
    script = Script("with-secrets")
    script.call("c1", "send_email", {"to": EMAIL}, f"sent with {SECRET}")
    assert gateway.post("/v1/events", json=script.events).status_code == 200
    refused = [
        gateway.post("/v1/events", json=script.events[0] | {"seq": SECRET}),
        gateway.post("/v1/traces", json={"resourceSpans": SECRET}),
    ]
    assert [each.status_code for each in refused] == [400, 400]
    everything = json.dumps(published(gateway.kafka)) + gateway.service.output
    everything += "".join(each.text for each in refused)
    assert "I created the ticket for" in everything
    assert "sent with" in everything
    assert [each for each in (SECRET, EMAIL, TOKEN) if each in everything] == []


def test_the_example_is_caught(gateway):
    export(gateway, "examples/otel_spans.py")
    events = [
        each for each in published(gateway.kafka) if each["conversation_id"] == "otel-example"
    ]
    assert ("unsupported_claim", "call_failed") in Verdicts([events]).ever_raised


def test_events_are_taken_in_each_form_and_all_or_not_at_all(gateway):
    script = Script("as-json")
    script.call("c1", "create_ticket", {"title": "x"}, "ok")
    first, second, third = script.events[:3]
    refused = gateway.post("/v1/events", json=[script.answer("Never stored."), {"type": "calls"}])
    assert (refused.status_code, refused.json()["message"][:8]) == (400, "event 1:")
    assert gateway.post("/v1/events", json=first).json() == {"accepted": 1}
    lines = gzip.compress(f"{json.dumps(second)}\r\n\r\n{json.dumps(third)}".encode("utf-8-sig"))
    headers = {"Content-Type": "application/x-ndjson"} | GZIP
    assert gateway.post("/v1/events", content=lines, headers=headers).json() == {"accepted": 2}
    stored = [each for each in published(gateway.kafka) if each["conversation_id"] == "as-json"]
    assert sorted(each["seq"] for each in stored) == [0, 1, 2]


def test_unusable_records_are_reported_as_a_partial_success(gateway):
    body = traces_body([Trace().chat(), Trace().chat(traceId="")])
    answer = gateway.post("/v1/traces", content=body, headers=JSON)
    assert answer.json()["partialSuccess"]["rejectedSpans"] == "1"
    logs = logs_service_pb2.ExportLogsServiceRequest()
    logs.resource_logs.add().scope_logs.add().log_records.add(event_name="gen_ai.choice")
    answer = gateway.post("/v1/logs", content=logs.SerializeToString(), headers=PROTOBUF)
    response = logs_service_pb2.ExportLogsServiceResponse.FromString(answer.content)
    assert response.partial_success.rejected_log_records == 1
    metrics = gateway.monitored("/metrics").text
    assert 'callproof_dropped_total{cause="invalid_span"} 2.0' in metrics
    assert 'callproof_gateway_requests_total{route="logs",status="200"}' in metrics


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        (b" " * (MIB + 1), JSON, 413, "1,048,576 bytes"),
        (iter([b" " * MIB, b"{}"]), JSON, 413, "1,048,576 bytes"),
        (gzip.compress(b" " * 20 * MIB), JSON | GZIP, 413, "decompressed"),
        (gzip.compress(b"{}")[:-3], JSON | GZIP, 400, "gzip"),
        (b"{}", JSON | {"Content-Encoding": "br"}, 415, "gzip"),
        (b"[" * 100_000, JSON, 400, "nested deeper than 100"),
        (b"{", JSON, 400, "not an OTLP"),
        (b"\xff\xff", PROTOBUF, 400, "not an OTLP"),
    ],
    ids=["large", "chunked", "inflates", "cut gzip", "brotli", "deep", "json", "protobuf"],
)
def test_a_bad_request_is_refused_with_its_cause(gateway, body, headers, status, cause):
    answer = gateway.post("/v1/traces", content=body, headers=headers)
    is_protobuf = headers == PROTOBUF
    message = Status.FromString(answer.content).message if is_protobuf else answer.json()["message"]
    assert answer.status_code == status
    assert cause in message


def test_a_busy_gateway_asks_for_a_retry(gateway):
    def status():
        return gateway.post("/v1/traces", json={}).status_code

    head = (
        f"POST /v1/traces HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        "Content-Type: application/json\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n"
    )
    address = ("127.0.0.1", httpx.URL(gateway.url).port)
    with socket.create_connection(address) as one, socket.create_connection(address) as other:
        for slow in (one, other):
            slow.sendall(head.encode())
            assert b"100" in slow.recv(64)
        wait_for(lambda: status() == 503, "a refusal")
    wait_for(lambda: status() == 200, "the slots to come free")
    assert "Traceback" not in gateway.service.output


def test_without_kafka_there_is_no_success_and_a_retry_doubles_nothing(java):
    body = traces_body([Trace().chat([user("Open a ticket.")], says("I created the ticket."))])
    with servers.Kafka() as cluster, running_gateway(cluster.fresh_topics(1)) as gateway:

        def send():
            return gateway.post("/v1/traces", content=body, headers=JSON)

        wait_for(lambda: send().is_success, "the first success")
        cluster.nodes[0].kill()
        refused = send()
        assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
        wait_for(lambda: gateway.monitored("/readyz").status_code == 503, "not ready")
        cluster.start()
        wait_for(lambda: send().is_success, "a success")
        wait_for(lambda: gateway.monitored("/readyz").is_success, "ready")
        events = published(gateway.kafka)
        assert gateway.service.stop() == 0
    assert len(events) > 1
    assert Verdicts([events]).ever_raised == [("unsupported_claim", "no_call")]


def test_off_loopback_it_does_not_start_without_a_token():
    done = commands.run("gateway", "--host", "0.0.0.0", "--metrics-port", 0, expect=2)
    assert "CALLPROOF_GATEWAY_TOKEN" in done.stderr
