"""Real logs of every format, against the counts in their index."""

import json

from click.testing import CliRunner

from callproof_cli.main import main
from tests.support.shared_data import shared_data


def test_each_is_read_whole_and_pages_nobody():
    index = shared_data("logs/index.json")
    for log in json.loads(index.read_text()):
        path = str(index.with_name(log["file"]))
        done = CliRunner().invoke(main, ["audit", path, "--fail-on", "critical"])
        assert done.exit_code == 0, (path, done.output)
        assert f"Conversations: {log['conversations']}. Calls: {log['calls']} " in done.stderr, path
