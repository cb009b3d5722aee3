"""What `docs/guarantees.md` calls public changes only on purpose."""

import inspect
import shutil
import subprocess
from importlib import import_module
from pathlib import Path

import click
import pytest

import callproof
from callproof_cli.main import main
from tests.support.required import require

RECORDED = Path(__file__).parent / "stored" / "surface.txt"
# That file in the last release, as git names it. Each release moves this on.
RELEASED = "f688503115f736ea638d8866322787e8386c7b41:tests/formats/surface.txt"
# Released lines that were given up on purpose. Each needs an upgrade step in the changelog.
GIVEN_UP = {"callproof_streams.engine.Engine(durable) keyword optional"}

# Each name, with the members that are public where not all are.
PUBLIC = {
    **{f"callproof.{name}": None for name in callproof.__all__},
    "callproof.testing.Recorder": None,
    "callproof.integrations.mcp.instrument": None,
    "callproof.integrations.openai_agents.instrument": None,
    "callproof.integrations.langchain.instrument": None,
    "callproof_schemas.settings.KafkaSettings": ("from_env",),
    "callproof_streams.engine.Engine": ("add", "advance", "settle"),
    "callproof_streams.engine.latest": None,
    "callproof_streams.engine.claims.LexiconExtractor": ("extract",),
    "callproof_streams.engine.claims.Statement": (),
}
# Other calls return these, and nobody constructs them.
RETURNED = {"Call", "Conversation", "Execution", "GuardResult", "Turn"}


def parameters(name, function):
    yield name
    for position, parameter in enumerate(
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ):
        place = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else position
        need = "required" if parameter.default is parameter.empty else "optional"
        yield f"{name}({parameter.name}) {place} {need}"


def python_surface():
    for path, members in PUBLIC.items():
        module, _, name = path.rpartition(".")
        thing = getattr(import_module(module), name)
        yield from [path] if name in RETURNED else parameters(path, thing)
        if not inspect.isclass(thing):
            continue
        for member in members if members is not None else vars(thing):
            if not member.startswith("_"):
                value = getattr(thing, member)
                shown = f"{path}.{member}"
                yield from parameters(shown, value) if callable(value) else [shown]


def command_surface(name, command):
    yield name
    for option in command.params:
        if not isinstance(option, click.Option) or option.hidden:
            continue
        yield from (f"{name} {flag}" for flag in (*option.opts, *option.secondary_opts))
        if option.envvar:
            yield f"{name} ${option.envvar}"
    if isinstance(command, click.Group):
        context = click.Context(command)
        for each in command.list_commands(context):
            yield from command_surface(f"{name} {each}", command.get_command(context, each))


@pytest.fixture(scope="module")
def current():
    return {*python_surface(), *command_surface("$ callproof", main)}


def test_all_of_the_last_releases_surface_is_still_there(current):
    require(shutil.which("git"), "git is not on PATH")
    shown = subprocess.run(
        ["git", "show", RELEASED], cwd=RECORDED.parent, capture_output=True, text=True
    )
    released = require(shown.stdout, f"needs the last release in git's history: {shown.stderr}")

    assert set(released.splitlines()) - current == GIVEN_UP, "users' programs rely on these"


def test_the_public_surface_is_the_recorded_one(current):
    recorded = set(RECORDED.read_text().splitlines())

    assert sorted(recorded - current) == [], "these are recorded, and gone from the code"
    assert sorted(current - recorded) == [], f"add these to {RECORDED.name}, or make them private"
