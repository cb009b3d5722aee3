"""Writes transcript files, and audits them in this process."""

import json

from click.testing import CliRunner

from callproof_cli.commands import audit as audit_command


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def calls(*ids, tool="create_ticket", arguments=None):
    entries = [
        {"id": each, "function": {"name": tool, "arguments": arguments or json.dumps({"n": n})}}
        for n, each in enumerate(ids)
    ]
    return {"role": "assistant", "content": None, "tool_calls": entries}


def result(call_id, content='{"id": "T-1"}'):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def lines(*values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values)


def audit(folder, content, *flags):
    """Click's result, with the printed anomalies as `found` and their gist as `gist`."""
    path = folder / "runs.jsonl"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    arguments = [str(path), "--format", "json", *map(str, flags)]
    done = CliRunner().invoke(audit_command.command, arguments, catch_exceptions=False)
    done.found = [json.loads(line) for line in done.stdout.splitlines()]
    done.gist = [(each["kind"], each["reason"], each["message_index"]) for each in done.found]
    return done
