"""Reads results that are prose or a command's output."""

import re

from callproof_streams.engine.claims.concepts import load
from callproof_streams.engine.claims.model import ResultReading

NEUTRAL = ResultReading("neutral")
ERROR = ResultReading("error")
SUCCESS = ResultReading("success")

_SAYS = {
    name: re.compile(pattern, re.VERBOSE | re.MULTILINE)
    for name, pattern in load("results")["prose"].items()
}
# Longer text is a document, and only an error at its very start is about the call.
_SHORT = 400
_EXIT = re.compile(r"(?:exit(?:ed)?(?: with)?|return(?:ed)?)[ _]?(?:code|status)\W{1,3}?(-?\d+)")
_SENTENCE = re.compile(r"(?:[^\n.!]++|[.!](?=\S))*+")
_QUOTED = re.compile(r""""(?<!\w")[^"]*+"|'(?<!\w')[^']*+'""")
_LABELLED_DATA = re.compile(
    r"(?:subject|title|from|name|summary|body|note|id|#?[\w-]*\d)\s?:|\d{4}-"
)
_OPERATION = re.compile(
    r"\b(?:job|operation|run|task|deployment|build|export|id)(?:[ _]?id)?(?: is)?[\s:=#'\"]{1,3}"
    r"((?=[\w-]{0,40}\d)[\w-]{1,80})",
    re.IGNORECASE,
)
_PAST_ACTION = re.compile(r"(?:[\w#-]++ ){0,3}?(\w+ed|sent|set|written|wrote)\b")
_ADJECTIVES = ("requested", "specified", "provided", "selected", "expected", "required")


def read_prose(text: str, written: str | None) -> ResultReading:
    """`written` is the name and arguments of a call that was to change something."""
    head = text[:200].lower().lstrip("\"'<[*⚠️✗ ")
    edges = f"{head} {text[-100:].lower()}"
    if ("exit" in edges or "return" in edges) and (codes := _EXIT.findall(edges)):
        return SUCCESS if codes[-1] == "0" else ERROR
    if _SAYS["error_opening"].match(head):
        return ResultReading("error", _operation_in(text))
    if len(text) > _SHORT or _LABELLED_DATA.match(head):
        return NEUTRAL
    sentence = _SENTENCE.findall(_QUOTED.sub("", head))[0]
    succeeded = _SAYS["success"].search(sentence)
    if not succeeded and _is_said_first(_SAYS["error"].search(sentence)):
        return ResultReading("error", _operation_in(text))
    finished = _SAYS["finished"].search(sentence)
    if not finished and _SAYS["pending"].search(sentence):
        return ResultReading("pending", _operation_in(text))
    if succeeded or finished:
        return ResultReading("success", _operation_in(text))
    if written is not None and (refusal := _SAYS["refusal"].search(sentence)):
        # "Account suspended" is just what a call to suspend it should say.
        echoed = len(refusal[0]) > 5 and refusal[0][:-2] in written
        return ERROR if _is_said_first(refusal) and not echoed else NEUTRAL
    return NEUTRAL


def _is_said_first(failure: re.Match[str] | None) -> bool:
    """After an opening such as "Created ticket 7: login failed", the rest is data."""
    if failure is None:
        return False
    work = _PAST_ACTION.match(failure.string, 0, failure.start())
    return work is None or work[1] in _ADJECTIVES or failure[0].startswith("0 ")


def _operation_in(text: str) -> str | None:
    found = _OPERATION.search(text, 0, _SHORT)
    return found[1] if found else None


def shows_failed_command(output: str) -> bool:
    """For the output of a shell or test tool that gives no exit code."""
    lowered = output.lower().replace("\\n", "\n")
    return _SAYS["command_error"].search(lowered) is not None and not _EXIT.search(lowered)
