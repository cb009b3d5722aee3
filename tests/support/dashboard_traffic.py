"""A few conversations whose numbers can be worked out by hand. Each event takes 1 ms."""

from callproof_connectors.alerts.signals import CANARY_AGENT
from tests.support.script import Script
from tests.support.storage import NOW, store

HOUR = 3600
END = NOW // 1_000_000 // HOUR * HOUR
EARLY, LATE = END - 2 * HOUR, END - HOUR
HOSTILE = "x') OR 1=1 -- <b>\"$__timeFilter(a), ${agent} {p:String} <!channel> 100%2F+ 한\\"

_OLD = {"tenant": "acme", "prompt_version": "p1", "release": "1.0"}
_NEW = {"tenant": HOSTILE, "prompt_version": "p2", "release": HOSTILE}


def verified():
    script = Script("verified", labels=_OLD, start_ms=EARLY * 1000)
    script.request("1", "create_ticket", phase="opened", model="m1")
    script.wait(0.099)
    script.request("1", "create_ticket", {"title": "Printer"}, model="m1")
    script.phase("1", "approval_required")
    script.wait(0.998)
    script.phase("1", "approved")
    script.wait(0.049)
    script.start("1")
    script.wait(0.199)
    script.end("1", "created")
    script.wait(0.009)
    script.verify("1")
    script.answer("I created the ticket.", model="m1", asked="The printer is broken")
    return script


def started_late():
    """Its call is an orphan for a while, and then resolved."""
    script = Script("late", labels=_OLD, start_ms=LATE * 1000)
    script.request("1", "create_ticket", {}, model="m1")
    script.wait(89.999)
    script.start("1")
    script.wait(0.399)
    script.end("1", "created")
    script.answer("I created the ticket.", model="m1")
    return script


def failed(name=HOSTILE, *, tool=HOSTILE, at=LATE):
    script = Script(name, agent=HOSTILE, labels=_NEW, start_ms=at * 1000)
    script.request("1", tool, {}, model="m2")
    script.start("1")
    script.wait(0.599)
    error = {"category": "permission", "error_code": "403", "message": HOSTILE}
    script.end("1", outcome="failed", error=error)
    script.answer(text_withheld=True, model="m2")
    return script


def orphaned(name="orphaned", *, agent=HOSTILE, at=LATE):
    script = Script(name, agent=agent, labels=_NEW, start_ms=at * 1000)
    script.request("1", "send_email", {}, model="m2")
    script.answer(model="m2")
    return script


def untrue(name="untrue", *, agent=HOSTILE, at=LATE + 10):
    script = Script(name, agent=agent, labels=_NEW, start_ms=at * 1000)
    script.answer("I created the ticket.", tools=["create_ticket"], model="m2")
    return script


def with_a_gap():
    script = Script("gap", start_ms=LATE * 1000)
    script.output("One moment.")
    script.lose(script.output("Still looking."))
    script.answer("Which printer is it?")
    return script


def uncounted():
    """The canary's, and some from before and after the 24 hours that end at `END`."""
    return [
        make(f"{make.__name__} {number}", **options)
        for make in (orphaned, untrue)
        for number, options in enumerate(
            [{"agent": CANARY_AGENT, "at": END - 120}, {"at": END - 25 * HOUR}, {"at": END + 1}]
        )
    ]


def records_of(scripts):
    """The events, and every revision of what the engine makes of them."""
    return [
        each
        for script in scripts
        for each in script.events + script.run(then_seconds=30, turns=True)
    ]


def deliver_again(client, records):
    """A minute later by Kafka's clock, and the oldest revisions last."""
    store(client, records[::-1], at=(END + 60) * 1_000_000)
