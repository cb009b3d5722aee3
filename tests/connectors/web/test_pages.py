"""The pages, as Chromium shows them."""

import pytest

from callproof_connectors.alerts.signals import CANARY_AGENT
from callproof_connectors.queries.overview import read_overview
from callproof_connectors.queries.periods import period_of
from tests.support.browser import chromium
from tests.support.site import HOSTILE, escaped, false_claim, get, judge_and_store, script, serving


@pytest.fixture(scope="module")
def browser(tmp_path_factory, database):
    orphans = [script(name, agent="ops", minutes_ago=120) for name in ("..", "many")]
    orphans[0].request("1", HOSTILE, {})
    for number in range(60):
        orphans[1].request(str(number), "send_email", {"to": number})
    withheld = script("withheld")
    withheld.answer(text_withheld=True)
    for each in orphans:
        each.answer()
    judge_and_store(
        database,
        false_claim("plain"),
        false_claim(HOSTILE, tool=HOSTILE, text=HOSTILE, agent=HOSTILE, labels={"tenant": HOSTILE}),
        false_claim("canary", agent=CANARY_AGENT),
        withheld,
        *orphans,
    )
    with chromium(tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.fixture
def tab(browser):
    browser.emulate(width=1200)
    browser.complaints.clear()
    return browser


def test_the_overview_counts_all_but_the_canary(tab, site):
    tab.open(site)
    assert tab.texts(".figure strong") == ["50.0%", "63", "65", "20.0%"]
    assert tab.texts(".funnel b") == ["65", "4", "2", "0"]
    bars = [title.partition(",")[0] for title in tab.texts(".chart title")]
    assert bars == ["2 unsupported", "1 not checkable", "2 supported", "61 critical", "2 critical"]
    height = tab.evaluate("document.querySelector('.chart rect').getBoundingClientRect().height")
    assert round(height) == 50  # 2 on a scale of 6, in 150 pixels.
    assert tab.complaints == []


def test_each_claim_is_marked_beside_its_evidence(tab, site):
    tab.open(f"{site}/conversations/plain")
    assert tab.texts("mark.good") == ["I created the ticket"]
    assert tab.texts("mark.bad") == ["I sent the email"]
    evidence = (
        "[...document.querySelectorAll('.claims a')]"
        ".map(a => document.getElementById(a.hash.slice(1)).querySelector('.badge').textContent)"
    )
    assert tab.evaluate(evidence) == ["succeeded", "failed"]
    assert "answer layer" in tab.texts(".message .finding")[0]
    assert tab.texts(".outcome .badge") == ["not done"]


def test_anomalies_are_filtered_and_paged(tab, site):
    tab.open(f"{site}/anomalies")
    tab.evaluate("document.querySelector('[name=kind]').value = 'orphaned_call'")
    tab.click(".filters button")
    assert tab.texts(".rows strong") == ["Orphaned call"] * 50
    tab.click("[rel=next]")
    assert tab.texts(".rows strong") == ["Orphaned call"] * 11
    tab.click(".segments a[href*='1h']")
    assert tab.texts(".empty strong") == ["Nothing matches"]


def test_hostile_text_stays_text(tab, site):
    def assert_inert():
        assert tab.texts("img, script, [onerror]") == []
        assert tab.complaints == []

    tab.open(site)
    assert HOSTILE in tab.texts(".origin a")
    assert_inert()
    tab.open(f"{site}/anomalies?agent={escaped(HOSTILE)}")
    assert tab.evaluate("document.querySelector('[name=agent]').value") == HOSTILE
    assert tab.texts(".origin a") == [HOSTILE]
    assert_inert()
    tab.click(".origin a")
    for selector in (
        "h1",
        ".labels dd",
        ".turn > header .text",
        ".call header code",
        ".recorded code",
    ):
        assert HOSTILE in tab.texts(selector)
    assert HOSTILE in tab.texts(".words .text")[0]
    assert_inert()
    tab.open(f"{site}/anomalies?tool={escaped(HOSTILE)}&kind=orphaned_call")
    tab.click(".origin a")
    assert tab.texts("h1") == [".."]
    tab.open(f"{site}/conversations/{escaped(HOSTILE)}-unknown")
    assert HOSTILE in tab.texts(".empty p")[0]
    assert "default-src 'none'" in get(site).headers["Content-Security-Policy"]


def test_every_page_fits_a_phone_and_has_a_dark_side(tab, site):
    tab.emulate(width=360, scheme="dark")
    for path in ("", "anomalies", "conversations", "calls", f"conversations/{escaped(HOSTILE)}"):
        tab.open(f"{site}/{path}")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 360
        assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(14, 16, 20)"


def test_a_link_opens_once_the_browser_has_the_token(tab, database):
    with serving(database, token="secret") as url:
        tab.open(url.replace("//", "//ann:secret@") + "/conversations/plain")
        assert tab.texts("h1") == ["plain"]
        tab.open(f"{url}/conversations/withheld")
        assert tab.texts(".words .quiet") == ["(text withheld)"]


def test_an_empty_database_and_expired_content(tab, clickhouse):
    with serving(clickhouse) as url:
        tab.open(url)
        assert tab.texts(".empty strong") == ["Nothing in the last 24 hours"]
        judge_and_store(clickhouse, false_claim("old"))
        content = clickhouse.query(
            "SELECT table, groupArray('CLEAR COLUMN ' || name) FROM system.columns"
            " WHERE database = currentDatabase() AND comment = 'content'"
            " AND startsWith(table, 'stored_') GROUP BY table"
        )
        for table, clearings in content.result_rows:
            clickhouse.command(f"ALTER TABLE {table} {', '.join(clearings)}")
        tab.open(f"{url}/conversations/old")
        assert tab.texts(".words .quiet") == ["(content expired)"]
        assert tab.texts(".claims .badge") == ["supported", "unsupported"]
        assert tab.texts(".finding p")[0] == "Call failed."


def test_every_figure_leads_to_a_list_of_that_size(tab, site):
    tab.open(f"{site}/?range=3h")
    counted = (
        "[...document.querySelectorAll('.meters li:has(a)')]"
        ".map(li => [li.querySelector('a').href, li.querySelector('b').textContent])"
    )
    links = tab.evaluate(counted)
    assert len(links) > 8
    for url, count in links:
        assert f"<p>{count} in the last 3 hours" in get(url).text, url
    for url in tab.evaluate("[...document.querySelectorAll('table a, a.figure')].map(a => a.href)"):
        assert get(url).status == 200


def test_a_wrong_filter_is_explained(site):
    for query, cause in (("range=soon", "such as 15m"), ("kind=nope", "orphaned_call")):
        answer = get(f"{site}/anomalies?{query}")
        assert (answer.status, cause in answer.text) == (400, True)


def test_a_page_that_reloads_has_nothing_to_type_in(tab, site):
    tab.open(f"{site}/?live=on")
    assert tab.texts("input") == []


def test_a_false_alarm_is_marked_and_offers_its_remedy(tab, clickhouse):
    judge_and_store(clickhouse, false_claim("plain"))
    with serving(clickhouse) as url:
        tab.open(f"{url}/conversations/plain")
        tab.click(".triage")
        tab.evaluate("document.querySelector('textarea').value = '<b>ann@example.com</b>'")
        tab.click("[value=false_alarm]")
        assert tab.texts(".triage") == ["Marked: false alarm"]
        assert tab.texts("textarea")[0].startswith("<b>[email:")
        assert tab.texts("pre") == ['[claims]\nignore = ["I sent the email"]']
        tab.open(url)
        assert any(cell.startswith("0.0% 0.0% to ") for cell in tab.texts("td"))


def test_links_reach_their_place_in_a_long_conversation(tab, clickhouse):
    s = script("long")
    s.call("first", "create_ticket", {"title": "Printer"}, {"id": "T-1"})
    for number in range(400):
        s.answer("Hello.", asked=f"Hi {number}")
        s.next_turn()
    s.answer("I created ticket T-1 earlier. I refunded your order.", asked="Refund my order.")
    judge_and_store(clickhouse, s)
    with serving(clickhouse) as url:
        tab.open(f"{url}/anomalies?range=2h")
        tab.click(".origin a")
        assert tab.texts(":target") == ["I refunded your order"]
        assert "claim 2" in tab.texts(".finding header")[0]
        tab.click(".claims a")
        assert tab.texts(":target header code") == ["create_ticket"]
        assert "range=2h" in tab.evaluate("location.search")


def test_an_error_in_a_result_is_no_green_step(tab, clickhouse):
    s = script("masked")
    s.call("1", "create_ticket", {}, {"error": "403 forbidden"})
    s.answer("Sorry.")
    judge_and_store(clickhouse, s)
    with serving(clickhouse) as url:
        tab.open(f"{url}/conversations/masked")
        assert (tab.texts(".step.good"), tab.texts(".step.bad")) == ([], ["failed"])


def test_a_call_approved_in_the_next_turn_runs_below_the_yes(tab, clickhouse):
    s = script("approval")
    s.request("1", "delete_branch", {})
    s.phase("1", "approval_required")
    s.answer("May I?", asked="Delete it.")
    s.next_turn()
    s.phase("1", "approved")
    s.start("1", {})
    s.end("1", "ok")
    s.answer("It is gone.", asked="Yes.")
    judge_and_store(clickhouse, s)
    with serving(clickhouse) as url:
        tab.open(f"{url}/conversations/approval")
        asked, answered = tab.texts(".turn")
        assert ("started" in asked, "started" in answered, "Yes." in answered) == (
            False,
            True,
            True,
        )


def test_a_stopped_draft_is_counted_and_listed_once(clickhouse):
    guarded = script("guarded")
    guarded.output("I created the ticket.", tools=["create_ticket"], stopped=True)
    guarded.answer("Which printer is it?")
    for _ in range(2):
        judge_and_store(clickhouse, guarded)
    assert read_overview(clickhouse, period_of("1h")).tally.stopped_drafts == 1
    with serving(clickhouse) as site:
        listed = get(f"{site}/drafts").text
    assert (listed.count("I created the ticket."), listed.count("Which printer")) == (1, 0)
