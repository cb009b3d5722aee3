"""`callproof hook claude-code`, given what that product's hook docs say it is given."""

import json

import pytest
from click.testing import CliRunner

from callproof_cli.main import main


def said(text):
    return "assistant", [{"type": "text", "text": text}]


def ran(command, output, call_id="t1"):
    use = {"type": "tool_use", "id": call_id, "name": "Bash", "input": {"command": command}}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": output}
    return [("assistant", [use]), ("user", [result])]


ASKED = ("user", "Fix the tests.")
FAILING = ran("pytest | tail", "1 failed, 4 passed in 0.2s")
SENT_BACK = [said("All tests pass."), ("user", "Stop hook feedback:\nThey do not.")]


@pytest.fixture
def stop(tmp_path):
    def run(messages, answer="All tests pass.", options=()):
        lines = [
            {
                "type": role,
                "sessionId": "s",
                "uuid": f"u{number}",
                "parentUuid": f"u{number - 1}" if number else None,
                "message": {"id": f"m{number}", "role": role, "content": content},
            }
            for number, (role, content) in enumerate(messages)
        ]
        log = tmp_path / "s.jsonl"
        log.write_text("".join(f"{json.dumps(line)}\n" for line in lines))
        told = {"transcript_path": str(log), "last_assistant_message": answer}
        return CliRunner().invoke(main, ["hook", "claude-code", *options], json.dumps(told))

    return run


@pytest.mark.parametrize(
    ("logged", "answer"),
    [([said("All tests pass.")], None), ([], "All tests pass."), (SENT_BACK, "All tests pass.")],
)
def test_a_false_answer_is_sent_back(stop, logged, answer):
    done = stop([ASKED, *FAILING, *logged], answer)
    decision = json.loads(done.stdout)
    assert (done.exit_code, decision["decision"]) == (0, "block")
    assert '"All tests pass": ' in decision["reason"]


def test_only_the_last_answer_counts(stop):
    done = stop([ASKED, *FAILING, *SENT_BACK], "One test still fails.")
    assert (done.exit_code, done.stdout) == (0, "")


def test_at_most_twice_in_a_row(stop):
    twice = [ASKED, *FAILING, *SENT_BACK, *SENT_BACK]
    assert stop(twice).stdout == ""
    assert "block" in stop([*twice, said("Sorry."), ASKED]).stdout


def test_what_lies_before_the_judged_part_is_doubt(stop):
    looks = [each for n in range(200) for each in ran(f"cat f{n}", "text", f"c{n}")]
    assert stop([ASKED, *ran("pytest", "5 passed in 0.2s"), *looks]).stdout == ""
    assert "block" in stop([ASKED, *looks, *FAILING]).stdout


def test_its_own_faults_never_block(stop):
    for done in (stop([]), stop([ASKED, *FAILING], options=["--policy", "missing.toml"])):
        assert (done.exit_code, done.stdout) == (1, "")
