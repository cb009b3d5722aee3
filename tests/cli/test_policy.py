import re
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner

from callproof_cli.commands.policy import command
from callproof_streams.engine import policy
from tests.support.script import Script
from tests.support.transcripts import audit, calls, lines, result, user

ROOT = Path(__file__).parents[2]


def run(action, path, content=None):
    if content is not None:
        path.write_bytes(content.encode())
    return CliRunner().invoke(command, [action, str(path)], catch_exceptions=False)


def test_check_lists_the_tools():
    done = run("check", ROOT / "examples/policy.toml")
    assert done.exit_code == 0
    assert re.search(r"create_ticket +write +inferred +project, title", done.stdout)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("[deadlines]\nstart = 5s", "line 2"),
        ("[deadlines]\nstart = 5", "deadlines.start: expected a duration"),
        ('[tools.a]\nefect = "read"', "tools.a.efect"),
        ('[tools.a]\nerror_patterns = ["("]', "tools.a.error_patterns.0"),
    ],
)
def test_check_names_the_line_or_the_key(tmp_path, content, named):
    done = run("check", tmp_path / "policy.toml", content)
    assert (done.exit_code, named in done.stderr) == (2, True)


def test_a_draft_says_what_is_inferred_and_changes_no_verdict(tmp_path):
    examples = ROOT / "examples/transcripts.jsonl"
    draft = run("suggest", examples).stdout
    assert tomllib.loads(draft)["tools"]["create_ticket"] == {
        "effect": "write",
        "repeatable": False,
    }
    assert '# business_key = ["project", "title"]' in draft
    assert run("check", tmp_path / "draft.toml", draft).exit_code == 0
    with_draft = audit(tmp_path, examples.read_bytes(), "--policy", tmp_path / "draft.toml")
    assert with_draft.gist == audit(tmp_path, examples.read_bytes()).gist


def test_a_draft_reads_annotations_and_does_not_guess(tmp_path):
    script = Script()
    script.start("a", tool="frob", definition={"destructive": True})
    script.start("b", tool="zork")
    tools = tomllib.loads(run("suggest", tmp_path / "events", lines(*script.events)).stdout)[
        "tools"
    ]
    assert (tools["frob"]["effect"], tools["zork"]) == ("destructive", {})


def test_odd_names_stay_names(tmp_path):
    names = ['create"]\n[timing]\ngrace = "9d', "create.a\\b", "create\x00\x7f\x1b[2J", "생성 🎫"]
    arguments = '{"a\\n[timing]": 1}'
    messages = [[user("Go."), calls("c", tool=n, arguments=arguments), result("c")] for n in names]
    draft = run("suggest", tmp_path / "runs.jsonl", lines(*messages)).stdout
    assert "\x1b" not in draft
    for text in (draft, re.sub(r"# (?=\w+ = )", "", draft)):
        assert run("check", tmp_path / "draft.toml", text).exit_code == 0
        assert {key: set(value) for key, value in tomllib.loads(text).items()} == {
            "tools": {*names}
        }


def test_the_manual_covers_every_key():
    page = (ROOT / "docs/configuration.md").read_text(encoding="utf-8")
    sections = (policy.Timing, policy.Deadlines, policy.ToolRule)
    assert [
        key for each in sections for key in each.model_fields if f"| `{key}` |" not in page
    ] == []
