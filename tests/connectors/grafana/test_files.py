"""The Grafana files refer to one another correctly."""

import re
from xml.etree import ElementTree

from callproof_connectors.alerts.signals import CANARY_AGENT
from tests.support.grafana import GRAFANA, alert_rules, dashboards, provisioned, queries

[SOURCE] = provisioned("datasources")["datasources"]
DASHBOARDS = {each["uid"]: each for each in dashboards().values()}
PANELS = [panel for dashboard in DASHBOARDS.values() for panel in dashboard["panels"]]


def test_every_query_goes_to_the_provisioned_source():
    for panel in PANELS:
        [target] = panel["targets"]
        assert target["datasource"] == {"type": SOURCE["type"], "uid": SOURCE["uid"]}
        assert target["format"] == (0 if panel["type"] == "timeseries" else 1)
    assert {rule["data"][0]["datasourceUid"] for rule in alert_rules()} == {SOURCE["uid"]}


def test_the_source_logs_in_as_a_user_that_can_only_read_its_database():
    config = ElementTree.fromstring((GRAFANA / "clickhouse-user.xml").read_bytes())
    user = config.find(f"users/{SOURCE['jsonData']['username']}")
    database = SOURCE["jsonData"]["defaultDatabase"]

    assert [each.text for each in user.find("grants")] == [f"GRANT SELECT ON {database}.*"]
    assert config.findtext(f"profiles/{user.findtext('profile')}/readonly") == "1"
    assert SOURCE["secureJsonData"]["password"] == "$" + user.find("password").get("from_env")


def test_overrides_name_columns_and_each_conversation_links_to_its_timeline():
    link = "/d/callproof-conversation?var-conversation=${__data.fields.Conversation:percentencode}"
    assert "callproof-conversation" in DASHBOARDS
    for panel in PANELS:
        columns = re.findall(r'AS "([^"]+)"', panel["targets"][0]["rawSql"])
        overrides = {each["matcher"]["options"]: each for each in panel["fieldConfig"]["overrides"]}
        assert overrides.keys() <= set(columns), panel["title"]
        if "Conversation" in columns:
            assert overrides["Conversation"]["properties"][0]["value"][0]["url"] == link


def test_each_alert_points_at_a_panel():
    for rule in alert_rules():
        assert rule["panelId"] in [
            each["id"] for each in DASHBOARDS[rule["dashboardUid"]]["panels"]
        ]


def test_the_queries_know_the_canary_by_its_name():
    named = {name for q in queries().values() for name in re.findall(r"agent !?= '([^']+)'", q.sql)}
    assert named == {CANARY_AGENT}
