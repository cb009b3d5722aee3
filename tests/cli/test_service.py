import signal
import socket

import click
import httpx
import pytest
from click.testing import CliRunner

from callproof_cli.service import METRICS_PORTS, service_options
from callproof_streams.monitoring import Monitor


def test_health_follows_progress_and_readiness():
    now = [0]
    monitor = Monitor("sink", stall_seconds=10, clock=lambda: now[0])
    with (
        monitor.serving(port=0) as port,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):

        def statuses():
            return client.get("/healthz").status_code, client.get("/readyz").status_code

        assert statuses() == (200, 503)
        monitor.ready = True
        assert statuses() == (200, 200)
        now[0] = 11
        assert statuses() == (503, 503)
        assert 'callproof_healthy{service="sink"} 0.0' in client.get("/metrics").text
        monitor.beat()
        assert statuses() == (200, 200)


def test_two_services_in_one_process_keep_their_own_metrics():
    worker, sink = Monitor("worker"), Monitor("sink")
    worker.checkpoints.labels("committed").inc()
    sink.checkpoints.labels("failed").inc()
    assert [
        each.registry.get_sample_value("callproof_checkpoints_total", {"outcome": "committed"})
        for each in (worker, sink)
    ] == [1, 0]


def test_a_taken_port_is_named():
    command = click.command()(service_options("sink")(lambda monitor, stop: None))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = CliRunner().invoke(command, ["--metrics-port", str(port)])
    assert result.exit_code == 2
    assert f"127.0.0.1:{port}" in result.output
    assert "address already in use" in result.output


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_asks_the_service_to_stop(number):
    @click.command()
    @service_options("sink")
    def command(monitor, stop):
        assert not stop.is_set()
        signal.raise_signal(number)
        assert stop.is_set()

    before = signal.getsignal(number)
    assert CliRunner().invoke(command, ["--metrics-port", "0"]).exit_code == 0
    assert signal.getsignal(number) == before


def test_services_can_share_a_host():
    assert len(set(METRICS_PORTS.values())) == len(METRICS_PORTS)
