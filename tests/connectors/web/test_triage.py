"""Finding and marking through the API, with ClickHouse behind its HTTP interface."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from callproof_connectors.clickhouse import connect
from callproof_formats.masking import Masker
from tests.support.clickhouse_http import PASSWORD, USER, ClickHouseHttp
from tests.support.site import escaped, false_claim, get, judge_and_store, serving

PHONE = "whatsapp:+14155550132"
AS_JSON = {"Content-Type": "application/json"}
AS_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


@pytest.fixture
def site(clickhouse, chdb_settings):
    judge_and_store(
        clickhouse,
        false_claim("plain", text="The printer jams.", labels={"tenant": "Acme"}),
        false_claim(Masker().identifier(PHONE), agent="bank"),
    )
    with ClickHouseHttp(chdb_settings.clickhouse_folder) as front:
        settings = replace(
            chdb_settings,
            clickhouse_folder=None,
            clickhouse_url=front.url,
            clickhouse_database=clickhouse.database,
            clickhouse_username=USER,
            clickhouse_password=PASSWORD,
        )
        with closing(connect(settings)) as client, serving(client) as url:
            yield url


def test_conversations_are_found_by_what_people_type(site):
    def agents(query):
        found = get(f"{site}/api/v1/conversations?{query}").json
        assert found["total"] == len(found["conversations"])
        return sorted(each["agent"] for each in found["conversations"])

    assert agents("q=") == ["bank", "support"]
    assert agents("q=PRINTER++jams") == agents("tenant=+acme+") == ["support"]
    assert agents(f"q={escaped(PHONE)}") == ["bank"]
    assert agents("q=.*") == []
    assert get(f"{site}/api/v1/conversations/{escaped(PHONE)}").json["reason"] == "failed"
    assert get(f"{site}/api/v1/conversations/nobody/calls").status == 404
    for page in ("", "anomalies?agent=", "claims", "calls", "drafts", "conversations/plain"):
        assert get(f"{site}/{page}").status == 200


def test_marks_survive_a_replay_and_give_a_precision(site, clickhouse):
    anomalies = get(f"{site}/api/v1/anomalies").json["anomalies"]
    for anomaly, mark in zip(anomalies, ("true", "false_alarm"), strict=True):
        path = f"{escaped(anomaly['conversation_id'])}/anomalies/{anomaly['id']}/mark"
        marked = get(
            f"{site}/api/v1/conversations/{path}", AS_JSON, "POST", json.dumps({"mark": mark})
        )
        assert (marked.json["mark"], bool(marked.json["remedies"])) == (mark, mark != "true")
    clickhouse.command(
        "INSERT INTO stored_anomalies SELECT * REPLACE (revision + 1 AS revision) FROM anomalies"
    )
    [rule] = get(f"{site}/api/v1/precision").json["rules"]
    assert (rule["reason"], rule["precision"]) == ("call_failed", 0.5)


def test_another_site_cannot_mark(site):
    [anomaly] = get(f"{site}/api/v1/anomalies?agent=support").json["anomalies"]
    url = f"{site}/anomaly?conversation_id=plain&anomaly_id={anomaly['id']}"
    for headers in (
        {},
        {"Origin": "http://elsewhere.example"},
        {"Origin": site, "Sec-Fetch-Site": "same-site"},
    ):
        assert get(url, AS_FORM | headers, "POST", "mark=true").status == 403
    assert get(url, {"Content-Type": "text/plain"}, "POST", '{"mark": "true"}').status == 415
    assert get(f"{site}/api/v1/precision").json["rules"] == []
    assert get(url, AS_FORM | {"Origin": site}, "POST", "mark=true").status == 303
