import pytest

import callproof
from callproof._api import guard as _guard
from callproof._core import ledgers as _ledger

DRAFT = "I sent the email to bob@example.com."


@pytest.fixture
def turn(evidence):
    with callproof.conversation("c").turn("Mail Bob") as turn:
        yield turn


def send():
    return callproof.execute("send_email", {"to": "bob@example.com"})


def test_a_draft_is_judged_by_what_has_happened_so_far(evidence, turn):
    result = callproof.guard(DRAFT)
    assert [claim["reason"] for claim in result.unsupported] == ["no_call"]
    assert "bob@example.com" in result.correction
    assert [claim["stopped"] for claim in evidence.claims] == [True]
    assert [anomaly["severity"] for anomaly in evidence.anomalies] == ["info"]

    send().fail("Mailbox full")
    assert "failed" in callproof.guard(DRAFT).correction
    send().succeed("sent")
    result = callproof.guard(DRAFT)
    assert (result.ok, result.correction, len(result.claims)) == (True, None, 1)


def test_earlier_turns_count_and_other_conversations_do_not(turn):
    send().succeed("sent")
    assert callproof.guard(DRAFT, turn=callproof.conversation("c").turn("Did you?")).ok
    assert not callproof.guard(DRAFT, turn=callproof.conversation("d").turn("Mail Bob")).ok


def test_it_never_asks_for_work_that_another_process_may_have_done(evidence):
    recap = callproof.guard(DRAFT, turn=callproof.conversation("d").turn("Did you?"))
    assert (recap.correction, len(recap.unchecked)) == (None, 1)
    for id_, asks in (("d", False), (None, True)):
        result = callproof.guard(DRAFT, turn=callproof.conversation(id_).turn("Mail Bob"))
        assert ("Do the work" in result.correction) is asks


def test_a_fault_is_no_clean_draft(turn):
    class Broken:
        def extract(self, text):
            raise RuntimeError

    result = callproof.guard(DRAFT, extractor=Broken())
    assert (result.checked, result.ok, result.correction) == (False, False, None)


def test_it_corrects_a_promise_and_a_call_written_as_text(turn):
    assert "no call" in callproof.guard("I'll send the email now.").correction
    with callproof.conversation("c").turn():
        send().succeed("sent")
    assert "written" in callproof.guard('{"name": "send_email", "arguments": {}}').correction


@pytest.mark.parametrize(
    ("module", "limit", "value"), [(_ledger, "MAX_HISTORY_BYTES", 3000), (_guard, "MAX_EVENTS", 5)]
)
def test_past_its_memory_it_accuses_nobody(turn, monkeypatch, module, limit, value):
    monkeypatch.setattr(module, limit, value)
    send().succeed("sent")
    if module is _guard:
        callproof.guard("Hello.")
    for number in range(3):
        callproof.execute("search", {"page": number}).succeed([])
    assert [claim["verdict"] for claim in callproof.guard(DRAFT).claims] == ["not_checkable"]


@pytest.fixture
def policy(tmp_path, monkeypatch):
    (tmp_path / "policy.toml").write_text('[tools.send_email]\ncomplete_on = "verification"\n')
    monkeypatch.setenv("CALLPROOF_POLICY", str(tmp_path / "policy.toml"))


def test_it_follows_the_policy(policy, turn):
    send().succeed("sent")
    assert [claim["reason"] for claim in callproof.guard(DRAFT).unsupported] == ["unverified"]
