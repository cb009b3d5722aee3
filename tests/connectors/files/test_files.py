"""Files as people save them, and files that are wrong."""

import json
import unicodedata

import pytest

from callproof_connectors.files.reading import read_files
from callproof_formats import json_values
from tests.support.transcripts import audit, lines, says, user

MESSAGES = [user("이슈 만들어줘 \u2028 [{"), says("이슈를 생성했습니다.")]
A, B = {"id": "a", "messages": MESSAGES}, {"id": "b", "messages": MESSAGES}
CLEAN = lines(A, B)


def ids(done):
    return [each["conversation_id"] for each in done.found]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + lines(A) + "\ufeff" + lines(B),
        "\n \n\t" + CLEAN.replace("\n", "  \n\n    "),
        json.dumps([A, B]),
        json.dumps([A, B], indent=2),
        json.dumps([A, B], indent=0),
        f"[\n{json.dumps(A)},\n{json.dumps(B)}\n]",
        f"[{json.dumps(A)}\n,{json.dumps(B)}]",
        json.dumps(A, indent="\t") + "\n" + json.dumps(B, indent=4),
    ],
    ids=lambda _: "",
)
def test_every_layout_reads_like_clean_json_lines(tmp_path, content):
    done = audit(tmp_path, content)
    assert (done.exit_code, ids(done)) == (0, ["a", "b"])
    assert [each["id"] for each in done.found] == [e["id"] for e in audit(tmp_path, CLEAN).found]


@pytest.mark.parametrize(
    "content",
    [lines(MESSAGES), json.dumps(MESSAGES, indent=1), lines([MESSAGES]), lines(*MESSAGES)],
    ids=["one line", "indented", "in an array", "a message a line"],
)
def test_a_bare_message_list(tmp_path, content):
    done = audit(tmp_path, content)
    assert done.gist == [("unsupported_claim", "no_call", 1)]
    assert ids(done) == ids(audit(tmp_path, lines({"messages": MESSAGES})))


def test_a_line_cut_short_anywhere_costs_only_itself(tmp_path):
    path, whole = tmp_path / "cut.jsonl", json.dumps(A)
    for length in range(1, len(whole)):
        path.write_text(f"{whole[:length]}\n{CLEAN}{whole[:length]}\n{whole[:length]}\n{CLEAN}")
        problems = []
        assert [each.id for each in read_files([path], problems.append)] == ["a", "b"] * 2
        assert [each.source.split(":")[1] for each in problems] == ["1", "4", "5"], length


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"hello", "not JSON: Expecting value at column 1"),
        (b'{"id": "caf\xe9"}', "not UTF-8"),
        (b"42", "expected a transcript"),
        (b'{"id": "c"}', "expected a transcript"),
        (b'{"messages": "hi"}', "`messages` must be a list"),
        (b'{"id": {}, "messages": []}', "`id` must be"),
        (b'{"tools": 3, "messages": []}', "`tools` must be"),
        (b'{"type": "tool-request", "event_id": "e"}', "conversation_id: Field required"),
        (b"[" * 101 + b"]" * 101, "nested deeper than 100 levels"),
        (b"[" * 100_000, "nested deeper than 100 levels"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_bad_line_is_named_and_the_rest_is_read(tmp_path, bad, cause):
    done = audit(tmp_path, lines(A).encode() + b"\n" + bad + b"\n" + lines(B).encode())
    assert (done.exit_code, ids(done)) == (2, ["a", "b"])
    (problem,) = [line for line in done.stderr.splitlines() if "runs.jsonl" in line]
    assert "runs.jsonl:3: " in problem
    assert cause in problem


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (7, "expected an object"),
        ({"role": "bot"}, "`role` must be one of"),
        ({"role": "user", "content": 7}, "`content` must be"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, "a call names no tool"),
        ({"role": "assistant", "content": [{"type": "new_use", "input": {"a": "b"}}]}, "new_use"),
    ],
)
def test_a_message_that_cannot_be_read_is_named_and_accuses_nobody(tmp_path, bad, cause):
    asked, claim = MESSAGES
    done = audit(tmp_path, lines(A, {"id": "c", "messages": [asked, bad, claim]}, B))
    assert (done.exit_code, ids(done)) == (2, ["a", "b"])
    assert "runs.jsonl:2: message 1: " in done.stderr
    assert cause in done.stderr


def test_a_mistake_in_an_indented_file_is_reported_once_with_its_line(tmp_path):
    text = json.dumps([A, B], indent=2).replace('"id": "b",', '"id": "b"')
    done = audit(tmp_path, text + "\n" + lines(A))
    assert (done.exit_code, ids(done)) == (2, ["a"])
    assert done.stderr.count("runs.jsonl") == 1
    assert "runs.jsonl:17: not JSON" in done.stderr


def test_a_bad_entry_of_an_array_is_named_by_its_position(tmp_path):
    done = audit(tmp_path, json.dumps([A, None, B]))
    assert (ids(done), "runs.jsonl:1[1]: expected" in done.stderr) == (["a", "b"], True)


def test_an_empty_file_is_not_a_clean_audit(tmp_path):
    done = audit(tmp_path, "\n")
    assert (done.exit_code, "is empty" in done.stderr) == (2, True)


def test_the_limit_is_on_a_value_and_not_on_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(json_values, "MAX_VALUE_CHARS", 200)
    done = audit(tmp_path, lines(A, {"messages": [user("x" * 900)]}, B))
    assert (ids(done), "runs.jsonl:2: one JSON value is longer" in done.stderr) == (
        ["a", "b"],
        True,
    )
    done = audit(tmp_path, json.dumps([A, B, A, B], indent=1))
    assert (done.exit_code, "longer than 200 characters" in done.stderr) == (2, True)


def test_json_lines_are_streamed(tmp_path):
    path, opened = tmp_path / "big.jsonl", []
    path.write_text(CLEAN * 5000)
    entries = read_files([path], pytest.fail, lambda file: opened.append(file) or file)
    assert next(entries).id == "a"
    assert opened[0].tell() < path.stat().st_size / 10
    entries.close()


def test_decomposed_korean_is_read(tmp_path):
    assert ids(audit(tmp_path, unicodedata.normalize("NFD", CLEAN))) == ["a", "b"]


def test_half_of_an_emoji_is_no_obstacle(tmp_path):
    use = {"type": "tool_use", "id": "t", "name": "create_ticket", "input": {"title": "\ud83d"}}
    messages = [{"role": "assistant", "content": [use]}, user("\ud83d")]
    assert audit(tmp_path, json.dumps(messages)).gist == [("orphaned_call", "turn_ended", 0)]
