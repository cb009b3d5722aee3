import pytest
from click.testing import CliRunner

from callproof_cli.main import main
from callproof_formats.masking import Masker
from tests.support.clickhouse_http import PASSWORD, USER, ClickHouseHttp
from tests.support.commands import environment
from tests.support.servers import free_port
from tests.support.storage import conversation, counts, store
from tests.support.topic_io import publish


def callproof(*arguments, env=None, expect=0):
    result = CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)
    assert result.exit_code == expect, result.output
    return " ".join(result.output.split())


def test_migrate_sink_and_erase_on_a_folder(kafka, chdb_settings):
    env = environment(kafka, CALLPROOF_CLICKHOUSE_FOLDER=chdb_settings.clickhouse_folder)
    sink = ("sink", "--drain", "--metrics-port", "0")
    publish(kafka, conversation(subject="kim")[:5])

    assert "Run `callproof migrate`" in callproof(*sink, env=env, expect=1)
    assert "Applied 0001_tables" in callproof("migrate", "--content-days", "7", env=env)
    assert callproof("migrate", env=env) == (
        "Database callproof is up to date. It keeps content for 7 days and identifiers for 90."
    )
    callproof(*sink, env=env)
    assert "stored_calls 1" in callproof("erase", "--subject", "kim", env=env)
    callproof(*sink, "--group", kafka.topic("again"), env=env)
    assert "stored_calls 0" in callproof("erase", "--conversation", "c1", env=env)


def test_a_subject_that_agents_masked_is_erased_by_its_real_name(chdb_settings, clickhouse):
    event = conversation(subject="kim@example.com")[0]
    store(clickhouse, [Masker(key="ours").mask(event), *conversation()[1:]])
    flags = ("erase", "--subject", "kim@example.com", "--clickhouse-database", clickhouse.database)
    flags += ("--clickhouse-folder", chdb_settings.clickhouse_folder)

    assert "Check the spelling, and the agents' --digest-key" in callproof(*flags)
    assert "Conversations erased: 1" in callproof(*flags, "--digest-key", "ours")
    assert counts(clickhouse, "stored_") == [0] * 6


def test_a_server_gets_the_login(chdb_settings):
    with ClickHouseHttp(chdb_settings.clickhouse_folder) as server:
        flags = ("--clickhouse-url", server.url, "--clickhouse-database", "served")
        flags += ("--clickhouse-username", USER, "--clickhouse-password")
        refusal = callproof("migrate", *flags, "mistyped", expect=1)
        assert "Authentication failed" in refusal
        assert "mistyped" not in refusal
        assert "Applied 0002_views" in callproof("migrate", *flags, PASSWORD)
        assert "Nothing was stored" in callproof("erase", "--subject", "it's", *flags, PASSWORD)


def test_a_server_that_is_down_is_named():
    url = f"http://127.0.0.1:{free_port()}"
    output = callproof("migrate", "--clickhouse-url", url, expect=1)
    assert f"cannot use ClickHouse at {url}" in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["migrate", "--clickhouse-url", "127.0.0.1:9000"], "must look like http://host:8123"),
        (["migrate", "--clickhouse-url", "http://u:p@127.0.0.1"], "Use clickhouse_username"),
        (["migrate", "--clickhouse-database", "a;b"], "letters, digits and underscores"),
        (["migrate", "--content-days", "0"], "not in the range"),
        (["erase"], "name a --conversation or a --subject"),
    ],
)
def test_bad_settings_are_refused(arguments, message):
    assert message in callproof(*arguments, expect=2)
