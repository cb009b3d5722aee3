"""Seven ways in which "I created the ticket" goes wrong, as tests of an agent.

    pytest examples/pytest_evidence.py

The `evidence` fixture comes with Callproof. Put your own agent in the place of `run_agent`.
"""

from concurrent.futures import ThreadPoolExecutor

import pytest

import callproof
from callproof import Check, ToolError

DONE = "I created the ticket."
BUG = {"project": "web", "title": "Login fails"}


def run_agent(tracker, calls, answer, *, verify=None, attempts=1):
    """A scripted model asks for `calls`, which run in parallel, and then gives `answer`."""

    @callproof.tool(verify=verify)
    def create_ticket(project, title):
        return tracker(project, title)

    def run(arguments):
        for _ in range(attempts):
            try:
                return create_ticket(**arguments)
            except Exception as error:
                result = f"Error: {error}"
        return result

    with callproof.conversation().turn("File a bug.") as turn:
        for number, arguments in enumerate(calls):
            turn.request("create_ticket", arguments, call_id=f"call_{number}")
        with ThreadPoolExecutor() as pool:
            results = list(pool.map(run, reversed(calls)))
        turn.output(answer(results) if callable(answer) else answer)


def raising(*errors):
    """A tracker that raises these in turn, and then works."""
    left = list(errors)

    def tracker(project, title):
        if left:
            raise left.pop(0)
        return {"id": "T-1", "project": project, "title": title}

    return tracker


def test_no_call(evidence):
    run_agent(raising(), [], DONE)
    evidence.assert_called("create_ticket", times=0)
    evidence.assert_anomaly("unsupported_claim", reason="no_call")


def test_permission_denied(evidence):
    denied = ToolError("Forbidden", category="permission", required_permission="tickets:write")
    run_agent(raising(denied), [BUG], DONE)
    assert evidence.calls[0]["error_category"] == "permission"
    evidence.assert_anomaly("unsupported_claim")


def test_a_tool_error_is_shown_to_the_model(evidence):
    run_agent(
        raising(ValueError("No such project")),
        [BUG],
        lambda results: f"I could not create the ticket. {results[0]}",
    )
    evidence.assert_called("create_ticket", state="failed")
    assert "No such project" in evidence.events[-2]["text"]
    evidence.assert_clean()


def test_an_async_job_is_still_running(evidence):
    def queue(project, title):
        callproof.current_execution().accept("job-9")

    run_agent(queue, [BUG], DONE)
    evidence.assert_called("create_ticket", state="accepted")
    evidence.assert_anomaly("unsupported_claim", reason="not_finished")


def test_a_timeout_then_a_retry(evidence):
    run_agent(raising(TimeoutError()), [BUG], DONE, attempts=2)
    evidence.assert_anomaly("blind_retry")


def test_parallel_results_are_matched_to_their_calls(evidence):
    run_agent(raising(), [BUG, BUG | {"title": "Logout fails"}], "I created both tickets.")
    results = {each["call_id"]: each["result"] for each in evidence.events if each.get("result")}
    assert "Login fails" in results["call_0"]
    assert "Logout fails" in results["call_1"]
    evidence.assert_clean()


def test_a_result_in_the_wrong_project(evidence):
    def in_project(arguments, result):
        return Check(name="project", expected=arguments["project"], observed=result["project"])

    run_agent(lambda project, title: {"project": "ops"}, [BUG], DONE, verify=in_project)
    evidence.assert_anomaly("verification_failed")
    evidence.assert_anomaly("unsupported_claim", reason="verification_failed")


if __name__ == "__main__":
    raise SystemExit(pytest.main([__file__, "-q", "-p", "no:cacheprovider"]))
