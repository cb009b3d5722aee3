import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callproof_formats.masking import Masker
from callproof_schemas.codec import Codec
from callproof_schemas.digest_key import PUBLIC_KEY
from callproof_schemas.models import parse_event

masker = Masker(key="test")

PEM = (
    "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA\nb3BlbnNzaA==\n-----END RSA PRIVATE KEY-----"
)
SENSITIVE = [
    ("write to bob.smith+x@example.co.kr today", "bob.smith"),
    ("https://x.test/?to=bob%40example.com", "bob"),
    ("bob@example.com으로 보냈습니다", "bob"),
    ("key sk-proj-" + "a1B2" * 8, "a1B2"),
    ("ghp_" + "a1B2" * 9, "a1B2"),
    ("AKIA" + "IOSFODNN7EXAMPLE", "IOSFODNN7"),
    ("eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl", "c2lnbmF0dXJl"),
    ("postgres://app:p@ss-w0rd@db/main", "w0rd"),
    ("Authorization: Basic dXNlcjpwYXNz", "dXNlcjpwYXNz"),
    ("sent with Bearer abc123def456", "abc123def456"),
    ("Cookie: a=1; session=zzz999", "zzz999"),
    ("export DB_PASSWORD=hunter2 && run", "hunter2"),
    ("mysql --password hunter2", "hunter2"),
    ("{'apiKey': 'two words', 'n': 1}", "words"),
    ('cut off {"password": "hunter two', "two"),
    ("my password is hunter2.", "hunter2"),
    ("비밀번호는 hunter2입니다", "hunter2"),
    (PEM, "MIIEow"),
    (PEM[:50], "MIIEow"),
    ("card 4111 1111 1111 1111.", "4111"),
    ("amex 378282246310005", "378282"),
    ("call (415) 555-2671", "2671"),
    ("call +44 20 7946 0958", "7946"),
    ("010-1234-5678로 연락", "5678"),
    ("SSN 123-45-6789", "6789"),
    ("ssn: 123456789", "6789"),
    ("900101-1234567", "1234567"),
]
ORDINARY = [
    "I created T-731 and refunded $1,234.56 for order #4111111111111111.",
    "ORD-2024-555-1234, 112-1234567-1234567 and 1234567890123456",
    "550e8400-e29b-41d4-a716-446655440000 at 2024-05-15 10:00:00+09:00, 1715767200000",
    "I reset your password to the default. The token is invalid.",
    "react@18.2.0 on 192.168.100.200, task-management-service-prod",
    '{"max_tokens":100,"key":"PROJ-1","password":null,"payment":"credit_card_4421486"}',
    '{"speed": "fast", "amount": 10.50}',
]


def event(kind, **fields):
    ids = {"event_id": "e", "conversation_id": "c", "request_id": "r", "producer_id": "p"}
    call = {} if kind == "model-output" else {"call_id": "1", "tool": "t"}
    return {"type": kind, "agent": "a", "occurred_at": 1, "seq": 0, **ids, **call, **fields}


def end(result, **fields):
    return event("execution-end", execution_id="x", outcome="succeeded", result=result, **fields)


def everywhere(text):
    labels = {"tenant": text, "subject": text, "release": text, "attributes": {text: text}}
    definition = {"description": text, "input_schema": {"default": text}}
    error = dict.fromkeys(("message", "error_code", "required_permission", "resource_state"), text)
    return [
        event(
            "model-output",
            text=text,
            labels=labels,
            conversation_id=text,
            prompt={"user_request": text, "tools": [{"name": "t", "definition": definition}]},
            shown=[{"call_id": "1", "tool": "t", "excerpt": text}],
        ),
        event("tool-request", phase="denied", arguments={text: text}, detail={"note": text}),
        event(
            "execution-start",
            execution_id="x",
            idempotency_key=text,
            permission={"granted": True, "scope": text, "decided_by": text},
            environment={"user": text, "working_directory": text, "versions": {"v": text}},
        ),
        end([text], error=error, detail={"operation_id": text}),
        event(
            "verification",
            outcome="failed",
            note=text,
            checks=[{"name": "n", "passed": False, "expected": text, "observed": [text]}],
        ),
    ]


def assert_publishable(masked):
    codec = Codec()
    codec.decode(masked["type"], codec.encode(masked))
    parse_event(masked)


@pytest.mark.parametrize(("text", "secret"), SENSITIVE)
def test_masks_prose_json_and_json_inside_json(text, secret):
    assert secret not in masker.text(text)
    assert secret not in json.loads(masker.text({"note": text}))["note"]
    nested = json.dumps({"note": f"line\n{text}", "body": json.dumps([text])})
    masked = masker.text(nested)
    assert secret not in masked
    json.loads(json.loads(masked)["body"])
    assert masker.text(masked) == masked
    assert masker.text(masker.text(text)) == masker.text(text)


