"""Each service logs in with a token, as a user with only the rights that the manual lists."""

import subprocess
import sys
from dataclasses import replace

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AdminClient,
    ResourcePatternType,
    ResourceType,
)

from callproof_schemas import admin, topics
from tests.support import commands
from tests.support.topic_io import read_topic
from tests.support.waiting import wait_for

READ, WRITE = AclOperation.READ, AclOperation.WRITE
TOPIC, GROUP = ResourceType.TOPIC, ResourceType.GROUP
RIGHTS = {
    "agent": [(WRITE, TOPIC, topics.INPUTS)],
    "worker": [
        (READ, TOPIC, (*topics.INPUTS, topics.STATE)),
        (AclOperation.DESCRIBE_CONFIGS, TOPIC, (*topics.INPUTS, topics.STATE)),
        (WRITE, TOPIC, (*topics.OUTPUTS, topics.STATE)),
        (READ, GROUP, ["worker"]),
        (WRITE, ResourceType.TRANSACTIONAL_ID, ["worker-0"]),
    ],
    "sink": [(READ, TOPIC, (*topics.INPUTS, *topics.OUTPUTS)), (READ, GROUP, ["sink"])],
    "alerts": [(READ, TOPIC, topics.OUTPUTS), (READ, GROUP, ["alerts"])],
}
RULES = '[[rules]]\nname = "Any"\nmatch = { severity = "critical" }\nhold = "0s"\n'
AGENT = """
import callproof

with callproof.conversation("c").turn("Refund it.") as turn:
    turn.output("Which order?")
print(callproof.flush({seconds}))
"""


def as_user(broker, user, kafka):
    return replace(
        broker.secure_settings,
        topic_prefix=kafka.topic_prefix,
        sasl_mechanism="OAUTHBEARER",
        sasl_token_provider=f"tests.support.tokens:{user}",
    )


def run_agent(kafka, spool, seconds):
    env = commands.environment(kafka, CALLPROOF_SPOOL_DIR=str(spool), CALLPROOF_EXIT_TIMEOUT="1")
    command = [sys.executable, "-c", AGENT.format(seconds=seconds)]
    return subprocess.run(command, env=env, capture_output=True, text=True, check=True).stdout


def test_the_listed_rights_are_enough(broker, tmp_path):
    kafka = broker.fresh_topics(partitions=1)
    literal, allow = ResourcePatternType.LITERAL, AclPermissionType.ALLOW
    client = AdminClient(kafka.client_config())
    bindings = [
        AclBinding(kind, kafka.topic(name), literal, f"User:{user}", "*", operation, allow)
        for user, rights in RIGHTS.items()
        for operation, kind, names in rights
        for name in names
    ]
    for request in client.create_acls(bindings).values():
        request.result()
    agent, worker, sink, alerter = (as_user(broker, user, kafka) for user in RIGHTS)

    assert (
        run_agent(replace(agent, sasl_token_provider="tests.support.tokens:broken"), tmp_path, 1)
        == "False\n"
    )
    assert run_agent(agent, tmp_path, 60) == "True\n"
    commands.run("replay", "examples/transcripts.jsonl", kafka=agent)
    (tmp_path / "rules.toml").write_text(RULES)
    files = ("--rules", tmp_path / "rules.toml", "--state", tmp_path / "alerts.json")
    with (
        commands.Service("worker", "--metrics-port", 0, kafka=worker),
        commands.Service("alerts", "--metrics-port", 0, *files, kafka=alerter) as alerts,
    ):
        wait_for(lambda: "Firing (critical)" in alerts.output, "the replayed false claim's alert")
        wait_for(
            lambda: (
                len(
                    {
                        t["id"]
                        for t in read_topic(kafka, topics.TURNS)
                        if t["conversation_id"] == "c"
                    }
                )
                == 2
            ),
            "the turn that was spooled without a token, and the next",
        )
    folder = ("--clickhouse-folder", tmp_path / "clickhouse")
    commands.run("migrate", *folder)
    commands.run("sink", "--drain", "--metrics-port", 0, *folder, kafka=sink)
    assert "Which order?" in commands.run("show", "c", *folder).stdout
    with pytest.raises(admin.SetupError, match="may not see them"):
        admin.check_topics(agent)


def test_a_provider_that_fails_is_named(broker):
    with pytest.raises(admin.SetupError, match=r"tokens:broken gave no token: .*no role"):
        admin.check_connection(as_user(broker, "broken", broker.settings))
