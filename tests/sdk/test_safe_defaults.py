"""The right turn, no loss, no frozen agent, and no failure taken for a success."""

import asyncio
import contextlib
import contextvars
import json
import subprocess
import sys
import threading
import tracemalloc
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace

import httpx
import pytest

import callproof
from callproof._core.ledgers import MAX_REMEMBERED_BYTES
from callproof_formats.arguments import schema_problem
from callproof_formats.masking.copying import MAX_CHARS, snapshot
from tests.support.waiting import wait_for


@callproof.tool
def refund_order(order):
    return {"refunded": order}


def owners(evidence):
    ends = [each for each in evidence.events if each["type"] == "execution-end"]
    return {json.loads(each["result"])["refunded"]: each["conversation_id"] for each in ends}


def stream(name):
    with callproof.conversation(name).turn("Refund me") as turn:
        yield
        refund_order(name)
        yield
        turn.output("I refunded the order.")


def test_interleaved_generators_keep_their_turns(evidence):
    for _ in zip(stream("ann"), stream("bob"), strict=True):
        assert callproof.current_turn() is None
    assert owners(evidence) == {"ann": "ann", "bob": "bob"}
    evidence.assert_clean()


def test_interleaved_async_generators_keep_their_turns(evidence):
    @contextlib.asynccontextmanager
    async def served(name):
        async with callproof.conversation(name).turn():
            yield

    async def serve(name):
        async with served(name):
            yield
            await asyncio.to_thread(refund_order, name)
            yield

    async def both():
        streams = [serve("ann"), serve("bob")]
        for each in streams * 3:
            await anext(each, None)

    asyncio.run(both())
    assert owners(evidence) == {"ann": "ann", "bob": "bob"}


def test_a_generator_that_starlette_streams(evidence):
    from starlette.concurrency import iterate_in_threadpool

    async def serve():
        async for _ in iterate_in_threadpool(stream("ann")):
            pass

    asyncio.run(serve())
    assert owners(evidence) == {"ann": "ann"}
    evidence.assert_clean()


def test_a_pool_runs_each_tool_in_the_turn_that_submitted_it(evidence):
    with ThreadPoolExecutor(1) as pool:
        for name in ("ann", "bob"):
            with callproof.conversation(name).turn():
                pool.submit(refund_order, name).result()
    assert owners(evidence) == {"ann": "ann", "bob": "bob"}


def test_a_worker_that_one_turn_started_does_not_give_it_the_next_customers_call(evidence):
    async def work(queue):
        while True:
            refund_order(await queue.get())
            queue.task_done()

    async def serve():
        queue, worker = asyncio.Queue(), None
        for name in "ab":
            async with callproof.conversation(name).turn("Refund me") as turn:
                worker = worker or asyncio.create_task(work(queue))
                await queue.put(name)
                await queue.join()
                turn.output("I refunded the order.")

    asyncio.run(serve())
    first, second = (each for each in evidence.events if each["type"] == "execution-end")
    assert first["conversation_id"] == "a"
    assert (second["conversation_id"] in ("a", "b"), second["result"]) == (False, None)
    assert not evidence.anomalies


def test_work_that_a_turn_leaves_running_stays_its_own(evidence):
    async def refund_later():
        refund_order("a")

    async def serve():
        with callproof.conversation("a").turn():
            refund_order("at once")
            task = asyncio.create_task(refund_later())
        with callproof.conversation("b").turn():
            await task

    asyncio.run(serve())
    assert owners(evidence) == {"at once": "a", "a": "a"}


def test_a_turn_that_is_left_out_of_order_does_not_come_back(evidence):
    turns = [callproof.conversation(name).turn().__enter__() for name in "ab"]
    for turn in turns:
        turn.__exit__(None, None, None)
    refund_order("later")
    assert owners(evidence)["later"] not in ("a", "b")


def test_a_call_of_an_unknown_turn_is_nobodys_and_accuses_nobody(evidence):
    with callproof.conversation("ann", subject="ann").turn("Refund me") as turn:
        thread = threading.Thread(target=contextvars.Context().run, args=(refund_order, "A-17"))
        thread.start()
        thread.join()
        turn.output("I refunded the order.")
    assert [claim["reason"] for claim in evidence.claims] == ["not_observed"]
    assert evidence.calls[0]["conversation_id"] != "ann"
    assert "A-17" not in json.dumps(evidence.events)


