"""What a call to a shell, SQL or HTTP tool did, as far as its arguments tell."""

import re
from functools import lru_cache

from callproof_streams.engine.claims.concepts import COMMANDS, NOTHING, TOOL_LISTS, VERBS

_COMMAND = re.compile(
    r'"(?:command|cmd|query|sql|statement|method|args|script)":\s?\[?"((?:[^"\\]|\\.)*+)'
)
_SEPARATOR = re.compile(r"&&|\|\|?|;|\\n")
_WORD = re.compile(r"(?<![\w./=-])[a-z][\w-]*+(?![./=])")
_WRITES_ANYWAY = re.compile(r"(?<![2&=<-])>\s?(?!/dev/null|&)[a-z./~]|-delete\b|-exec\b")
# What these do is up to the URL or the table.
_OPEN_ENDED = frozenset(("post", "put", "patch", "update", "insert"))


@lru_cache(maxsize=1024)
def command_actions(tool: str, arguments: str) -> tuple[frozenset[str], bool]:
    """The families of action that were asked for, and whether the call may have done more."""
    if not (found := _COMMAND.search(arguments)):
        return NOTHING, True
    families: set[str] = set()
    open_ended = found.end() == len(arguments) or arguments[found.end() - len(found[1]) - 2] == "["
    for command in _SEPARATOR.split(found[1].lower()):
        parts = [word for word in _WORD.findall(command)[:6] if word != "sudo"]
        if not parts or command.lstrip().startswith((".", "/")):
            open_ended |= bool(command.strip())
            continue
        names = ["_".join(parts[:2]), f"{tool}_{parts[0]}", parts[0]]
        known = next((COMMANDS[name] for name in names if name in COMMANDS), ())
        if parts[0] != "select" and _WRITES_ANYWAY.search(command):
            families.update(("write", "delete"))
        if not known and TOOL_LISTS["reading_commands"].isdisjoint(names):
            open_ended = True
            known = tuple(family for word in parts for family in VERBS.get(word, ()))
        open_ended |= parts[0] in _OPEN_ENDED
        families.update(known)
    return frozenset(families), open_ended
