import base64

import jsonschema
import pytest

from callproof_connectors.queries.outline import EVENTS_PER_PAGE
from tests.support.site import HOSTILE, escaped, false_claim, get, judge_and_store, script, serving


@pytest.fixture(scope="module")
def api(database, site):
    reused = script("reused")
    for outcome in ("succeeded", "failed", "accepted"):
        reused.call("0", "create_ticket", {"title": outcome}, outcome=outcome)
        reused.answer()
        reused.next_turn()
    judge_and_store(database, false_claim("c1"), reused)
    return f"{site}/api/v1/conversations"


def test_the_first_release_s_responses(api):
    """Applications read these fields. They may be added to, and never changed."""
    not_done = {"conversation_id": "c1", "done": False, "status": "not_done", "reason": "failed"}
    counts = {
        "calls": {"succeeded": 1, "failed": 1},
        "claims": {"supported": 1, "unsupported": 1},
        "anomalies": {"unsupported_claim": 1},
    }
    assert get(f"{api}/c1").json == not_done | counts
    assert get(f"{api}/c1/requests/turn-1").json == not_done | counts | {"request_id": "turn-1"}
    call = get(f"{api}/c1/calls/1").json
    assert call.pop("requested_at").endswith("Z")
    assert call.pop("ended_at").endswith("Z")
    assert call == {
        "conversation_id": "c1",
        "request_id": "turn-1",
        "call_id": "1",
        "done": True,
        "status": "done",
        "reason": "succeeded",
        "state": "succeeded",
        "tool": "create_ticket",
        "effect": "write",
        "attempts": 1,
        "anomalies": [],
    }


def test_the_description_fits_every_route(api, site):
    described = get(f"{site}/openapi.json").json
    ids = {"conversation_id": "c1", "request_id": "turn-1", "call_id": "1"}
    readable = {path: item for path, item in described["paths"].items() if "get" in item}
    assert len(readable) == 7
    for path, item in readable.items():
        parameters, responses = item["get"]["parameters"], item["get"]["responses"]
        url = site + path.format(**{p["name"]: ids[p["name"]] for p in parameters if p["required"]})
        for name, answer in (("200", get(url)), ("default", get(f"{url}?misspelt=1&range=x"))):
            schema = responses[name]["content"]["application/json"]["schema"]
            jsonschema.validate(answer.json, schema | {"components": described["components"]})


def test_a_reused_call_id_is_never_guessed(api):
    assert get(f"{api}/reused/calls/0").status == 409
    assert get(f"{api}/reused/calls/0?request_id=turn-2").json["status"] == "not_done"


def test_calls_come_in_pages(api):
    first = get(f"{api}/reused/calls?limit=2").json
    last = get(f"{api}/reused/calls?limit=2&offset={first['next_offset']}").json
    statuses = [call["status"] for call in (*first["calls"], *last["calls"])]
    assert (statuses, last["next_offset"]) == (["done", "not_done", "pending"], None)


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        ("nobody", 404, "conversation"),
        ("c1/requests/turn-9", 404, "request"),
        ("c1/calls/9", 404, "call"),
        ("c1/nothing", 404, "Not Found"),
        ("c1/calls?limit=1001", 400, "limit"),
        ("c1/calls?offset=-1", 400, "offset"),
        ("c1/calls/1?requestId=turn-1", 400, "requestId"),
        ("x" * 257, 400, "256"),
    ],
)
def test_an_error_is_json_that_names_its_cause(api, path, status, cause):
    answer = get(f"{api}/{path}")
    assert answer.status == status
    assert cause in answer.json["error"]


def test_it_is_read_only(api):
    assert get(f"{api}/c1", method="DELETE").status == 405


@pytest.mark.parametrize("name", [HOSTILE, "tab\tline\nnul\0", "\\N", "NULL"])
def test_any_id_finds_its_own_rows(api, site, database, name):
    s = script(name)
    s.request_id = s.producer_id = name
    s.call(name, name, {}, "ok")
    judge_and_store(database, s)
    key = escaped(name)
    call = get(f"{api}/{key}/calls/{key}?request_id={key}").json
    assert [call[each] for each in ("conversation_id", "request_id", "call_id", "tool")] == [
        name
    ] * 4
    assert get(f"{api}/{key}/requests/{key}").json["calls"] == {"succeeded": 1}
    assert "not judged" not in get(f"{site}/conversations/{key}").text
    assert get(f"{api}/c1/requests/{key}").status == 404


def test_the_token_guards_the_api_and_the_pages(api, database):
    def basic(login):
        return {"Authorization": f"Basic {base64.b64encode(login).decode()}"}

    with serving(database, token="s3:cret") as url:
        for path, scheme in (("/api/v1/conversations/c1", "Bearer"), ("/anomalies", "Basic")):
            for wrong in ({}, {"Authorization": "Bearer no"}, basic(b"s3:cret"), basic(b"\xff")):
                refusal = get(url + path, wrong)
                assert refusal.status == 401
                assert refusal.headers["WWW-Authenticate"].startswith(scheme)
            for right in ({"Authorization": "Bearer s3:cret"}, basic(b"ann:s3:cret")):
                assert get(url + path, right).status == 200


def test_a_long_conversation_gives_short_answers(api, site, database):
    shared = (
        "'long', 'turn-1', now(), now64() - 3600 + toIntervalMillisecond(number), toString(number)"
    )
    columns = "conversation_id, request_id, received_at, occurred_at, call_id, tool"
    database.command(
        f"INSERT INTO stored_events ({columns}, event_id, type, status, seq, details)"
        f" SELECT {shared}, 'save', 'e' || toString(number), 'execution-end', 'succeeded', number,"
        " '{}' FROM numbers(100000)"
    )
    database.command(
        f"INSERT INTO stored_calls ({columns}, id, event_ids, state, effect)"
        f" SELECT {shared}, 'save', toString(number), ['e' || toString(number)], 'succeeded',"
        " 'write' FROM numbers(100000)"
    )
    database.command(
        "INSERT INTO stored_anomalies (conversation_id, received_at, status, evidence)"
        " VALUES ('long', now(), 'open', ['e899'])"
    )
    assert get(f"{api}/long").json["calls"] == {"succeeded": 100_000}
    assert len(get(f"{api}/long/calls?offset=90000").json["calls"]) == 100
    page = get(f"{site}/conversations/long?page=200").text
    assert 'href="/conversations/long?page=3">3<' in page
    assert page.count('<div class="call">') == EVENTS_PER_PAGE
    assert f'id="at-{199 * EVENTS_PER_PAGE}"' in page
