"""Plays the scenes."""

import itertools
import random
from concurrent.futures import ThreadPoolExecutor

from callproof_cli.demo.faulty import FAULTY, POLICY
from callproof_cli.demo.honest import HONEST
from callproof_cli.demo.pipeline import Pipeline

SCENES = [*HONEST, *FAULTY]

_FAULTY_SHARE = 0.15


def play_each_once(pipeline: Pipeline) -> None:
    """Returns once ClickHouse has their verdicts. A conversation is named after its scene."""
    with ThreadPoolExecutor(len(SCENES)) as agents:
        list(agents.map(lambda scene: scene.play(scene.name), SCENES))
    pipeline.pause(POLICY.timing.gap / 1000)  # The longest deadline.
    pipeline.settle()


def play_until_stopped(pipeline: Pipeline) -> None:
    numbers = itertools.count(1)
    while not pipeline.stop.wait(random.uniform(0, 0.5)):
        scene = random.choice(FAULTY if random.random() < _FAULTY_SHARE else HONEST)
        scene.play(f"{scene.name}-{next(numbers)}")
