import pytest

from callproof_streams.engine.policy import PolicyError, load_policy

POLICY = """
[deadlines]
start = "90s"

[tools.deploy]
effect = "write"
deadlines.execution = "1.5h"
"""


def load(tmp_path, content):
    path = tmp_path / "policy.toml"
    path.write_bytes(content.encode())
    return load_policy(path)


def test_a_tools_deadlines_fall_back_on_the_files_and_then_on_the_defaults(tmp_path):
    deadlines = load(tmp_path, POLICY).deadlines_of("deploy")
    assert (deadlines.execution, deadlines.start, deadlines.stream) == (5_400_000, 90_000, 120_000)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, "\ufeff" + POLICY.replace("\n", "\r\n")) == load(tmp_path, POLICY)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("[tools.deploy]\neffect = write", "line 2"),
        ('[tools.deploy]\nefect = "write"', "tools.deploy.efect"),
        ("[deadlines]\nstart = 60", "deadlines.start: expected a duration"),
        ('[tools.deploy]\nerror_patterns = ["("]', "tools.deploy.error_patterns.0"),
    ],
)
def test_an_error_names_its_line_or_key(tmp_path, content, named):
    with pytest.raises(PolicyError, match=named):
        load(tmp_path, content)
