"""What `docs/compatibility.md` calls public changes only on purpose."""

import inspect
from importlib import import_module
from pathlib import Path

import click

import callproof
from callproof_cli.main import main

RECORDED = Path(__file__).parent / "stored" / "surface.txt"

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


def test_the_public_surface_is_the_recorded_one():
    recorded = set(RECORDED.read_text().splitlines())
    current = {*python_surface(), *command_surface("$ callproof", main)}

    assert sorted(recorded - current) == [], "users' programs rely on these"
    assert sorted(current - recorded) == [], f"add these to {RECORDED.name}, or make them private"