@pytest.mark.parametrize("text", ORDINARY)
def test_leaves_ordinary_text_alone(text):
    assert masker.text(text) == text


def test_masks_whatever_a_secret_field_holds():
    fields = {
        "clientSecret": "a b",
        "pin": 9876,
        "card": 4111111111111111,
        "credentials": {"x": ["a b"]},
        "env": [{"name": "DB_PASSWORD", "value": "a b"}],
    }
    masked = masker.text(fields)
    assert json.loads(masked).keys() == fields.keys()
    assert not any(secret in masked for secret in ("a b", "9876", "41111"))


def test_masks_are_stable_across_spellings_and_differ_by_value_and_key():
    assert masker.text("+1 415 555 2671") in masker.text({"phone": "4155552671"})
    assert masker.text("Bob@example.com") == masker.text("bob@example.com")
    assert masker.text("bob@example.com") != masker.text("rob@example.com")
    assert masker.text("bob@example.com") != Masker(key="other").text("bob@example.com")


@pytest.mark.parametrize("mode", ["masked", "digests"])
def test_no_field_escapes_and_the_raw_event_is_untouched(mode):
    raws = everywhere("bob@example.com")
    for raw in raws:
        masked = Masker(mode=mode).mask(raw)
        assert "bob" not in json.dumps(masked)
        assert Masker(mode=mode).mask(masked) == masked
        assert_publishable(masked)
    assert raws == everywhere("bob@example.com")


def test_digests_mode_keeps_digests_and_says_that_text_was_withheld():
    digests = Masker(mode="digests", key="test")
    output = digests.mask(event("model-output", text="Done."))
    assert (output["text"], output["text_withheld"]) == (None, True)
    masked = digests.mask(end("T-1"))
    assert (masked["result"], masked["result_digest"]) == (None, masker.digest("T-1"))


def test_off_keeps_content():
    assert Masker(mode="off").mask(end("bob@example.com"))["result"] == "bob@example.com"


def test_digests_ignore_layout_and_see_through_masks():
    same = [{"b": 2.0, "a": "é"}, '{ "a": "\\u00e9",\n"b": 2 }', '{"b":2,"a":"é"}'.encode()]
    assert {masker.mask(end(each))["result_digest"] for each in same} == {masker.digest(same[0])}
    assert masker.digest({"b": 3, "a": "é"}) != masker.digest(same[0])
    assert masker.mask(end("bob@example.com"))["result_digest"] == masker.digest("bob@example.com")


def test_stored_digests_never_change():
    assert Masker(key=PUBLIC_KEY).digest({"a": 1}) == "633235446d7e317d95089c91fa36954a"


def test_a_subject_can_be_found_again():
    for subject in ("user-17", "bob@example.com"):
        stored = masker.mask(end("", labels={"subject": subject}))["labels"]["subject"]
        assert stored == Masker(key="test").identifier(subject)
    assert masker.identifier("user-17") == "user-17"


@pytest.mark.parametrize("mode", ["masked", "off"])
def test_huge_and_broken_text_still_fits(mode):
    raws = everywhere("\U0001f600\ud800" * 70_000)
    definition = {"description": "d" * 2000, "input_schema": {"title": "s " * 2000}}
    tools = [{"name": f"t{n}", "definition": definition} for n in range(300)]
    labels = {"attributes": {f"k{n}": "v " * 200 for n in range(100)}}
    raws.append(event("model-output", prompt={"tools": tools}, labels=labels, agent="a" * 999))
    for raw in raws:
        assert_publishable(masked := Masker(mode=mode).mask(raw))
    assert len(masked["prompt"]["tools"]) == 300


def test_a_long_result_stays_json_and_keeps_its_error():
    result = {"rows": [{"to": "a@b.co"}] * 50_000, "error": "quota"}
    assert json.loads(masker.mask(end(result))["result"])["error"] == "quota"


def test_a_cut_leaves_no_half_secret():
    for padding in range(60, 100):
        masked = masker.text("x" * padding + " 4111 1111 1111 1111 bob.smith@example.com", 100)
        assert "4111" not in masked
        assert "bob" not in masked


@pytest.mark.parametrize(
    "unit",
    ["a", "a@", "1 ", "+1", "eyJ-", "://a", 'token="\\', "[", "pin=", "-----BEGIN PRIVATE KEY"],
)
def test_repetitive_text_ends(unit):
    # A quadratic pattern would take minutes here.
    assert masker.text(unit * (60_000 // len(unit)) + "@ key %40", 65_536)


_pieces = st.lists(st.sampled_from([text for text, _ in SENSITIVE]) | st.text(max_size=5)).map(
    "".join
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.dictionaries(_pieces, _pieces | st.integers() | st.lists(_pieces, max_size=2), max_size=3)
)
def test_json_stays_json(value):
    assert isinstance(json.loads(masker.text(json.dumps(value), 65_536)), dict)
