"""What must hold of any claim with a value, and of any way to lay a result out."""

import json
from datetime import date

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from tests.engine.helpers import verdicts
from tests.support.script import Script

quick = settings(max_examples=40, derandomize=True, deadline=None)
cents = st.integers(101, 999_999)
days = st.dates(date(2027, 1, 1), date(2027, 12, 31))


def verdict(tool, arguments, result, text):
    script = Script()
    script.call("c1", tool, arguments, result)
    script.answer(text, prompt={"given": []})
    ((found, _),) = verdicts(script.run())
    return found


@quick
@given(cents, cents)
def test_another_amount_is_not_supported(real, other):
    assume(real != other and real != other * 100)
    call = ("refund_order", {"amount": real / 100}, {"ok": True})
    assert verdict(*call, f"I refunded ${real / 100:,.2f}.") == "supported"
    assert verdict(*call, f"I refunded ${other / 100:,.2f}.") == "unsupported"


@quick
@given(days, days, st.integers(1, 11), st.integers(1, 11))
def test_another_day_or_hour_is_not_supported(day, other_day, hour, other_hour):
    call = ("create_event", {"start": f"{day}T{hour + 12}:00"}, {"id": "e1"})
    said = f"I booked the meeting for {other_day:%B} {other_day.day} at {other_hour} pm."
    assert verdict(*call, f"I booked the meeting for {day:%d %b %Y} at {hour} pm.") == "supported"
    assert (verdict(*call, said) == "supported") == ((day, hour) == (other_day, other_hour))


CLAIMS = {
    "I refunded $49.": "supported",
    "I refunded $94.": "unsupported",
    "I issued the refund, and its id is RF-731.": "supported",
    "I issued the refund, and its id is RF-732.": "unsupported",
}


@quick
@given(st.permutations(range(5)), st.integers(0, 20_000), st.sampled_from([None, 2]))
def test_reordering_or_padding_a_result_changes_no_verdict(order, padding, indent):
    members = [
        ("id", "RF-731"),
        ("amount", 49),
        ("status", "succeeded"),
        ("currency", "usd"),
        ("terms", "These are the terms of the refund. " * (padding // 35)),
    ]
    result = json.dumps(dict(members[at] for at in order), indent=indent)
    assert {text: verdict("refund_order", {}, result, text) for text in CLAIMS} == CLAIMS
