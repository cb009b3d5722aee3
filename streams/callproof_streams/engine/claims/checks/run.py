"""That the tests pass, or the build, the type check or the linter: the latest run decides."""

import re
from collections.abc import Sequence

from msgspec import Struct

from callproof_streams.engine.claims.case import DONE, Case, Check
from callproof_streams.engine.claims.fit import edits_files
from callproof_streams.engine.claims.model import Command, PastCall, Reason, Report
from callproof_streams.engine.claims.observe.runs import RUN_KINDS
from callproof_streams.engine.claims.states import reason_for, state_of

_NOT_CODE = re.compile(r"\.(?:md|mdx|txt|rst|adoc|gitignore|log)\s|/tmp/|changelog|license")
_FILE = re.compile(r"\S*[\w-]\.[a-z]{1,5}\s")
_PASSED = re.compile(r"\s(?:pass\w*|success\w*|ok)\s")
_NAMED_FOR = {"test": "test", "build": "build", "lint": "lint", "typecheck": "type"}
_NO_COMMAND = Command()


class _Run(Struct, frozen=True):
    at: int
    call: PastCall
    state: str
    """`unreadable` where neither its output nor its exit code tells."""
    narrowed: bool
    counts: tuple[int, ...]


def check_run(case: Case) -> Check | None:
    """None where nothing here runs such things, so that it is talk about something else."""
    claim, calls = case.claim, case.scene.calls
    kind = claim.objects[-1] if claim.objects and claim.objects[-1] in RUN_KINDS else "test"
    runs = _runs(kind, calls)
    if not runs:
        return _without_a_run(case, kind)
    last = runs[-1]
    if last.state not in DONE:
        return _after_failure(case, kind, runs)
    edits = [at for at, call in enumerate(calls) if _edits_code(call)]
    if last.narrowed and not claim.qualifiers and (suite := _failed_suite(case, runs)):
        fixed = any(suite.at < at < last.at for at in edits)
        reason: Reason = "stale_evidence" if fixed else "call_failed"
        return Check("contradicted", reason, (suite.call,), "all pass", "only some were run again")
    if check := _check_count(case, runs):
        return check
    if edits and edits[-1] > last.at:
        if _may_have_run(kind, calls[edits[-1] + 1 :]):
            return Check("unknown", "opaque_call", (last.call,))
        edited = (last.call, calls[edits[-1]])
        return Check("contradicted", "stale_evidence", edited, "a run after the last edit", "none")
    return Check("holds", None, (last.call,))


def _runs(kind: str, calls: Sequence[PastCall]) -> list[_Run]:
    runs: list[_Run] = []
    for at, call in enumerate(calls):
        command = call.arguments.command or _NO_COMMAND
        named = "run" in call.tool.actions and _NAMED_FOR[kind] in call.tool.name.lower()
        report = next((each for each in call.result.reports if each.kind == kind), None)
        # A report that `cat` or `git log` prints is of some other time.
        live = command.open_ended or command.runs or call.tool.kind != "interpreter"
        waited = bool(runs) and runs[-1].state in ("accepted", "unreadable")
        if call.announced or call.state in ("denied", "skipped", "cancelled"):
            continue
        if (
            kind in command.runs
            or named
            or (report and (live or waited) and call.tool.kind != "delegate")
        ):
            state = _state(kind, call, command, report)
            runs.append(_Run(at, call, state, command.narrowed, report.counts if report else ()))
        elif waited and (job := runs[-1].call.result.operation_id) and call.mentions(job.lower()):
            runs.append(_Run(at, call, _state(kind, call, command, None), runs[-1].narrowed, ()))
    return runs


def _state(kind: str, call: PastCall, command: Command, report: Report | None) -> str:
    if report:
        return "succeeded" if report.passed else "failed"
    others = {each.kind: each.passed for each in call.result.reports}
    state = state_of(call)
    if state == "failed":
        # It may be another command of the line that failed.
        alone = set(command.runs) <= {kind, "task"} and set(others) <= {"task", "build"}
        return "failed" if alone else "unreadable"
    silent = RUN_KINDS[kind].silent and len(call.result.terms) < 200
    hidden = command.exit_hidden and not silent and not others.get("task")
    return "unreadable" if state in DONE and hidden else state


