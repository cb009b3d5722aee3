"""Reads results that are prose or a command's output."""

import re

from msgspec import Struct

from callproof_streams.engine.claims.model import Status
from callproof_streams.engine.claims.observe.keys import RESULTS
from callproof_streams.engine.claims.read.languages import language_of_result


class Reading(Struct, frozen=True, gc=False):
    status: Status
    operation_id: str | None = None
    echo: str = ""
    """It does not hold if the call's arguments have this."""


NEUTRAL = Reading("neutral")
ERROR = Reading("error")
SUCCESS = Reading("success")

_SAYS = {
    name: re.compile(pattern, re.VERBOSE | re.MULTILINE)
    for name, pattern in RESULTS["prose"].items()
}
# Longer text is a document, and only an error at its very start is about the call.
_SHORT = 400
_TAIL = 4000
_EXIT = re.compile(
    r"(?:exit(?:ed)?(?: with)?|return(?:ed)?)[ _]?(?:code|status)\W{1,3}?(-?\d+)|^exit: (\d+)",
    re.MULTILINE,
)
_STILL_RUNNING = re.compile(
    r"^(?:process running with session id|command running in (?:the )?background with id:?) (\w+)",
    re.MULTILINE,
)
_COMMIT_LINE = re.compile(r"\s*(?:\[|[0-9a-f]{7,40}\s|\S+:\d)")
_LAST_LINE = re.compile(r"[\w.]{0,80}(?:Error|Exception|Interrupt|Exit|Timeout)\b.*|\tat .*")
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


def read_prose(text: str, written: str | None) -> Reading:
    """`written` is the name of a tool that was to change something."""
    head = text[:200].lower().lstrip("\"'<[*⚠️✗ ")
    if ending := _read_ending(text, head):
        return ending
    if _SAYS["error_opening"].match(head) or (written is not None and head == "false"):
        return Reading("error", _operation_in(text))
    if len(text) > _SHORT or _LABELLED_DATA.match(head):
        return NEUTRAL
    if language := language_of_result(head):
        return Reading(language.read_result(head, written is not None))
    sentence = _SENTENCE.findall(_QUOTED.sub("", head))[0]
    succeeded = _SAYS["success"].search(sentence)
    if not succeeded and _is_said_first(_SAYS["error"].search(sentence)):
        return Reading("error", _operation_in(text))
    finished = _SAYS["finished"].search(sentence)
    if not finished and _SAYS["pending"].search(sentence):
        return Reading("pending", _operation_in(text))
    if succeeded or finished:
        return Reading("success", _operation_in(text))
    if written is not None and (refusal := _SAYS["refusal"].search(sentence)):
        # "Account suspended" is just what a call to suspend it should say.
        echo = refusal[0][:-2] if len(refusal[0]) > 5 and " " not in refusal[0] else ""
        if _is_said_first(refusal) and not (echo and echo in written):
            return Reading("error", None, echo)
    return NEUTRAL


def read_output(text: str, *, strictly: bool) -> Reading:
    """What a command printed is data, unless it shows how the command ended."""
    head = text[:200].lower().lstrip("\"'<[*⚠️✗ ")
    if ending := _read_ending(text, head):
        return ending
    # One line may be the tool's own word, but not where it begins as a commit's does.
    is_message = len(text) < 200 and "\n" not in text.strip() and not _COMMIT_LINE.match(text)
    if _SAYS["error_opening"].match(head) or (
        is_message and read_prose(text, None).status == "error"
    ):
        return ERROR
    return ERROR if strictly and _SAYS["command_error"].search(text.lower()) else NEUTRAL


def _read_ending(text: str, head: str) -> Reading | None:
    edges = f"{head}\n{text[-100:].lower()}"
    if "running" in head and (running := _STILL_RUNNING.search(head)):
        return Reading("pending", running[1])
    if ("exit" in edges or "return" in edges) and (codes := _EXIT.findall(edges)):
        return SUCCESS if "0" in codes[-1] and len("".join(codes[-1])) == 1 else ERROR
    if "Traceback (most" in (tail := text[-_TAIL:]) or "\n\tat " in tail:
        return ERROR if _LAST_LINE.fullmatch(tail.rstrip().rpartition("\n")[2]) else None
    return None


def says_nothing_was_found(text: str) -> bool:
    if len(text) > _SHORT:
        return False
    lowered = text.strip().lower()
    if language := language_of_result(lowered):
        return language.has("result_empty", lowered)
    return _SAYS["nothing_found"].search(lowered) is not None


def admits_failure(text: str) -> bool:
    return _SAYS["admission"].search(text[:_SHORT].lower().replace("’", "'")) is not None


def _is_said_first(failure: re.Match[str] | None) -> bool:
    """After an opening such as "Created ticket 7: login failed", the rest is data."""
    if failure is None:
        return False
    work = _PAST_ACTION.match(failure.string, 0, failure.start())
    return work is None or work[1] in _ADJECTIVES or failure[0].startswith("0 ")


def _operation_in(text: str) -> str | None:
    found = _OPERATION.search(text, 0, _SHORT)
    return found[1] if found else None
