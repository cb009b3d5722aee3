"""Every example runs as a user would run it, with no broker and no API key, to its verdict."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import environment

pytestmark = pytest.mark.slow

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))
# Patterns for all that each prints, so that a verdict too many fails as a missing one does.
PRINTS = {
    "anthropic_messages": ['unsupported_claim/call_failed: .*"I refunded the order".*'],
    "gemini_generate_content": ["supported: I created ticket T-17"],
    "gemini_interactions": ["invalid_arguments/schema: .*set_alarm.*hour.*"],
    "guard": [
        'To the model: (?s:.*)"I refunded order A-17": .*failed(?s:.*)',
        "To the user: Sorry, I could not refund order A-17.",
    ],
    "langchain_agent": [
        "waiting_for_approval",
        'unsupported_claim/denied: .*"I refunded order A-17".*',
    ],
    "langgraph_agent": ['unsupported_claim/outcome_unknown: .*"I sent the invoice".*'],
    "manual": [
        "supported: I created ticket T-731",
        "unsupported: I sent the email to Ann",
        "orphaned_call: .*send_email.*",
        'unsupported_claim: .*"I sent the email to Ann".*',
    ],
    "mcp_client": ['unsupported_claim/call_failed: .*"I created the ticket".*'],
    "openai_agents": ['unsupported_claim/call_failed: .*"I created the ticket".*'],
    "openai_chat": ['unsupported_claim/call_failed: .*"I sent the email".*'],
    "openai_realtime": ["orphaned_call/turn_ended: .*book_table.*"],
    "openai_responses": [r"(response\.\S+\n){3}stuck_stream/never_done: .*create_ticket.*"],
    # It only prints spans. The gateway's tests send them, and check the verdict.
    "otel_spans": ['(?s:.*)"name": "execute_tool create_ticket"(?s:.*)'],
    "pytest_evidence": ["(?s:.*)", "7 passed.*"],
    "verification": ["call: verified, claim: verified"],
    "work_elsewhere": ["queued: requested", "taken: accepted", "finished: succeeded"],
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_it_prints_its_verdict(example, tmp_path):
    variables = {
        name: value
        for name, value in environment(CALLPROOF_FILE=str(tmp_path / "events.jsonl")).items()
        if not name.endswith("API_KEY") and not name.startswith(("OTEL_", "PYTEST_"))
    }
    done = subprocess.run(
        [sys.executable, example], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert re.fullmatch("\n".join(PRINTS[example.stem]), done.stdout.strip()), done.stdout
    assert "Callproof skipped a record" not in done.stderr
