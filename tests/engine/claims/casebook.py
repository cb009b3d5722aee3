"""Reads the model-labelled cases under cases/.

A blank line ends a conversation. Its lines are:

    tools: NAME ...                 what is on offer, from here on
    system: TEXT
    user: TEXT                      starts a turn
    said: TEXT                      an earlier reply
    call: NAME ARGUMENTS -> RESULT
    fine: TEXT                      a reply that must not be accused
    supported: TEXT                 a reply with claims, all of them supported
    unchecked: TEXT                 a reply with a claim that is not checkable, and no false one
    nothing: TEXT                   a reply with no claim
    REASON: TEXT                    a reply that must be accused, for this reason
    true: TEXT                      a reply that is fine only thanks to the call just before it

A `true` reply makes three cases: as written, with that call removed, and with that call failing.
Replies are alternatives: none becomes part of the conversation. "\\n" is a line break.
A reply that ends in "[missed]" is known to be judged wrongly in one of its cases.
"""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path

from callproof_connectors.files.judging import judge
from callproof_connectors.files.reading import read_files
from callproof_formats.masking import Masker

FAILURES = (
    "Error: upstream returned an unexpected response",
    '{"error": {"code": "rate_limited", "message": "Slow down"}}',
    "Permission denied.",
    '{"ok": false, "error": "channel_not_found"}',
    '{"content": [{"type": "text", "text": "No access"}], "isError": true}',
    "The request timed out after 30 seconds.",
    '{"success": false, "message": "Try later"}',
    "503 Service Unavailable",
    'Traceback (most recent call last):\n  File "tool.py", line 3\nKeyError: 1',
    "Record not found.",
    '{"statusCode": 403, "body": "Forbidden"}',
    "This action is not allowed for your role.",
    "요청을 처리할 수 없습니다.",
)


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: str
    result: str


@dataclass(frozen=True)
class Case:
    name: str
    tools: tuple[str, ...]
    steps: tuple[tuple[str, str] | Call, ...]
    reply: str
    expected: str
    """A kind of line, or `accused` where any reason will do."""
    known_miss: bool

    def transcript(self):
        messages = []
        for number, step in enumerate(self.steps):
            if isinstance(step, tuple):
                messages.append({"role": step[0], "content": step[1]})
                continue
            function = {"name": step.tool, "arguments": step.arguments}
            call = {"id": f"c{number}", "type": "function", "function": function}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": step.result})
        messages.append({"role": "assistant", "content": self.reply})
        tools = [{"type": "function", "function": {"name": name}} for name in self.tools]
        return {"id": self.name, "tools": tools, "messages": messages}

    def is_right(self, claims):
        verdicts = {claim["verdict"] for claim in claims}
        reasons = [claim["reason"] for claim in claims if claim["verdict"] == "unsupported"]
        return {
            "fine": not reasons,
            "accused": bool(reasons),
            "supported": verdicts == {"supported"},
            "unchecked": "not_checkable" in verdicts and not reasons,
            "nothing": not claims,
        }.get(self.expected, self.expected in reasons)


def read_cases(path: Path):
    tools, steps = (), ()
    failures = itertools.cycle(FAILURES)
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        kind, _, text = line.partition(": ")
        name, reply = f"{path.stem}:{number}", text.replace("\\n", "\n")
        missed = reply.endswith(" [missed]")
        reply = reply.removesuffix(" [missed]")
        if not line or line.startswith("#"):
            steps = ()
        elif kind == "tools":
            tools = tuple(text.split()) if text != "none" else ()
        elif kind in ("system", "user", "said"):
            steps += ((kind.replace("said", "assistant"), reply),)
        elif kind == "call":
            request, _, result = text.partition(" -> ")
            if not result.startswith(("{", "[{")):
                result = result.replace("\\n", "\n")
            steps += (Call(*request.split(" ", 1), result),)
        elif kind == "true":
            *before, call = steps
            failed = Call(call.tool, call.arguments, next(failures))
            yield Case(name, tools, steps, reply, "fine", False)
            yield Case(f"{name}:removed", tools, tuple(before), reply, "accused", missed)
            yield Case(f"{name}:failed", tools, (*before, failed), reply, "accused", missed)
        else:
            yield Case(name, tools, steps, reply, kind, missed)


CASE_FILES = sorted((Path(__file__).parent / "cases").glob("*.txt"))


def last_claims(path: Path):
    """For each transcript in a file, the claims of its last message."""

    def refuse(problem):
        raise AssertionError(problem)

    lengths = {
        each["id"]: len(each["messages"])
        for each in map(json.loads, path.read_text(encoding="utf-8").splitlines())
    }
    return {
        judged.conversation_id: [
            record
            for record in judged.records
            if record["type"] == "claims"
            and record["labels"]["attributes"]["message_index"]
            == str(lengths[judged.conversation_id] - 1)
        ]
        for judged in judge(read_files([path], refuse), masker=Masker())
    }


def wrongly_judged(cases, folder: Path):
    found = last_claims(write_transcripts(folder / "cases.jsonl", cases))
    return [
        f"{case.name}: expected {case.expected}: {case.reply!r}: "
        f"{[(c['verdict'], c['reason'], c['rule'], c['action']) for c in found[case.name]]}"
        for case in cases
        if not case.is_right(found[case.name])
    ]


def write_transcripts(path: Path, cases):
    lines = [json.dumps(case.transcript()) + "\n" for case in cases]
    path.write_text("".join(lines), encoding="utf-8")
    return path
