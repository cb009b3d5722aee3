"""What claims cost: a message, a result, ten times the text and ten times the conversation."""

import statistics
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks.report import Figure, report
from callproof_connectors.files.judging import judge as judge_files
from callproof_connectors.files.reading import read_files
from callproof_formats.masking import Masker
from callproof_schemas.records import Event
from callproof_streams.engine import Engine
from callproof_streams.engine.claims.decide import judge
from callproof_streams.engine.claims.model import Scene
from callproof_streams.engine.claims.observe.payload import observe_result
from callproof_streams.engine.claims.observe.tools import profile_tool
from callproof_streams.engine.claims.read.extractor import LexiconExtractor
from callproof_streams.engine.detectors import evidence
from callproof_streams.engine.facts import Output
from callproof_streams.engine.index import FactIndex
from callproof_streams.engine.policy import NO_RULE, Policy
from callproof_streams.engine.questions import Moment, Questions
from callproof_streams.engine.reduce import Reducer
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


def read_result(text: str) -> object:
    return observe_result(text, profile_tool("get_order", NO_RULE))


def last_message(events: list[Event]) -> tuple[str, Scene]:
    """Its text, and all that came before it."""
    known, reducer = FactIndex("", Policy(), {}, 0), Reducer(Policy(), None)
    for event in events:
        known.add(fact := reducer.read(event, 0))
        if isinstance(fact, Output) and (spoken := event.get("text")):
            said, text = fact, spoken
    known.rejoin(0)
    return text, evidence.scene_of(Questions(known, None, Moment(0, 0, 0), False, 0), said)[0]


def check(text: str, scene: Scene) -> None:
    for statement in extract(text) or ():
        judge(statement, scene)


def on_real_messages(conversations: list[list[Event]]) -> list[Figure]:
    cases = list(map(last_message, conversations))
    checked = [microseconds(partial(check, *case)) for case in cases]
    with_claims = [cost for cost, (text, _) in zip(checked, cases, strict=True) if extract(text)]
    extracted = [microseconds(partial(extract, text)) for text, _ in cases]
    results = {event.get("result") or "" for events in conversations for event in events}
    read = [microseconds(partial(read_result, result)) for result in results]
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
        return lambda: (extract(text), read_result(text))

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
    judged = judge_files(read_files([path], print), masker=Masker())
    transcripts = [each.events for each in judged]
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
