import json
import os

import pytest
from clickhouse_connect.driver.exceptions import DatabaseError

from callproof_connectors.clickhouse import erase
from callproof_connectors.clickhouse.erasure import drop_replaced_parts
from callproof_connectors.clickhouse.writer import Writer
from callproof_formats.masking import Masker
from callproof_schemas.codec import Codec
from tests.support.storage import (
    DAY,
    NOW,
    VIEWS,
    batch_of,
    column,
    conversation,
    counts,
    dead_letter,
    store,
)
from tests.support.waiting import wait_for

ODD = 'o\'brien\\ "x" 한%'


def stored_conversations(client):
    tables = " UNION DISTINCT ".join(f"SELECT conversation_id FROM stored_{v}" for v in VIEWS)
    return set(column(client, tables))


def test_a_conversation_is_erased_and_a_replay_does_not_undo_it(clickhouse):
    writer = Writer(clickhouse)
    writer.write(batch_of(conversation(ODD) + conversation("other")))

    erased = erase(clickhouse, conversations=[ODD])

    assert (erased.conversations, list(erased.rows.values())) == (1, [1] * 6 + [0])
    assert counts(clickhouse, "stored_") == [1] * 6
    for sink in (writer, Writer(clickhouse)):
        sink.write(batch_of(conversation(ODD, at=NOW + DAY)))
        assert stored_conversations(clickhouse) == {"other"}
    assert b"brien" not in clickhouse.raw_query("SELECT * FROM erasures")
    assert b"brien" not in clickhouse.raw_query("SELECT * FROM system.mutations")


def test_a_subject_takes_whole_conversations_with_it(clickhouse):
    labelled_once = conversation("a", subject=ODD)[:1] + conversation("a")[1:]
    store(clickhouse, labelled_once + conversation("b", subject=ODD) + conversation("other"))

    assert erase(clickhouse, subjects=[ODD]).conversations == 2

    store(clickhouse, conversation("a", at=NOW + DAY))
    assert stored_conversations(clickhouse) == {"other"}


def test_a_subjects_backlog_is_erased_when_it_arrives_and_a_new_conversation_is_kept(clickhouse):
    store(clickhouse, conversation("backlog", at=NOW - DAY)[1:])
    assert erase(clickhouse, subjects=["kim"]).conversations == 0

    store(clickhouse, conversation("backlog", at=NOW - DAY, subject="kim")[:1])
    store(clickhouse, conversation("returned", at=NOW + DAY, subject="kim"))

    wait_for(lambda: stored_conversations(clickhouse) == {"returned"}, "the backlog to be erased")


def test_a_batch_in_flight_does_not_outlive_an_erasure(clickhouse, monkeypatch):
    writer, insert = Writer(clickhouse), clickhouse.insert

    def erase_first(*arguments, **options):
        monkeypatch.undo()
        erase(clickhouse, conversations=["c1"])
        insert(*arguments, **options)

    monkeypatch.setattr(clickhouse, "insert", erase_first)
    written = writer.write(batch_of(conversation("c1") + conversation("other")))

    assert list(written.values()) == [2] * 6
    wait_for(lambda: stored_conversations(clickhouse) == {"other"}, "the batch to be erased")


def test_dead_letters_are_found_by_key_by_envelope_and_by_mention(clickhouse):
    event = conversation("c1", subject="kim", text="long " * 50)[0]
    payloads = [
        Codec().encode(event)[:120],
        json.dumps(event).encode(),
        b"\xff broken, about kim.",
        b'{"conversation_id": "c1", "cut off',
        b"about kimberly and c10",
    ]
    letters = [dead_letter(each, offset=n, key=b"wrong") for n, each in enumerate(payloads)]
    letters.append(dead_letter(b"", offset=5, key=b"c1"))
    store(clickhouse, letters)

    erase(clickhouse, subjects=["kim"])

    store(clickhouse, letters + [each | {"offset": 9} for each in letters[:2]])
    assert column(clickhouse, "SELECT DISTINCT offset FROM stored_dead_letters") == [4]


def test_an_empty_name_erases_nothing(clickhouse):
    store(clickhouse, conversation())
    with pytest.raises(ValueError, match="empty name"):
        erase(clickhouse, subjects=[""])
    assert counts(clickhouse) == [1] * 6


def test_a_user_who_cannot_see_mutations_still_erases(clickhouse, monkeypatch):
    def as_that_user(statement, *arguments, **options):
        if "system.mutations" in statement:
            raise DatabaseError("Code: 497. DB::Exception: Not enough privileges. (ACCESS_DENIED)")
        return query(statement, *arguments, **options)

    query = clickhouse.query
    store(clickhouse, [*conversation("gone"), *conversation("kept")])
    monkeypatch.setattr(clickhouse, "query", as_that_user)
    assert erase(clickhouse, conversations=["gone"]).conversations == 1
    assert stored_conversations(clickhouse) == {"kept"}


def test_no_replaced_part_keeps_the_text(clickhouse):
    store(clickhouse, conversation("gone"))
    parts = "SELECT path FROM system.parts WHERE database = currentDatabase()"
    before = column(clickhouse, f"{parts} AND table = 'stored_events'")
    erase(clickhouse, conversations=["gone"])
    drop_replaced_parts(clickhouse)
    assert before
    assert not any(map(os.path.exists, before))


def test_no_digest_of_a_personal_name_is_kept_unless_it_was_stored_so(clickhouse):
    masked = Masker().identifier
    ann, bo = "ann@example.com", "bo@example.com"
    store(clickhouse, [*conversation("a", subject=masked(ann)), *conversation("b", subject=bo)])
    assert erase(clickhouse, subjects=[ann, bo], masked=masked).conversations == 2
    guess = f"SELECT count() FROM erasures WHERE digest = SHA256('{ann}')"
    assert column(clickhouse, guess) == [0]


def test_a_subjects_digest_goes_when_kafkas_copy_has(clickhouse):
    clickhouse.command(
        "INSERT INTO erasures SELECT kind, SHA256('ann'), now() - INTERVAL 9 DAY"
        " FROM values('kind String', 'subject', 'conversation')"
    )
    clickhouse.command("OPTIMIZE TABLE erasures FINAL")
    assert column(clickhouse, "SELECT kind FROM erasures") == ["conversation"]
