"""Runs one scenario of the long run, on servers of its own."""

import sys
import tempfile
import time
import traceback
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from callproof_schemas import admin
from tests.faults.pipeline import Pipeline
from tests.support import servers

_COUNTS = ("Events", "Rows", "Lost", "Unexpected", "Doubled", "False pages", "Passing")
COLUMNS = ("Scenario", "What happened", *_COUNTS, "Result")


class Setup(ExitStack):
    """Starts a scenario's servers and its pipeline, and ends them."""

    def __init__(self, folder, seed):
        super().__init__()
        self._folder, self._seed = folder, seed

    def start(self, *, brokers=1, secure=False, registry=False):
        self.cluster = self.enter_context(servers.Kafka(brokers, secure=secure))
        kafka = self.cluster.fresh_topics(partitions=4)
        if secure:
            kafka = replace(self.cluster.secure_settings, topic_prefix=kafka.topic_prefix)
        if registry:
            self.registry = self.enter_context(servers.SchemaRegistry())
            kafka = replace(kafka, registry_url=self.registry.url)
            # As `topics create` does. Apicurio's database times out on registrations at once.
            admin.register_schemas(kafka)
        self.pipeline = self.enter_context(Pipeline(kafka, self._folder, seed=self._seed))
        return self.pipeline


def run_scenario(scenario, seed):
    """Returns the scenario's row of the table."""
    name, began = scenario.__name__, time.monotonic()
    try:
        with tempfile.TemporaryDirectory() as folder, Setup(Path(folder), seed) as setup:
            what = scenario(setup)
            outcome = setup.pipeline.finish()
    except Exception as error:
        traceback.print_exc()
        return name, repr(error)[:200], *[None] * len(_COUNTS), "MISSED"
    print(f"{name}: {time.monotonic() - began:.0f} s {outcome.misses or ''}", file=sys.stderr)
    wrong = map(len, (outcome.lost, outcome.unexpected, outcome.doubled, outcome.false_pages))
    counts = (outcome.events, outcome.rows, *wrong, outcome.passing)
    return name, what, *(f"{n:,}" for n in counts), "MISSED" if outcome.misses else "met"
