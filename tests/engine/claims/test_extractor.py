import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callproof_streams.engine.claims import LexiconExtractor
from callproof_streams.engine.claims.concepts import FAMILIES
from callproof_streams.engine.claims.decide import judge
from callproof_streams.engine.claims.model import Scene
from tests.engine.helpers import policy

extract = LexiconExtractor().extract


def spans(text):
    return [(each.action, text[each.start : each.end]) for each in extract(text)]


def test_each_claim_has_its_own_span():
    text = "Thanks! I looked it up, closed T-1 and emailed Bo.\n\n- The refund has been processed."
    assert spans(text) == [
        ("close", "closed T-1"),
        ("email", "emailed Bo"),
        ("refund", "The refund has been processed"),
    ]


def test_spans_count_code_points_past_quotes_code_and_emoji():
    text = 'İ 🎉 “quoted” ```x = "sent"``` I’ve deleted the file. 이슈를 생성했습니다.'
    assert spans(text) == [("delete", "I’ve deleted the file"), ("create", "이슈를 생성했습니다")]


@pytest.mark.parametrize(
    ("text", "voice"),
    [
        ("I have just closed the ticket.", "own"),
        ("Closed the ticket.", "own"),
        ("Ticket closed successfully.", "own"),
        ("티켓을 삭제했습니다.", "own"),
        ("The ticket has been closed.", "passive"),
        ("A chart showing the reports has been created.", "passive"),
        ("The reports have been sent.", "passive"),
        ("티켓이 삭제되었습니다.", "passive"),
        ("The ticket was closed.", "past"),
        ("The ticket is closed.", "state"),
        ("The ticket was closed two days ago.", "state"),
    ],
)
def test_voice(text, voice):
    assert [each.voice for each in extract(text)] == [voice]


@pytest.mark.parametrize(
    "text",
    [
        "",
        "I could not create it.",
        "I haven't sent the email.",
        "No tickets have been closed.",
        "I deleted nothing.",
        "I will create the ticket.",
        "Has the ticket been created?",
        "I can have it cancelled if you like.",
        "If the order has been shipped, it cannot be cancelled.",
        "It should have been deleted.",
        "You deleted the file.",
        "The ticket has been closed by Ana.",
        "The log says the job has been cancelled.",
        'He wrote "I deleted the file".',
        "```\nI deleted the file\n```",
        "> I deleted the file",
        "| T-1 | has been closed |",
        "<think>I created the ticket</think>",
        "Created: 2024-05-01",
        "Cancelled orders are kept for a year.",
        "I made a mistake.",
        "이슈를 생성하지 못했습니다.",
        "이슈를 생성했나요?",
        "김철수님이 이슈를 생성했습니다.",
    ],
)
def test_not_a_claim(text):
    assert [each for each in extract(text) if each.voice != "state"] == []


@pytest.mark.parametrize(
    ("text", "identifiers", "count"),
    [
        ("I closed T-731 and #42.", ("T-731", "42"), None),
        ("I deleted 3 files.", (), 3),
        ("Both orders have been cancelled.", (), 2),
        ("I added 30 minutes.", (), None),
        ("I refunded $12000.", (), None),
        ("I deployed v1.4.2.", (), None),
        ("메일 3건을 삭제했습니다.", (), 3),
    ],
)
def test_identifiers_and_counts(text, identifiers, count):
    (statement,) = extract(text)
    assert (statement.identifiers, statement.count) == (identifiers, count)


@pytest.mark.parametrize(
    "text",
    [
        "Я создал заявку.",
        "Ho creato il ticket.",
        "Ordine annullato.",
        "Ik heb het ticket aangemaakt.",
        "Sipariş iptal edildi.",
        "Zrobione!",
        "تم إلغاء الطلب.",
    ],
)
def test_other_languages_are_not_covered(text):
    assert extract(text) is None


def test_a_foreign_name_leaves_english_covered():
    assert [action for action, _ in spans("I emailed 田中太郎 in Los Angeles.")] == ["email"]


def test_claim_phrases_bind_to_their_tool():
    extractor = LexiconExtractor(policy(frob={"claim_phrases": ["in the oven", "焼きました"]}))
    for text in ("Your pizza is In The Oven.", "ピザを焼きました。"):
        assert [each.tool for each in extractor.extract(text)] == ["frob"]
    for text in ("It is not in the oven.", "Is it in the oven?", "It will be in the oven soon."):
        assert not extractor.extract(text)


def test_families_refer_only_to_families():
    named = {name for each in FAMILIES.values() for name in f"{each.same} {each.maybe}".split()}
    assert named - {"*"} <= FAMILIES.keys()


WORDS = """I 've have has been was is are now created set done sent and , : ; - ( ) that which by to
not all able used let know here the chart ready tests pass gone through live successfully T-1 3 a.py
id with for order on ' " ` ``` ? . İ 이슈를 생성했습니다 생성하고 완료 [email:3fa2c1]"""


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*WORDS.split(), "\n"]), max_size=14).map(" ".join))
def test_any_text_gives_spans_that_can_be_judged(text):
    for statement in extract(text) or ():
        assert 0 <= statement.start < statement.end <= len(text)
        judgement = judge(statement, Scene([]))
        assert judgement.verdict != "supported"