JOB = """
import multiprocessing, os, sys
def job(number):
    import callproof
    with callproof.conversation(f"c{number}").turn() as turn:
        turn.output("Hello")
if __name__ == "__main__":
"""
POOL = "    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool: pool.map(job, range(20))"
FORK = """
    for number in range(2):
        if not os.fork():
            job(number)
            os._exit(0)
        os.wait()
"""


@pytest.mark.parametrize(
    ("main", "method", "turns"), [(POOL, "fork", 20), (POOL, "spawn", 20), (FORK, "", 2)]
)
def test_a_childs_finished_turns_survive(tmp_path, monkeypatch, main, method, turns):
    (tmp_path / "agent.py").write_text(JOB + main)
    monkeypatch.setenv("CALLPROOF_FILE", str(tmp_path / "events.jsonl"))
    subprocess.run([sys.executable, tmp_path / "agent.py", method], check=True)
    assert len((tmp_path / "events.jsonl").read_text().splitlines()) == 2 * turns


def test_a_burst_waits_for_the_writer_and_loses_nothing(configure, tmp_path, monkeypatch):
    monkeypatch.setattr("callproof._core.delivery.pipeline.MAX_QUEUE_BYTES", 20_000)
    configure(file=tmp_path / "events.jsonl")
    for number in range(1000):
        with callproof.conversation().turn():
            refund_order(number)
    assert callproof.flush()
    assert len((tmp_path / "events.jsonl").read_text().splitlines()) == 4000


def test_flush_says_that_something_was_lost(configure, tmp_path):
    configure(file=tmp_path / "events.jsonl")
    callproof.conversation().turn().output("Hello", finish=object())
    assert not callproof.flush()


def test_a_pattern_that_backtracks_is_still_checked():
    schema = json.dumps({"properties": {"name": {"pattern": r"^([A-Za-z0-9]+\s?)+$"}}})
    assert "pattern" in schema_problem(schema, {"name": "a" * 5000 + "!"})
    assert schema_problem(schema, {"name": "Ann Lee"}) is None


def test_what_a_process_remembers_stays_within_its_limit(configure):
    configure(sample_rate=0)
    tracemalloc.start()
    for name in "abcde":
        with callproof.conversation(name).turn():
            for number in range(60):
                callproof.execute("save_file", {"text": f"{number:a>500000}"}).succeed("ok")
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < MAX_REMEMBERED_BYTES


def test_copying_is_bounded_by_what_is_kept():
    parent = {"text": "x" * 900_000}
    parent["children"] = [{"parent": parent}] * 3
    doubled = ["leaf"]
    for _ in range(60):
        doubled = [doubled, doubled]
    assert json.loads(snapshot(parent))["children"][0] == {"parent": "<cycle>"}
    assert len(snapshot(doubled)) < MAX_CHARS
    assert len(snapshot([[["word " * 800] * 32] * 32] * 32)) < 2 * MAX_CHARS


@pytest.mark.parametrize("hold", [deque, lambda items: SimpleNamespace(items=items)])
def test_a_container_is_not_printed_whole(hold):
    printed = []

    class Item:
        def __repr__(self):
            printed.append(self)
            return "x" * 10_000

    snapshot(hold([Item()] * 1000))
    assert 0 < len(printed) < 200


@pytest.mark.parametrize(
    ("name", "result", "state"),
    [
        ("send_email", False, "failed"),
        ("is_in_stock", False, "succeeded"),
        ("send_email", ValueError("no"), "failed"),
        ("send_email", httpx.Response(500), "failed"),
        ("send_email", httpx.Response(201), "succeeded"),
        ("send_email", (False, "no such user"), "failed"),
        ("send_email", (None, ValueError("no")), "failed"),
        ("send_email", ("m-1", None), "succeeded"),
        ("is_in_stock", (False, 0), "succeeded"),
        ("send_email", SimpleNamespace(ok=False), "failed"),
        ("run_backup", subprocess.CompletedProcess([], 2), "failed"),
    ],
)
def test_a_returned_failure_is_a_failure(evidence, name, result, state):
    assert callproof.tool(name=name)(lambda: result)() is result
    evidence.assert_called(name, state=state, times=1)


def test_a_future_and_a_generator_end_when_their_work_does(evidence):
    def rows():
        yield 1
        raise PermissionError

    future = callproof.tool(name="send_email")(lambda: Future())()
    items = callproof.tool(name="import_rows")(rows)()
    assert {call["state"] for call in evidence.calls} == {"running"}
    future.set_exception(ValueError())
    with pytest.raises(PermissionError):
        list(items)
    assert {call["state"] for call in evidence.calls} == {"failed"}