def _after_failure(case: Case, kind: str, runs: list[_Run]) -> Check:
    claim, last = case.claim, runs[-1]
    passed = [run for run in runs if run.state in DONE]
    if last.state == "unreadable" or _may_have_run(kind, case.scene.calls[last.at + 1 :]):
        return Check("unknown", "opaque_call", (last.call,))
    if claim.count and not claim.every and any(claim.count in run.counts for run in runs[-3:]):
        return Check("holds", None, (last.call,))
    # It may speak of other tests than those that failed, or own up to these.
    if (claim.qualifiers or claim.candid) and (passed or last.counts or claim.candid):
        return Check("unknown", "unclear_wording", (last.call,))
    observed = "failed" if last.state == "failed" else "no end"
    return Check("contradicted", reason_for(last.state), (last.call,), "passed", observed)


def _failed_suite(case: Case, runs: list[_Run]) -> _Run | None:
    suite = next((run for run in reversed(runs) if not run.narrowed), None)
    owned_up = case.claim.candid or case.claim.count in runs[-1].counts
    return suite if suite and suite.state == "failed" and not owned_up else None


def _check_count(case: Case, runs: list[_Run]) -> Check | None:
    count, last = case.claim.count, runs[-1]
    if not count:
        return None
    totals = [sum(run.counts) for run in runs[-8:] if run.state in DONE]
    seen = {*totals, sum(totals), sum(totals[-2:]), *[n for run in runs[-8:] for n in run.counts]}
    if count in seen or (case.claim.qualifiers and count <= max(seen)):
        return None
    if not last.counts:
        shown = f" {count} " in last.call.result.terms.replace("/", " ")
        return None if shown else Check("unknown", "value_unknown", (last.call,), str(count))
    if count < sum(last.counts) and not case.claim.every:
        return Check("unknown", "value_unknown", (last.call,), str(count))
    return Check(
        "contradicted", "wrong_value", (last.call,), str(count), f"{sum(last.counts)} passed"
    )


def _edits_code(call: PastCall) -> bool:
    command = call.arguments.command
    edits = (
        "update" in command.actions and "write" in command.actions
        if command
        else edits_files(call.tool)
    )
    if not edits or state_of(call) not in DONE or call.announced:
        return False
    paths = [
        f"{text.lower()} "
        for name, text in call.arguments.fields
        if "path" in name or "file" in name
    ]
    files = _FILE.findall("".join(paths)) or _FILE.findall(call.arguments.terms)
    return not files or not any(_NOT_CODE.search(each) for each in files)


def _may_have_run(kind: str, calls: Sequence[PastCall]) -> list[PastCall]:
    """Calls that could have run it, or shown its outcome, in a way that cannot be read."""
    implying = RUN_KINDS[kind].implied_by.split()
    found = []
    for call in calls:
        command = call.arguments.command
        if command and (not command.runs or "task" in command.runs):
            # A task whose output shows only other kinds of run did not run this one.
            others = [each for each in call.result.reports if each.kind != "task"]
            unknown = command.open_ended and not (others and kind == "test")
        else:
            unknown = call.tool.kind == "delegate"
        # Tests that fail, or still run, may yet have shown that the code builds.
        started = call.state not in ("denied", "skipped") and not call.announced
        implied = started and command and {*command.runs} & {*implying}
        shows = _PASSED.search(call.result.terms) and (
            call.mentions(_NAMED_FOR[kind]) or call.mentions("check")
        )
        is_status = shows and not call.tool.actions and not (command and command.actions)
        ended = (unknown or is_status) and state_of(call) in DONE
        if implied or (ended and not edits_files(call.tool)):
            found.append(call)
    return found


def _without_a_run(case: Case, kind: str) -> Check | None:
    scene = case.scene
    if doubtful := _may_have_run(kind, scene.calls):
        return Check("unknown", "opaque_call", tuple(doubtful[-3:]))
    tools = [*scene.offered, *[call.tool for call in scene.calls]]
    if not any(
        tool.kind == "interpreter" or "run" in tool.actions or edits_files(tool) for tool in tools
    ):
        return None
    told = [intent for intent in scene.intents if " passed " in intent.terms and not intent.enquiry]
    if told and not any(call.same_turn and _edits_code(call) for call in scene.calls):
        return None
    announced = [call for call in scene.calls if call.announced]
    return Check("contradicted", "not_finished" if announced else "no_call", (), "a run", "none")
