import asyncio

import pytest

import callproof
from callproof import Check

pytestmark = pytest.mark.usefixtures("turn")


@pytest.fixture
def turn(evidence):
    with callproof.conversation("c").turn("File it") as turn:
        yield turn


def verifications(evidence):
    return [event for event in evidence.events if event["type"] == "verification"]


@pytest.mark.parametrize("async_tool", [False, True])
@pytest.mark.parametrize("async_read_back", [False, True])
def test_a_slow_store_is_given_time_to_settle(evidence, async_tool, async_read_back):
    seen = iter([None, "web"])

    def read(arguments, result):
        return [Check(name="project", expected=arguments["project"], observed=next(seen))]

    async def read_async(arguments, result):
        return read(arguments, result)

    async def create_async(project="web"):
        return "T-1"

    declare = callproof.tool(
        name="create_ticket", verify=read_async if async_read_back else read, settle=60
    )
    result = (
        asyncio.run(declare(create_async)())
        if async_tool
        else declare(lambda project="web": "T-1")()
    )
    assert result == "T-1"
    assert [each["outcome"] for each in verifications(evidence)] == ["passed"]
    evidence.assert_called("create_ticket", state="verified")


def test_a_read_back_that_never_agrees_fails_once(evidence):
    wrong = Check(name="project", expected="web", observed="ops")
    with callproof.execute("create_ticket", {}, verify=lambda *_: wrong, settle=0.06):
        pass
    assert len(verifications(evidence)) == 1
    assert "ops" in evidence.assert_anomaly("verification_failed")["summary"]


def test_a_read_back_that_raises_is_inconclusive(evidence):
    assert callproof.tool(name="create_ticket", verify=lambda *_: 1 / 0)(lambda: "T-1")() == "T-1"
    assert verifications(evidence)[0]["outcome"] == "inconclusive"
    evidence.assert_clean(severity="info")


@pytest.mark.parametrize(
    ("options", "anomalies"),
    [
        ({}, ["blind_retry"]),
        ({"verify": lambda _, result: bool(result)}, []),
        ({"idempotency_key": "title"}, []),
    ],
)
def test_a_retry_after_a_timeout_needs_a_read_back_or_a_key(evidence, options, anomalies):
    errors = [TimeoutError()]

    @callproof.tool(**options)
    def create_ticket(title):
        if errors:
            raise errors.pop()
        return "T-1"

    with pytest.raises(TimeoutError):
        create_ticket("a")
    create_ticket("a")
    assert [each["kind"] for each in evidence.anomalies] == anomalies
    assert [call["attempts"] for call in evidence.calls] == [2]


def test_an_idempotency_key_belongs_to_the_business_operation(evidence):
    @callproof.tool(idempotency_key=("order", "currency"))
    def refund(order, currency="EUR", note=""):
        return callproof.current_execution().idempotency_key

    key = refund(1)
    with callproof.conversation("c").turn("Again"):
        assert refund(1, "EUR", note="please") == key != refund(2)
    with callproof.conversation("another").turn("Refund"):
        assert refund(1) != key
    recorded = [each.get("idempotency_key") for each in evidence.events]
    assert len({*filter(None, recorded)}) == 3


def test_declarations_that_cannot_work_are_refused_at_once():
    with pytest.raises(ValueError, match="must name parameters"):
        callproof.tool(idempotency_key="titel")(lambda title: None)
