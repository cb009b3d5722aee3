"""No Docker engine runs in the tests: this holds the compose file against Compose and our code."""

import json
import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import click
import pytest
import yaml

from callproof_cli.main import main
from callproof_cli.service import METRICS_PORTS
from callproof_connectors.alerts import endpoints
from tests.support.grafana import provisioned
from tests.support.required import require
from tests.support.servers import KAFKA_VERSION

ROOT = Path(__file__).parents[1]
WRITTEN = yaml.safe_load((ROOT / "docker-compose.yml").read_bytes())["services"]
OURS = [name for name, service in WRITTEN.items() if "build" in service]


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    """As `docker-compose config` resolves them, with the secrets of a first start."""
    folder = tmp_path_factory.mktemp("compose")
    subprocess.run(["make", "-f", ROOT / "Makefile", ".env"], cwd=folder, check=True)
    compose = shutil.which("docker-compose") or shutil.which(
        ROOT / ".cache/compose/bin/docker-compose"
    )
    require(compose, "docker-compose is not on PATH")
    done = subprocess.run(
        [compose, "--env-file", folder / ".env", "config", "--format", "json"],
        cwd=ROOT,
        env={name: os.environ[name] for name in ("PATH", "HOME") if name in os.environ},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]


def resolve(arguments):
    command = main
    while isinstance(command, click.Group):
        name, *arguments = arguments
        command = command.get_command(click.Context(command), name)
        assert command, f"no such command: {name}"
    return command, arguments


@pytest.mark.parametrize("name", OURS)
def test_a_service_uses_flags_and_variables_that_its_command_has(services, monkeypatch, name):
    service = services[name]
    command, flags = resolve(service["command"])
    known = {each.envvar for each in command.params}
    if name == "alerts":
        known |= set(re.findall(r"CALLPROOF_\w+", Path(endpoints.__file__).read_text()))
    assert service["environment"].keys() <= known

    for variable, value in service["environment"].items():
        monkeypatch.setenv(variable, value)
    parsed = command.make_context(name, flags).params
    if name in METRICS_PORTS:
        published = {each["target"]: int(each["published"]) for each in service["ports"]}
        assert published.pop(parsed["metrics_port"]) == METRICS_PORTS[name]
        assert list(published) == ([parsed["port"]] if "port" in parsed else [])
        assert f":{parsed['metrics_port']}/readyz" in service["healthcheck"]["test"][-1]


def test_tags_are_pinned_ports_are_on_loopback_and_mounts_exist(services):
    for name, service in services.items():
        assert "build" in service or re.search(r":\d+\.\d+\.\d+", service["image"])
        assert "healthcheck" in service or name.startswith("setup-")
        assert {each["host_ip"] for each in service.get("ports", [])} <= {"127.0.0.1"}
        for mount in service.get("volumes", []):
            assert mount["type"] == "volume" or Path(mount["source"]).exists()


def test_no_secret_has_a_default(services):
    secrets = {
        value
        for service in services.values()
        for name, value in service.get("environment", {}).items()
        if name.endswith(("PASSWORD", "TOKEN", "DIGEST_KEY"))
    }
    assert [len(each) for each in secrets] == [48] * 6


def release_line(version):
    return re.search(r"\d+\.\d+", version)[0]


def test_the_tests_run_the_kafka_line_that_is_deployed():
    assert release_line(KAFKA_VERSION) == release_line(WRITTEN["kafka"]["image"])


def test_the_tests_run_the_clickhouse_line_that_is_deployed(clickhouse):
    running = clickhouse.command("SELECT version()")
    assert release_line(running) == release_line(WRITTEN["clickhouse"]["image"])


def test_grafana_finds_its_dashboards_and_its_source(services):
    grafana = services["grafana"]
    [provider] = provisioned("dashboards")["providers"]
    [source] = provisioned("datasources")["datasources"]
    password = source["secureJsonData"]["password"].removeprefix("$")

    assert provider["options"]["path"] in [each["target"] for each in grafana["volumes"]]
    assert grafana["environment"]["GF_PLUGINS_PREINSTALL_SYNC"].startswith(source["type"])
    clickhouse = services[source["jsonData"]["host"]]
    assert grafana["environment"][password] == clickhouse["environment"][password]


def test_the_image_gets_all_that_the_wheel_is_built_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {each.partition("/")[0] for each in packages} | {project["project"]["readme"]}
    let_in = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert needed | {"pyproject.toml", "constraints.txt"} <= set(let_in)
