"""Real Apache Kafka and a real schema registry on loopback, run from Maven's jars.

    with Kafka() as cluster:
        settings = cluster.fresh_topics()

Nothing here needs pytest, so benchmarks use it too.
"""

import base64
import fcntl
import random
import shutil
import signal
import socket
import subprocess
import tarfile
import tempfile
import urllib.request
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

from confluent_kafka import KafkaException, Producer
from confluent_kafka.admin import AdminClient

from callproof_schemas import admin
from callproof_schemas.settings import KafkaSettings
from tests.support.waiting import wait_for

CACHE = Path(__file__).parents[2] / ".cache"
SASL_USER, SASL_PASSWORD = "callproof", "test-password"

_KAFKA_POM = Path(__file__).with_name("kafka.pom.xml")
KAFKA_VERSION = ElementTree.parse(_KAFKA_POM).findtext(
    ".//{*}dependency[{*}groupId='org.apache.kafka']/{*}version"
)
_APICURIO = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"
_QUICK_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
_FULL_JVM = ("-Xmx2g",)
_START_SECONDS = 180


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def free_port():
    # Below the ephemeral range, so no outgoing connection takes it while its server restarts.
    while True:
        port = random.SystemRandom().randrange(12_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def cached(name, fetch):
    """A folder under `.cache/` that `fetch(folder)` fills once, however many processes ask."""
    CACHE.mkdir(exist_ok=True)
    folder = CACHE / name
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                partial = Path(scratch, name)
                partial.mkdir()
                fetch(partial)
                partial.rename(folder)
    return folder


def maven(*arguments):
    _run("mvn", "--batch-mode", "--quiet", *arguments)


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True, cwd=CACHE)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout}{done.stderr}")


def _fetch_kafka(folder):
    maven("--file", _KAFKA_POM, "dependency:copy-dependencies", f"-DoutputDirectory={folder}")


def _fetch_apicurio(folder):
    maven("dependency:copy", f"-Dartifact={_APICURIO}", f"-DoutputDirectory={folder}")
    [archive] = folder.iterdir()
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    archive.unlink()


class _Server:
    """One JVM. It can be stopped and started again on the same port and files."""

    def __init__(self, folder, arguments):
        self._folder = folder
        self._arguments = arguments
        self._log = folder / "log"
        self._process = None

    def launch(self):
        with self._log.open("a") as log:
            self._process = subprocess.Popen(
                ["java", *self._arguments], stdout=log, stderr=log, cwd=self._folder
            )

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def stop(self):
        """Lets it shut down in good order."""
        self._process.terminate()
        self._process.wait(_START_SECONDS)
        self._process = None

    def send_signal(self, number):
        self._process.send_signal(number)

    def require_alive(self):
        if self._process and self._process.poll() is not None:
            raise RuntimeError(f"the server exited:\n{self._log.read_text()[-4000:]}")

    @property
    def running(self):
        return self._process is not None


@dataclass
class Brokers:
    """How to reach a cluster, with no means to stop it."""

    settings: KafkaSettings
    secure_settings: KafkaSettings | None = None

    def fresh_topics(self, partitions=2):
        """Creates Callproof's topics under a new prefix, and returns the settings for them."""
        settings = replace(self.settings, topic_prefix=f"t{uuid.uuid4().hex[:8]}.")
        brokers = len(settings.bootstrap_servers.split(","))
        admin.create_topics(settings, partitions=partitions, replication_factor=brokers)
        return settings


