"""Finds the Grafana files' queries, and expands them as Grafana and its ClickHouse plugin do.

The order is theirs: `$__conditionalAll` and then variables in the browser, macros in the backend.
Only what the files use is known here, and anything else is an error.
"""

import json
import re
from importlib.resources import files
from typing import NamedTuple
from urllib.parse import quote

import yaml

GRAFANA = files("callproof_connectors") / "grafana"
ALL = "$__all"


class Query(NamedTuple):
    sql: str
    variables: dict[str, str]
    """The defaults of its dashboard."""
    is_series: bool = False


def dashboards():
    paths = sorted((GRAFANA / "dashboards").iterdir())
    return {path.name.removesuffix(".json"): json.loads(path.read_bytes()) for path in paths}


def provisioned(kind):
    return yaml.safe_load((GRAFANA / "provisioning" / kind / "callproof.yaml").read_bytes())


def alert_rules():
    return [rule for group in provisioned("alerting")["groups"] for rule in group["rules"]]


def queries():
    """By name: `overview/Panel title`, `overview/$variable` and `alerts/Rule title`."""
    found = {}
    for name, dashboard in dashboards().items():
        variables = dashboard["templating"]["list"]
        defaults = {each["name"]: each["current"]["value"] for each in variables}
        for each in variables:
            if each["type"] == "query":
                found[f"{name}/${each['name']}"] = Query(each["query"]["rawSql"], defaults)
        for panel in dashboard["panels"]:
            [target] = panel["targets"]
            found[f"{name}/{panel['title']}"] = Query(
                target["rawSql"], defaults, target["format"] == 0
            )
    for rule in alert_rules():
        found[f"alerts/{rule['title']}"] = Query(rule["data"][0]["model"]["rawSql"], {})
    return found


def expand(query, *, start, end, interval, **chosen):
    """`start` and `end` are in epoch seconds. `chosen` overrides the dashboard's defaults."""
    values = {name: chosen.get(name, default) for name, default in query.variables.items()}
    sql = re.sub(
        r"\$__conditionalAll\(([^,]*), \$(\w+)\)",
        lambda call: "1=1" if values[call[2]] in ("", ALL) else call[1],
        query.sql,
    )
    sql = re.sub(r"\$\{(\w+):percentencode\}", lambda use: quote(values[use[1]], safe=""), sql)
    for macro, expansion in {
        r"timeFilter\((\w+)\)": rf"\1 >= toDateTime({start}) AND \1 <= toDateTime({end})",
        r"timeInterval\((\w+)\)": rf"toStartOfInterval(toDateTime(\1), INTERVAL {interval} second)",
        r"fromTime\b": f"toDateTime({start})",
        r"toTime\b": f"toDateTime({end})",
    }.items():
        sql = re.sub(rf"\$__{macro}", expansion, sql)
    assert "$" not in sql, f"an unknown macro, or a variable that is not percent-encoded: {sql}"
    return sql
