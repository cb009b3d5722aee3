"""What claims cost: a message, a result, ten times the text and ten times the conversation."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.report import Figure, report
from callproof_streams.engine import Engine
from callproof_streams.engine.claims import (
    LexiconExtractor,
    PastCall,
    Scene,
    judge,
    profile_tool,
    read_result,
)
from callproof_streams.engine.policy import NO_RULE
from tests.support.script import Script
from tests.support.shared_data import SHARED_DATA

USUAL_CHARS = 2000
# One claim in about 250 characters, so that ten times the text stays under the limit of claims.
USUAL_TEXT = (
    "I looked at the order and at the payment that belongs to it, as you asked me to this morning. "
    "It has been cancelled. You will get an email with the details, and the money should be back "
    "on your card within five working days. Is there anything else?\n"
)
USUAL_TURNS = 20
# Ten times the input may take this many times as long, which leaves room for noise.
LINEAR = 15
HOSTILE = (
    "a",
    " 'a",
    '"',
    "`",
    "sent, ",
    "not created and ",
    "has been ",
    "A1-",
    ":\n",
    "생성하고 ",
)

extract = LexiconExtractor().extract


def microseconds(work: Callable[[], object], repeats: int = 5) -> float:
    """CPU time of the quickest of a few runs, which other processes disturb the least."""
    times = []
    for _ in range(repeats):
        start = time.thread_time()
        work()
        times.append(time.thread_time() - start)
    return min(times) * 1e6


def scene_of(transcript: dict[str, Any]) -> Scene:
    """All that came before the last message."""
    functions = [tool["function"] for tool in transcript["tools"]]
    offered = [
        profile_tool(f["name"], NO_RULE, description=f.get("description")) for f in functions
    ]
    calls, requests, requested = [], [], {}
    for message in transcript["messages"]:
        requested |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
        if message["role"] == "user":
            requests.append(message["content"])
        elif message["role"] == "tool":
            function, result = requested[message["tool_call_id"]], message["content"]
            failed = read_result(result, NO_RULE).status == "error"
            calls.append(
                PastCall(
                    message["tool_call_id"],
                    profile_tool(function["name"], NO_RULE),
                    "failed" if failed else "succeeded",
                    same_turn=True,
                    arguments=function["arguments"][:512],
                    result=result[:1024],
                    whole=len(result) <= 1024,
                    verification_failed=False,
                )
            )
    return Scene(calls, offered, requests[-3:], complete=True)


def check(text: str, scene: Scene) -> None:
    for statement in extract(text) or ():
        judge(statement, text[statement.start : statement.end][:300], scene)


def on_real_messages(transcripts: list[dict[str, Any]]) -> list[Figure]:
    cases = [(each["messages"][-1]["content"], scene_of(each)) for each in transcripts]
    checked = [microseconds(partial(check, *case)) for case in cases]
    with_claims = [cost for cost, (text, _) in zip(checked, cases, strict=True) if extract(text)]
    extracted = [microseconds(partial(extract, text)) for text, _ in cases]
    results = {call.result or "" for _, scene in cases for call in scene.calls}
    read = [microseconds(partial(read_result, result, NO_RULE)) for result in results]
    return [
        Figure("Extract and judge a message, median µs", statistics.median(checked), at_most=200),
        Figure("The same, of messages with claims", statistics.median(with_claims), at_most=200),
        Figure("Extract only, mean µs", statistics.mean(extracted)),
        Figure("Read a result, median µs", statistics.median(read)),
    ]


def growth(small: Callable[[], object], large: Callable[[], object]) -> float:
    """Ten small runs take turns with one large, so that both meet the same noise."""

    def ten_small() -> None:
        for _ in range(10):
            small()

    ratios = [microseconds(large, 1) / microseconds(ten_small, 1) for _ in range(7)]
    return 10 * statistics.median(ratios)


def growth_with_text(unit: str) -> float:
    def reading(chars: int) -> Callable[[], object]:
        text = "I sent " + (unit * chars)[:chars]
        return lambda: (extract(text), read_result(text, NO_RULE))

    return growth(reading(USUAL_CHARS), reading(USUAL_CHARS * 10))


def conversation(turns: int) -> Callable[[], None]:
    """Through the engine, which judges each turn's claim before the next turn comes."""
    script = Script()
    for turn in range(turns):
        script.call(f"c{turn}", "create_ticket", {"title": f"Bug {turn}"}, {"id": f"T-{turn}"})
        script.answer(f"I created ticket T-{turn}.", asked=f"File bug {turn}")
        script.next_turn()
        script.wait(10)

    def run() -> None:
        engine = Engine()
        for event, at_ms in script.timed:
            engine.advance(at_ms)
            engine.add(event, at_ms)
        engine.settle(script.now_ms)

    return run


def main() -> int:
    path = SHARED_DATA / "claims" / "cases.jsonl"
    if not path.exists():
        sys.exit("This benchmark needs ../shared/data/claims/cases.jsonl.")
    transcripts = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    short, long, longer = (conversation(USUAL_TURNS * times) for times in (1, 10, 100))
    figures = [
        *on_real_messages(transcripts),
        Figure("10 times the text, times as long", growth_with_text(USUAL_TEXT), at_most=LINEAR),
        Figure("The same, worst hostile text", max(map(growth_with_text, HOSTILE)), at_most=LINEAR),
        Figure("200 turns against 20, times as long", growth(short, long), at_most=LINEAR),
        Figure("2,000 turns against 200, times as long", growth(long, longer), at_most=LINEAR),
    ]
    return report("Claims", figures)


if __name__ == "__main__":
    sys.exit(main())