class Kafka(Brokers):
    """A KRaft cluster. Each of `nodes` has `kill()` and `stop()`; `start()` brings them back.

    With `secure`, `secure_settings` reaches a second listener, by SASL over TLS. `quick` trades
    the broker's top speed for a short start.
    """

    def __init__(self, brokers=1, *, secure=False, quick=True):
        jars = cached(f"kafka-{KAFKA_VERSION}", _fetch_kafka)
        self._jvm = [*(_QUICK_JVM if quick else _FULL_JVM), "-cp", f"{jars}/*"]
        self._folder = Path(tempfile.mkdtemp(prefix="callproof-kafka-"))
        self._ports = [
            {name: free_port() for name in ("PLAINTEXT", "CONTROLLER", *["SASL_SSL"] * secure)}
            for _ in range(brokers)
        ]
        super().__init__(KafkaSettings(bootstrap_servers=self._addresses("PLAINTEXT")))
        if secure:
            self.secure_settings = KafkaSettings(
                bootstrap_servers=self._addresses("SASL_SSL"),
                security_protocol="SASL_SSL",
                sasl_mechanism="SCRAM-SHA-512",
                sasl_username=SASL_USER,
                sasl_password=SASL_PASSWORD,
                ssl_ca_file=str(self._make_certificate()),
            )
        cluster_id = base64.b32encode(uuid.uuid4().bytes).decode()[:21] + "A"
        self.nodes = [self._format_node(node, cluster_id) for node in range(brokers)]

    def __enter__(self):
        try:
            self.start()
            self._create_internal_topics()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self.nodes:
            node.kill()
        shutil.rmtree(self._folder)

    def start(self):
        for node in self.nodes:
            if not node.running:
                node.launch()
        client = AdminClient(
            self.settings.client_config() | {"log_level": 0, "reconnect.backoff.max.ms": 200}
        )

        def all_answer():
            for node in self.nodes:
                node.require_alive()
            try:
                return len(client.list_topics(timeout=2).brokers) == len(self.nodes)
            except KafkaException:
                return False

        wait_for(all_answer, "Kafka to start", _START_SECONDS)

    def _create_internal_topics(self):
        # The first transaction makes the broker create its log, and is slow. No test should pay.
        config = self.settings.client_config() | {"transactional.id": "first", "log_level": 0}
        Producer(config).init_transactions(_START_SECONDS)

    def _addresses(self, listener):
        return ",".join(f"127.0.0.1:{ports[listener]}" for ports in self._ports)

    def _make_certificate(self):
        key, certificate = self._folder / "key.pem", self._folder / "certificate.pem"
        _run(
            *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
            *("-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", key, "-out", certificate),
        )
        (self._folder / "keystore.pem").write_text(key.read_text() + certificate.read_text())
        return certificate

    def _format_node(self, node, cluster_id):
        folder = self._folder / str(node)
        folder.mkdir()
        file = folder / "server.properties"
        file.write_text("".join(f"{k}={v}\n" for k, v in self._properties(node, folder).items()))
        user = f"SCRAM-SHA-512=[name={SASL_USER},password={SASL_PASSWORD}]"
        _run(
            *("java", *self._jvm, "kafka.tools.StorageTool", "format"),
            *("--cluster-id", cluster_id, "--config", file, "--add-scram", user),
        )
        quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
        return _Server(folder, [quiet, *self._jvm, "kafka.Kafka", file])

    def _properties(self, node, folder):
        ports, replicas = self._ports[node], len(self._ports)
        voters = self._addresses("CONTROLLER").split(",")
        properties = {
            "process.roles": "broker,controller",
            "node.id": node,
            "controller.quorum.voters": ",".join(f"{n}@{at}" for n, at in enumerate(voters)),
            "controller.listener.names": "CONTROLLER",
            "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
            ),
            "log.dirs": folder / "data",
            "auto.create.topics.enable": "false",
            "min.insync.replicas": min(replicas, 2),
            "offsets.topic.replication.factor": replicas,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": replicas,
            "transaction.state.log.min.isr": min(replicas, 2),
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "log.cleaner.dedupe.buffer.size": 16 * 1024 * 1024,
        }
        if "SASL_SSL" in ports:
            login = "org.apache.kafka.common.security"
            properties |= {
                "ssl.keystore.type": "PEM",
                "ssl.keystore.location": self._folder / "keystore.pem",
                "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER",
                # Takes unsigned tokens. Those users have only the rights that a test gives them.
                "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
                    f"{login}.oauthbearer.OAuthBearerLoginModule required"
                    ' unsecuredLoginStringClaim_sub="broker";'
                ),
                "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                "super.users": f"User:ANONYMOUS;User:{SASL_USER}",
                "listener.name.sasl_ssl.plain.sasl.jaas.config": (
                    f'{login}.plain.PlainLoginModule required user_{SASL_USER}="{SASL_PASSWORD}";'
                ),
                "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                    f"{login}.scram.ScramLoginModule required;"
                ),
            }
        return properties


class SchemaRegistry:
    """Apicurio, through its Confluent API at `url`. It keeps schemas in memory only.

    Its `use-canonical-hash` setting must stay off: with it, schemas come back with their fields
    sorted by name, and no longer describe the bytes.
    """

    def __init__(self):
        [jar] = cached("apicurio", _fetch_apicurio).rglob("*-runner.jar")
        self._folder = Path(tempfile.mkdtemp(prefix="callproof-registry-"))
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}/apis/ccompat/v6"
        self._server = _Server(
            self._folder,
            [
                *_QUICK_JVM,
                "-Dquarkus.http.host=127.0.0.1",
                f"-Dquarkus.http.port={self.port}",
                *("-jar", jar),
            ],
        )

    def __enter__(self):
        self._server.launch()
        try:
            wait_for(self._answers, "the schema registry to start", _START_SECONDS)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._server.kill()
        shutil.rmtree(self._folder)

    @contextmanager
    def frozen(self):
        """It takes connections meanwhile, and answers none."""
        self._server.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._server.send_signal(signal.SIGCONT)

    def _answers(self):
        self._server.require_alive()
        try:
            with urllib.request.urlopen(f"{self.url}/subjects", timeout=5):
                return True
        except OSError:
            return False
