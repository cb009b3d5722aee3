"""The programs that are measured, and how each is built and started."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path

import psutil
from uv import find_uv_bin

from benchmarks.peers.job import SCHEMAS
from callproof_schemas import topics
from callproof_schemas.settings import KafkaSettings
from callproof_streams.worker.partition import HOLD_MS
from tests.support import commands
from tests.support.release import unpack_release
from tests.support.servers import cached, maven

_ROOT = Path(__file__).parents[2]
_PEERS = _ROOT / "benchmarks" / "peers"
_STOP_SECONDS = 60


@dataclass(frozen=True)
class Contender:
    kafka: KafkaSettings
    group: str
    """Without the topic prefix, as are `outputs`."""
    command: Sequence[str | Path]
    outputs: Sequence[str] = ()
    quiet_seconds: float = 3
    """With all its input committed, it has finished once it commits nothing for this long."""
    python_path: str = str(_ROOT)

    @contextmanager
    def running(self) -> Iterator[psutil.Process]:
        """In a folder of its own. Its log is shown if the block fails."""
        environment = commands.environment(self.kafka, PYTHONPATH=self.python_path)
        with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w+") as log:
            process = psutil.Popen(
                self.command, cwd=folder, env=environment, stdout=log, stderr=log
            )
            try:
                yield process
                process.terminate()
                process.wait(_STOP_SECONDS)
            except Exception as error:
                log.seek(0)
                error.add_note(f"The log of {self.group}:\n{log.read()[-4000:]}")
                raise
            finally:
                if process.poll() is None:
                    process.kill()
                    process.wait()


def worker(kafka: KafkaSettings, *options: str | Path) -> Contender:
    # It opens no anomaly for a while after it takes a partition.
    quiet_seconds = HOLD_MS / 1000 + 1
    return Contender(kafka, "worker", _callproof("worker", *options), topics.OUTPUTS, quiet_seconds)


def released_worker(kafka: KafkaSettings, folder: Path) -> Contender:
    outputs = [name for name in topics.OUTPUTS if name != topics.TURNS]
    return replace(worker(kafka), outputs=outputs, python_path=unpack_release(folder))


def sink(kafka: KafkaSettings, folder: Path) -> Contender:
    return Contender(kafka, "sink", _callproof("sink", "--clickhouse-folder", folder))


def decode_loop(kafka: KafkaSettings) -> Contender:
    command = (sys.executable, "-m", "benchmarks.peers.decode_loop")
    return Contender(kafka, "decode", (*command, *_peer_arguments(kafka, "decode")))


def faust(kafka: KafkaSettings) -> Contender:
    return _joining(kafka, "faust", sys.executable, "-m", "benchmarks.peers.faust_table")


def quix(kafka: KafkaSettings) -> Contender:
    pins = _PEERS / "quix-requirements.txt"

    def install(folder: Path) -> None:
        uv = (find_uv_bin(), "--quiet")
        subprocess.run([*uv, "venv", "--python", sys.executable, folder], check=True)
        subprocess.run([*uv, "pip", "install", "--python", folder, "-r", pins], check=True)

    python = _built("quix", install, pins) / "bin" / "python"
    return _joining(kafka, "quix", python, "-m", "benchmarks.peers.quix_state")


def kafka_streams(kafka: KafkaSettings) -> Contender:
    pom, source = _PEERS / "kafka_streams" / "pom.xml", _PEERS / "kafka_streams" / "Join.java"

    def build(folder: Path) -> None:
        maven("--file", pom, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")
        subprocess.run(["javac", "-cp", folder / "*", "-d", folder, source], check=True)

    folder = _built("kafka-streams", build, pom, source)
    class_path = f"{folder}{os.pathsep}{folder / '*'}"
    return _joining(kafka, "streams", "java", "-cp", class_path, f"-Dschemas={SCHEMAS}", "Join")


def _callproof(*arguments: str | Path) -> Sequence[str | Path]:
    return (sys.executable, "-m", "callproof_cli", *arguments, "--metrics-port", "0")


def _joining(kafka: KafkaSettings, group: str, *command: str | Path) -> Contender:
    return Contender(kafka, group, (*command, *_peer_arguments(kafka, group)), [f"{group}-joined"])


def _peer_arguments(kafka: KafkaSettings, group: str) -> Sequence[str]:
    return kafka.bootstrap_servers, kafka.topic_prefix, kafka.topic(group)


def _built(name: str, build: Callable[[Path], None], *sources: Path) -> Path:
    digest = blake2b(b"".join(source.read_bytes() for source in sources), digest_size=4)
    return cached(f"{name}-{digest.hexdigest()}", build)
