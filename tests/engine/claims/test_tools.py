import pytest

from callproof_streams.engine.claims.observe.tools import profile_tool
from callproof_streams.engine.policy import NO_RULE, ToolRule


def profile(name, rule=NO_RULE, **known):
    found = profile_tool(name, rule, **known)
    return found.effect, found.repeatable


READ = ("read", True)
ONCE = ("write", False)
AGAIN = ("write", True)
DESTRUCTIVE = ("destructive", True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("get_order", READ),
        ("listDeletedFiles", READ),
        ("email_search", READ),
        ("refund_status", READ),
        ("order_history", READ),
        ("get_booking_update", READ),
        ("mcp__github__search_issues", READ),
        ("convert_currency", READ),
        ("weather", READ),
        ("날씨_조회", READ),
        ("", READ),
        ("create_ticket", ONCE),
        ("CreateTicket", ONCE),
        ("issues.create", ONCE),
        ("slack-post-message", ONCE),
        ("shopping_list_add", ONCE),
        ("get_or_create_user", ONCE),
        ("process_refund", ONCE),
        ("submit_order", ONCE),
        ("check_in_passenger", ONCE),
        ("transfer_funds", ONCE),
        ("일정_추가", ONCE),
        ("update_address", AGAIN),
        ("set_flag", AGAIN),
        ("put_object", AGAIN),
        ("write_file", AGAIN),
        ("run_tests", AGAIN),
        ("build_image", AGAIN),
        ("bash", AGAIN),
        ("run_shell_command", AGAIN),
        ("execute_sql", AGAIN),
        ("delete_file", DESTRUCTIVE),
        ("files/remove", DESTRUCTIVE),
        ("cancel_order", DESTRUCTIVE),
    ],
)
def test_by_name(name, expected):
    assert profile(name) == expected


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("Sends a fax to a number.", ONCE),
        ("Use this tool to delete a record.", DESTRUCTIVE),
        ("Returns the orders that were created today.", READ),
        ("새로운 계정을 생성한다.", ONCE),
        ("저장된 목록을 검색한다.", READ),
    ],
)
def test_by_description_where_the_name_says_nothing(description, expected):
    assert profile("zorp", description=description) == expected


def test_annotations_win_over_the_name():
    assert profile("create_preview", read_only=True) == READ
    assert profile("fetch_next", read_only=False) == ONCE
    assert profile("update_disk", destructive=True) == DESTRUCTIVE
    assert profile("delete_draft", destructive=False) == AGAIN
    assert profile("create_bucket", idempotent=True) == AGAIN


def test_the_rule_wins_over_annotations():
    assert profile("get_token", ToolRule(effect="write"), read_only=True) == ONCE
    assert profile("send_ping", ToolRule(repeatable=True), idempotent=False) == AGAIN
    assert profile("create_report", ToolRule(effect="read")) == READ
