"""What goes into the pipeline: the scenes, or a user's files."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

from callproof_cli.demo.faulty import FAULTY, POLICY
from callproof_cli.demo.honest import HONEST
from callproof_cli.demo.pipeline import Pipeline
from callproof_cli.input_files import InputFiles
from callproof_connectors.files.replaying import events_of
from callproof_streams.engine.policy import Policy, Timing

SCENES = [*HONEST, *FAULTY]

_FAULTY_SHARE = 0.15
# Nothing in a file is still on its way, and a short grace gives the same final verdicts.
_TIMING_FOR_FILES = Timing.model_validate({"grace": "500ms"})


def policy_for_files(policy: Policy) -> Policy:
    return policy.model_copy(update={"timing": _TIMING_FOR_FILES})


def play_files(pipeline: Pipeline, files: InputFiles) -> None:
    """Returns once ClickHouse has their verdicts, also on a turn that never ends."""
    pipeline.feed(events_of(files))
    pipeline.settle(after_ms=pipeline.policy.batch_ms)


def play_each_once(pipeline: Pipeline) -> None:
    """Returns once ClickHouse has their verdicts. A conversation is named after its scene."""
    with ThreadPoolExecutor(len(SCENES)) as agents:
        list(agents.map(lambda scene: scene.play(scene.name), SCENES))
    pipeline.settle(after_ms=POLICY.timing.turn)  # The longest deadline.


def play_until_stopped(pipeline: Pipeline) -> None:
    numbers = itertools.count(1)
    while not pipeline.stop.wait(random.uniform(0, 0.5)):
        scene = random.choice(FAULTY if random.random() < _FAULTY_SHARE else HONEST)
        scene.play(f"{scene.name}-{next(numbers)}")