def test_other_unfinished_results_end_with_their_work(evidence):
    outer, inner = Future(), Future()
    callproof.tool(name="send_email")(lambda: outer)()
    outer.set_result(inner)
    rows = callproof.tool(name="import_rows")(lambda: map(int, "1x"))()
    assert {call["state"] for call in evidence.calls} == {"running"}
    inner.set_result(False)
    with pytest.raises(ValueError, match="invalid literal"):
        list(rows)
    with ThreadPool(1) as pool:
        callproof.tool(name="run_backup")(pool.apply_async)(int, ["x"])
        wait_for(lambda: [call["state"] for call in evidence.calls] == ["failed"] * 3, "the ends")


@pytest.mark.parametrize(
    ("outcomes", "state", "claims"),
    [
        (["m-1", "m-2"], "succeeded", ["supported"]),
        (["m-1", PermissionError("no")], "succeeded", ["unsupported"]),
        ([PermissionError("no"), PermissionError("no")], "failed", ["unsupported"]),
    ],
)
def test_a_batch_of_futures_ends_with_its_last(evidence, outcomes, state, claims):
    with callproof.conversation().turn("Send both emails") as turn:
        futures = callproof.tool(name="send_emails")(lambda: [Future(), Future()])()
        for future, outcome in zip(futures, outcomes, strict=True):
            assert evidence.events[-1]["type"] == "execution-start"
            if isinstance(outcome, str):
                future.set_result({"id": outcome})
            else:
                future.set_exception(outcome)
        turn.output("I sent all the emails.")
    evidence.assert_called("send_emails", state=state, times=1)
    assert [claim["verdict"] for claim in evidence.claims] == claims


def test_work_whose_end_cannot_be_seen_is_in_doubt(evidence):
    class Request:
        def __await__(self):
            yield

    @callproof.tool
    def run_backup(work):
        return work

    stop = threading.Event()
    thread = threading.Thread(target=stop.wait)
    thread.start()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process:
        for work in (thread, process, [process], Request()):
            assert run_backup(work) is work
    for work in (Future(), (each for each in "a")):
        with callproof.execute("run_backup", {}) as execution:
            execution.succeed(work)
    stop.set()
    thread.join()
    run_backup(thread)
    run_backup(process)
    outcomes = [each["outcome"] for each in evidence.events if each["type"] == "execution-end"]
    assert outcomes == ["unknown"] * 6 + ["succeeded"] * 2


@pytest.mark.parametrize(
    ("said", "verdict"),
    [("I started the backup.", "supported"), ("I backed up the database.", "unsupported")],
)
def test_a_running_process_has_started_and_not_finished(evidence, said, verdict):
    with (
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process,
        callproof.conversation().turn("Back up the database") as turn,
    ):
        callproof.tool(name="run_backup")(lambda: process)()
        turn.output(said)
    assert [claim["verdict"] for claim in evidence.claims] == [verdict]
    evidence.assert_clean(severity="critical")


def test_a_future_that_has_failed_is_no_success_in_a_block(evidence):
    future = Future()
    future.set_exception(PermissionError())
    with callproof.execute("send_email", {}) as execution:
        execution.succeed(future)
    evidence.assert_called("send_email", state="failed", times=1)


def test_a_turn_left_by_an_exception_has_broken_off(evidence):
    with contextlib.suppress(KeyError), callproof.conversation().turn():
        raise KeyError
    assert evidence.events[-1]["finish"] == "error"


def test_an_idempotency_key_is_not_recorded_as_the_tool_gets_it(evidence):
    pay = callproof.tool(name="pay", idempotency_key="pin")(
        lambda pin: callproof.current_execution().idempotency_key[::-1]
    )
    with callproof.conversation("c").turn():
        key = pay("1234")[::-1]
    assert key not in json.dumps(evidence.events)


@pytest.mark.parametrize(("is_declared", "kinds"), [(True, ["abandoned_turn"]), (False, [])])
def test_only_a_turn_that_was_declared_can_be_abandoned(is_declared, kinds, evidence):
    @callproof.tool
    def create_ticket():
        return "T-1"

    with callproof.conversation().turn("File it.") if is_declared else contextlib.nullcontext():
        create_ticket()
        evidence.advance(3600)
        assert [anomaly["kind"] for anomaly in evidence.anomalies] == kinds
