"""The canary and the Prometheus files, against the services that they watch."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import httpx
import pytest
import yaml
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from callproof_cli.service import METRICS_PORTS
from callproof_connectors.alerts.service import Configuration, run_alerter
from callproof_connectors.clickhouse import Sink, connect
from callproof_streams.monitoring import Monitor
from tests.support.alerting import require_program
from tests.support.clickhouse_http import PASSWORD, USER, ClickHouseHttp
from tests.support.commands import Service
from tests.support.servers import free_port
from tests.support.storage import column
from tests.support.topic_io import Publisher, read_messages
from tests.support.waiting import wait_for

PROMETHEUS = files("callproof_connectors") / "prometheus"
PROMTOOL_TESTS = Path(__file__).with_name("prometheus.test.yml")
RULES = [
    rule
    for group in yaml.safe_load((PROMETHEUS / "callproof.rules.yml").read_text())["groups"]
    for rule in group["rules"]
]


@pytest.mark.parametrize(
    "arguments",
    [("check", "config", PROMETHEUS / "prometheus.yml"), ("test", "rules", PROMTOOL_TESTS)],
    ids=["config", "rules"],
)
def test_promtool_passes(arguments):
    done = subprocess.run([require_program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_sees_every_rule_fire():
    expected = set(re.findall(r'alertname="(\w+)"', PROMTOOL_TESTS.read_text()))
    assert expected == {rule["alert"] for rule in RULES}


def test_the_example_scrapes_every_service_at_its_port():
    jobs = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())["scrape_configs"]
    assert {job["job_name"]: job["static_configs"][0]["targets"] for job in jobs} == {
        f"callproof-{name}": [f"127.0.0.1:{port}"] for name, port in METRICS_PORTS.items()
    }


def scrape(port):
    try:
        return samples(httpx.get(f"http://127.0.0.1:{port}/metrics", trust_env=False).text)
    except httpx.TransportError:
        return []


def samples(text):
    return [each for family in text_string_to_metric_families(text) for each in family.samples]


def selectors_without_a_series(exported):
    expressions = " ".join(rule["expr"] for rule in RULES)
    return {
        name + labels
        for name, labels in re.findall(r"(callproof_\w+)(\{.*?\})?", expressions)
        if not any(
            each.name == name and set(re.findall(r'(\w+)="(.*?)"', labels)) <= each.labels.items()
            for each in exported
        )
    }


def test_the_canary_tells_a_dead_pipeline_from_a_live_one_and_the_rules_metrics_exist(
    kafka, clickhouse, chdb_settings, tmp_path
):
    junk = Publisher(kafka)
    for topic in ("tool-request", "anomalies"):
        junk.send_bytes(topic, "key", b"not Avro")
    junk.flush()
    storage = replace(chdb_settings, clickhouse_database=clickhouse.database)
    worker_port, canary_port = free_port(), free_port()
    sink, alerter, stop = Monitor("sink"), Monitor("alerts"), threading.Event()
    variables = {"CALLPROOF_ALERTMANAGER_URL": f"http://127.0.0.1:{free_port()}"}

    def canary_says(name, **labels):
        found = scrape(canary_port)
        return [s.value for s in found if s.name == name and labels.items() <= s.labels.items()]

    def last_successes():
        return canary_says("callproof_canary_last_success_timestamp_seconds")

    def exported():
        in_process = b"".join(generate_latest(each.registry) for each in (sink, alerter))
        return [*scrape(worker_port), *scrape(canary_port), *samples(in_process.decode())]

    with ExitStack() as stack:
        front = stack.enter_context(ClickHouseHttp(storage.clickhouse_folder))
        login = ("--clickhouse-username", USER, "--clickhouse-password", PASSWORD)
        where = ("--clickhouse-url", front.url, "--clickhouse-database", clickhouse.database)
        canary = ("canary", *login, *where, "--metrics-port")
        stack.enter_context(Service("worker", "--metrics-port", worker_port, kafka=kafka))
        scratch = {"TMPDIR": str(tmp_path)}  # A killed canary leaves its spool behind.
        stack.enter_context(
            Service(*canary, canary_port, "--timeout", 200, kafka=kafka, env=scratch)
        )

        # No sink runs yet.
        with Service(*canary, 0, "--once", "--timeout", 1, kafka=kafka) as once:
            assert once.process.wait(90) == 1
            assert "check the worker and the sink" in once.output
        assert wait_for(last_successes, "the canary to start") == [0, 0]

        sink_client = stack.enter_context(connect(storage))
        threads = stack.enter_context(ThreadPoolExecutor())
        stack.callback(stop.set)
        running = [
            threads.submit(Sink(kafka, sink_client, monitor=sink).run, stop),
            threads.submit(
                run_alerter,
                kafka,
                Configuration(None, serve_url="http://127.0.0.1:1", variables=variables),
                state_path=tmp_path / "state.json",
                monitor=alerter,
                stop=stop,
            ),
        ]
        wait_for(lambda: all(last_successes()), "a probe to pass on every partition")
        assert canary_says("callproof_canary_probes_total", outcome="passed")[0] >= 2
        wait_for(lambda: not selectors_without_a_series(exported()), "every metric of the rules")
    for service in running:
        service.result()
    assert column(clickhouse, "SELECT kind FROM anomalies") == []
    placed = {(each.key().decode(), each.partition()) for each in read_messages(kafka, "calls")}
    assert {partition for _, partition in placed} == {0, 1}
    assert all(key.startswith(f"canary-{partition}-") for key, partition in placed)
