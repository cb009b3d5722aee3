from pathlib import Path

import pytest

from callproof_connectors.alerts.rules import DEFAULT_RULES, Rules, RulesError, load_rules
from callproof_connectors.alerts.service import Configuration

RULE = '[[rules]]\nname = "R"\n'
SLACK = '[receivers.team]\ntype = "slack"\nurl_env = "URL"\n'
WEBHOOK = '[receivers.team]\ntype = "webhook"\nurl = "http://127.0.0.1:1"\n'


def configuration(path, **variables):
    return Configuration(path, serve_url="http://127.0.0.1:1", variables=variables)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (RULE + 'windw = "5m"', "rules.0.windw: Extra inputs"),
        (RULE + "window = 300", "rules.0.window: expected a duration"),
        (RULE + 'match = { tol = "x" }', "anomalies have no label tol"),
        (RULE + 'match = { severity = "page" }', "severity is never 'page'"),
        (RULE + 'ignore = { kind = "orphan" }', "kind is never 'orphan'"),
        (RULE + "match = { tool = [] }", "rules.0.match.tool"),
        (RULE + 'source = "dead-letters"\ngroup_by = ["kind"]', "dead-letters have no label kind"),
        (RULE + 'source = "dead-letters"\nrate = 0.5', "have no rate"),
        (RULE + 'group_by = ["severity"]', "takes its rule's severity"),
        (RULE + "rate = 5", "less than or equal to 1"),
        (RULE + "min_volume = 5", "need a `rate`"),
        ("[[silences]]\nuntil = 2027-01-01T00:00:00", "timezone"),
        ('[[silences]]\nmatch = { tol = "x" }\nuntil = 2027-01-01T00:00:00Z', "no label tol"),
        (SLACK + 'match = { tenant = "a" }', "selects by tenant, which no rule has"),
        (SLACK.replace("url_env", "url"), "a Slack URL is a secret"),
        (SLACK.replace("URL", "UNSET"), "receiver team: the variable UNSET is not set"),
        (SLACK.replace("URL", "https://hunter2"), "is not set"),
        (SLACK, "URL is not an http or https URL"),
        ('[receivers.team]\ntype = "slack"', "either `url` or `url_env`"),
        (WEBHOOK, "needs `secret_env`"),
        (WEBHOOK + 'secret_env = "URL"', "URL must be 24 or more random bytes"),
        ("[[rules]\n", "line 1"),
    ],
)
def test_a_mistake_is_named_and_no_secret_with_it(tmp_path, text, complaint):
    path = tmp_path / "rules.toml"
    path.write_text(text)
    with pytest.raises(RulesError) as caught:
        configuration(path, URL="hunter2")
    assert complaint in str(caught.value)
    assert "hunter2" not in str(caught.value)


def test_the_defaults_as_saved_on_windows_are_the_defaults(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(DEFAULT_RULES.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert load_rules(path) == Rules()


def test_a_bad_edit_keeps_the_rules_until_it_is_mended(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text(RULE)
    config = configuration(path)
    assert not config.reload()
    path.write_text(RULE + "count = 2\n" + SLACK)
    assert [config.reload(), config.reload()] == [False, False]
    assert (config.rules.rules[0].count, bool(config.problem)) == (1, True)
    path.write_text("")
    assert not config.reload(), "an editor has emptied the file, and is about to write it"
    path.write_text(RULE + "count = 2")
    assert [config.reload() for _ in range(3)] == [False, True, False]
    assert (config.rules.rules[0].count, config.problem) == (2, None)


def test_variables_alone_set_up_receivers():
    config = configuration(
        None, CALLPROOF_ALERTMANAGER_URL="http://127.0.0.1:1/", CALLPROOF_SLACK_URL=""
    )
    urls = {name: endpoint.url for name, endpoint in config.endpoints.items()}
    assert urls == {"alertmanager": "http://127.0.0.1:1/api/v2/alerts"}


def test_the_example_in_the_docs_is_valid(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "on-call.md").read_text()
    path = tmp_path / "rules.toml"
    path.write_text(page.split("```toml")[1].split("```")[0])
    config = configuration(path, MODEL_TEAM_SLACK_URL="http://127.0.0.1:1")
    assert list(config.endpoints) == ["pager", "model-team"]


def test_a_link_must_be_a_url():
    with pytest.raises(RulesError, match="--serve-url is not"):
        Configuration(None, serve_url="callproof.internal", variables={})
