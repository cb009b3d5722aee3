import pytest

import callproof
from callproof import _guard, _ledger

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
    assert evidence.events == []

    send().fail("Mailbox full")
    assert "failed" in callproof.guard(DRAFT).correction
    send().succeed("sent")
    result = callproof.guard(DRAFT)
    assert (result.ok, result.correction, len(result.claims)) == (True, None, 1)


def test_earlier_turns_count_and_other_conversations_do_not(turn):
    send().succeed("sent")
    assert callproof.guard(DRAFT, turn=callproof.conversation("c").turn("Did you?")).ok
    assert not callproof.guard(DRAFT, turn=callproof.conversation("d").turn("Did you?")).ok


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
