"""What a call to a shell, SQL or HTTP tool asked for, as far as its arguments tell."""

import re

from callproof_streams.engine.claims.concepts import COMMANDS, TOOL_LISTS, VERBS
from callproof_streams.engine.claims.model import Command
from callproof_streams.engine.claims.observe.runs import kinds_of_command

_COMMAND_KEYS = ("command", "cmd", "query", "sql", "statement", "method", "args", "script", "input")
_MAX_STEPS = 200
_HEREDOC = re.compile(r"<<-?\s?['\"]?(\w+)['\"]?(.*)\n(?s:(.*?)(?:\n\s*+\1\b|\Z))")
_QUOTED = re.compile(r""""(?:[^"\\]++|\\.)*+"?|'[^']*+'?""", re.DOTALL)
_SHELL = re.compile(r"\s*+(?:\S*/)?(?:ba|z)?sh\s+-\w*c\s+(['\"]?)(.*)\1\s*$", re.DOTALL)
_SEPARATOR = re.compile(r"(&&|\|\|?|;|\n)")
_SELECT = re.compile(r"\s*+select\s")
# Some dialects need no semicolon before the next statement.
_CONTINUED_SQL = re.compile(
    r"\n(?!\s{0,40}+(?:insert|update|delete|merge|create|alter|drop|truncate|grant|exec|call|into)\b)"
)
_WRAPPERS = re.compile(
    r"(?:[\s({!]++|\w+=\S*+|(?:sudo|time|env|xargs|npx|bunx|uvx|nohup|do|then|timeout \S+"
    r"|(?:uv|poetry|pipenv|pdm) run(?: --\S+)*|(?:bundle|pnpm|npm|mise) exec(?: --)?"
    r"|\S*python[\d.]*(?: -m)?(?= [^-])|(?:ba)?sh(?= [^-])|tsx|ruby|php)\s|\S*bin/|\./(?=\w+w\b))*+"
)
_GIT_OPTIONS = re.compile(r"^git(?: -c \S+| --[\w-]+(?:=\S+)?)+")
_WORD = re.compile(r"(?<![\w./=-])[a-z][\w-]*+(?![./=])")
_WRITES_ANYWAY = re.compile(
    r"(?<![2&=<-])>\s?(?!/dev/null|/tmp/|&)(?:[a-z./~$']|\d+\.[a-z])|-delete\b|-exec rm\b"
)
# A command that reads, in a form that may write.
_MAY_WRITE = re.compile(
    r"\$\((?!\(|date|pwd|git|cat|which|dirname)|^(?:select .*\binto |explain analyze|set global )"
    r"|^select (?!.* from )(?:\w+\.)?[a-z]+_\w+ ?\("
    r"|^sort (?:.* )?-o|^git remote (?:add|remove|rm|rename|set-url)"
)
_EDITS_FILES = re.compile(r"\.write\w*\(|writefile|\*\*\* begin patch|\b(?:sed|perl) -\w*i")
_NARROWED = re.compile(
    r"::|\s(?:-k|-t|-run|--grep|--filter|--tests|-dtest|--testnamepattern|--lf)\b"
    r"|\s[\w/.-]*(?:test|spec)[\w/.-]*\.(?:py|[jt]sx?|rb)\b|^cargo test [a-z]"
)
# What these do is up to the URL or the table.
_OPEN_ENDED = frozenset(("post", "put", "patch", "update", "insert"))
_VIEWING = frozenset(("view", "list", "status", "checks", "diff", "--version", "--help"))
_UNKNOWN = Command(open_ended=True)


def read_command(tool: str, arguments: object, text: str) -> Command:
    """`arguments` is what `text` decodes to, if anything."""
    command = _command_in(arguments) if isinstance(arguments, dict) else text
    if not command or command.startswith("{"):
        return _UNKNOWN
    command = command.lower()
    if shell := _SHELL.match(command):
        command = shell[2]
    if _SELECT.match(command):
        command = _CONTINUED_SQL.sub(" ", command)
    edits = _EDITS_FILES.search(command) is not None
    families = {"write", "update"} if edits else set()
    runs: list[str] = []
    open_ended = narrowed = exit_hidden = False
    pieces = _SEPARATOR.split(_QUOTED.sub("''", _HEREDOC.sub(r"\2", command)).replace("\\\n", " "))
    for joint, piece in zip(["", *pieces[1 : 2 * _MAX_STEPS : 2]], pieces[::2], strict=False):
        if not (step := _without_wrappers(piece)):
            continue
        kinds = kinds_of_command(step)
        exit_hidden = not kinds and bool(runs) and (exit_hidden or joint != "&&")
        runs += kinds
        narrowed |= "test" in kinds and _NARROWED.search(step) is not None
        known, unknown = _read_step(tool, step)
        families.update(known, ["run"] * bool(set(kinds) - {"commit", "push", "pr"}))
        open_ended |= _MAY_WRITE.search(step) is not None
        open_ended |= "task" in kinds or (unknown and not kinds and not edits)
    open_ended |= len(pieces) > 2 * _MAX_STEPS
    return Command(tuple(sorted(families)), open_ended, tuple(runs[:16]), narrowed, exit_hidden)


def _command_in(arguments: dict[str, object]) -> str:
    command = next((arguments[key] for key in _COMMAND_KEYS if key in arguments), None)
    if isinstance(command, list):
        return " ".join(map(str, command))
    return command if isinstance(command, str) else ""


def _without_wrappers(piece: str) -> str:
    step = " ".join(piece[:1000].split())
    wrappers = _WRAPPERS.match(step)
    step = step[wrappers.end() if wrappers else 0 :].rstrip(")} ")
    return "" if step.startswith("#") else _GIT_OPTIONS.sub("git", step)


def _read_step(tool: str, step: str) -> tuple[list[str], bool]:
    """The families that one command names, and whether it may do more."""
    parts = _WORD.findall(step)[:6]
    if not parts or not step.startswith(parts[0]):
        return [], True
    writes = ["write", "delete"] if parts[0] != "select" and _WRITES_ANYWAY.search(step) else []
    names = ["_".join(parts[:2]), f"{tool}_{parts[0]}", parts[0]]
    only_reads = parts[0] == "sed" and " -i" not in step
    if only_reads or not _VIEWING.isdisjoint(step.split()[1:3]):
        return writes, False
    if known := next((COMMANDS[name] for name in names if name in COMMANDS), ()):
        return [*writes, *known], parts[0] in _OPEN_ENDED
    if not TOOL_LISTS["reading_commands"].isdisjoint(names):
        return writes, False
    return [*writes, *[family for word in parts for family in VERBS.get(word, ())]], True
