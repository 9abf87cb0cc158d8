"""The review desk in Chromium, used as reviewers would use it."""

import json
import re
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect

import dq_hb
from dq_hb.report.flags import callbacks, flag_table
from tests.explorer.desks import FEBRUARY, Reviewer
from tests.surveys import HARD, SOFT, Office, browser_page, responses, serving

pytestmark = pytest.mark.xdist_group("desk")
HOSTILE = "<img src=x onerror=alert(1)>\"'&"
PRICE = dq_hb.Check(dq_hb.Ratio("revenue", against="sales", min=0.03, max=0.3), name="price")
ERRORS = {"U01": 1000, "U02": 2.5, "U03": 2.2}
MOST_SURVEYS = 24


def february(**errors):
    return responses(FEBRUARY, **errors).assign(region=["north", "south"] * 30)


def new_office(folder, name, **settings):
    office = Office(folder, [HARD, SOFT, PRICE], name=name, domains=["region"], **settings)
    office.deliver("2024-01", responses("2024-01").assign(region=["north", "south"] * 30))
    return office


@pytest.fixture(scope="module")
def browser():
    with browser_page() as page:
        yield page.context.browser


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """One server with a survey for each test, as a server takes seconds to start."""
    offices = [
        new_office(tmp_path_factory.mktemp("desk"), f"firms_{n}") for n in range(MOST_SURVEYS)
    ]
    with serving("explore", *(office.path for office in offices), ready="") as address:
        yield address, iter(offices)


@pytest.fixture
def office(served):
    office = next(served[1])
    assert office.cli("finalise", "2024-01").code == 0
    return office


@contextmanager
def at_desk(*args, **settings):
    reviewer = Reviewer(*args, **settings)
    try:
        yield reviewer
        assert reviewer.page.locator(".shiny-output-error:not(:empty)").all_inner_texts() == []
        assert reviewer.faults == []
    finally:
        reviewer.page.close()


@pytest.fixture
def reviewer(browser, served, office):
    with at_desk(browser, served[0], office, "first reviewer") as reviewer:
        yield reviewer


def listed(office):
    return [
        row["unit"] for row in json.loads(office.cli("callbacks", FEBRUARY, "--format", "json").out)
    ]


def test_a_period_is_finished_by_keyboard_from_the_first_page_to_the_download(reviewer, office):
    true = february().set_index("id").revenue
    table = office.deliver(FEBRUARY, february(**ERRORS)).set_index("id")
    page = reviewer.open().page
    units = listed(office)
    assert units[0] == "U01"
    assert (
        reviewer.queue
        == units
        == callbacks(flag_table(office.review(FEBRUARY)), 9)["unit"].to_list()
    )
    reviewer.sees("#progress", "3 to review, 0 reviewed")
    error_before = page.inner_text("#error-left b")

    page.keyboard.press("Alt+N")
    reviewer.is_on("U01")
    expect(page.locator("#flags li")).to_have_count(2)
    expect(reviewer.field("revenue")).to_be_focused()
    page.keyboard.press("Alt+P")
    reviewer.type("in dollars")
    reviewer.is_on(units[1])
    total = table.revenue.sum()
    after = total - table.revenue["U01"] * 0.999
    reviewer.sees("#notice", f"Total revenue goes from {total:,.0f} to {after:,.0f}")
    assert float(page.inner_text("#error-left b")[:-1]) < float(error_before[:-1].replace(",", ""))

    expect(reviewer.field("revenue")).to_be_focused()
    reviewer.type(f"{true[units[1]]:,}", "typed twice")
    reviewer.is_on(units[2])
    expect(page.locator("#note")).to_have_value("")
    reviewer.type("", "a new plant")
    reviewer.sees("#empty", "No unit has an open flag")
    reviewer.sees("#progress", "0 to review, 3 reviewed")
    reviewer.sees("#state", "ready")

    reviewer.press("Finalise")
    reviewer.sees("#state", "final")
    with page.expect_download() as download:
        reviewer.follow("CSV")
    final = pd.read_csv(download.value.path()).set_index("id")
    assert final.revenue["U01"] == pytest.approx(true["U01"], abs=0.01)
    assert final.revenue[units[1]] == true[units[1]]
    assert final["revenue status"][units].tolist() == ["corrected", "corrected", "confirmed"]
    events = [(row["event"], row["who"], row["route"]) for row in office.trail(period=FEBRUARY)[1:]]
    by_her = [(event, "first reviewer", "desk") for event in ("correct", "correct", "confirm")]
    assert events == [*by_her, ("final", "first reviewer", None)]
    with page.context.expect_page() as report:
        reviewer.follow("Report")
    expect(report.value.locator("#state")).to_contain_text("published")


def test_the_first_page_says_what_holds_each_period_up(reviewer, office):
    office.deliver(FEBRUARY, february(U04=-1))
    (office.folder / "in/2024-03.csv").write_text("id,revenue\nU01,1,2,3\n")
    page = reviewer.open().page
    reviewer.follow("Surveys")
    rows = page.locator(f"[data-survey={office.survey.name}] tbody tr")
    expect(rows).to_contain_text(
        [
            re.compile(r"2024-03\s+unreadable.*2024-03.csv", re.S),
            re.compile(r"blocked.*positive", re.S),
            "final",
        ]
    )
    rows.nth(1).get_by_role("link").click()
    reviewer.sees("#blockers", "hard edit positive fails")
    expect(page.get_by_role("button", name="Finalise")).to_have_count(0)


def test_a_hard_failure_comes_first_and_a_bad_correction_is_pointed_out_at_once(reviewer, office):
    right = february().revenue[4]
    office.deliver(FEBRUARY, february(**ERRORS, U04=-1))
    assert reviewer.open().queue[0] == "U04"
    reviewer.follow("Review the next unit")
    reviewer.decide("Confirm")
    reviewer.sees("#notice", "fails the hard edit positive, so it must be corrected")
    reviewer.decide("Correct", revenue="12 or so")
    reviewer.sees("#notice", "revenue: '12 or so' is no number")
    expect(reviewer.page.locator("#note")).to_have_value("called them")
    for wrong in (-5, right * 1000):
        reviewer.decide("Correct", revenue=wrong)
        reviewer.sees("#notice", re.compile(rf"to {wrong:.15g}\..*Look again", re.S))
        reviewer.is_on("U04")
    reviewer.decide("Confirm")  # which must not bring back the reported value
    reviewer.sees("#notice", "Tick the values")
    reviewer.decide("Correct", revenue=right)
    reviewer.is_on("U01")
    assert office.review(FEBRUARY).corrected["revenue"][4] == right


def test_any_column_can_be_corrected_or_confirmed_and_a_decision_withdrawn(reviewer, office):
    table = february()
    sales = table.sales[5]
    office.deliver(FEBRUARY, table.assign(sales=table.sales.mask(table.id == "U05", sales * 10)))
    page = reviewer.open(unit="U05").page
    reviewer.decide("Correct", sales=sales)  # it is revenue that the ratio flags
    reviewer.sees("#empty", "No unit")

    page.fill("#search", "firm u07")
    page.keyboard.press("Enter")
    reviewer.follow("U07")
    reviewer.sees("#page", "No edit flags this unit")
    reviewer.decide("Confirm")
    reviewer.sees("#notice", "Tick the values")
    page.get_by_role("checkbox", name="sales").check()
    reviewer.press("Confirm")
    reviewer.sees("#notice", "U07: confirmed sales")
    page.go_back()
    page.click("#other-columns summary")
    reviewer.decide("Correct", region="north")
    reviewer.sees("#notice", "corrected region south to north")

    reviewer.open(unit="U05").decide("Withdraw", "the wrong firm")
    reviewer.sees("#progress", "1 to review")
    reviewer.is_on("U05")
    assert office.review(FEBRUARY).corrected.filter(id="U07")["region"].item() == "north"


def test_a_unit_shows_each_columns_history_and_earlier_notes(reviewer, office):
    table = office.deliver(FEBRUARY, february(U02=2.5))
    office.decide(FEBRUARY, "confirm", "U02", note="a cold month", who="second reviewer")
    office.cli("finalise", FEBRUARY)
    office.deliver("2024-03", responses("2024-03", U02=20).assign(region=table.region))
    page = reviewer.open("2024-03", unit="U02").page
    reviewer.sees("#notes", re.compile("2024-02: second reviewer confirmed revenue .*a cold month"))
    dots = page.locator(".value[data-column=revenue] circle title").all_text_contents()
    assert [dot.split(":")[0] for dot in dots] == ["January 2024", "February 2024", "March 2024"]
    assert dots[1] == f"February 2024: {table.revenue[2]:,}, confirmed"
    expect(page.locator(".value[data-column=sales] circle")).to_have_count(3)
    page.click(".proposal")
    assert float(reviewer.field("revenue").input_value()) < 5 * table.revenue[2]


def test_an_absent_unit_is_late_or_closed(reviewer, office):
    table = february()
    largest = table.nlargest(2, "revenue")
    office.deliver(FEBRUARY, table.drop(index=largest.index))
    first, second = reviewer.open().queue
    assert {first, second} == set(largest.id)
    reviewer.follow("Review the next unit")
    reviewer.decide("Closed")
    reviewer.is_on(second)
    reviewer.type("", "next week")
    reviewer.sees("#state", "ready")
    decided = {(row["unit"], row["event"]) for row in office.trail(route="desk")}
    assert decided == {(first, "closed"), (second, "late")}


def test_a_total_drills_down_to_a_domain_and_a_unit_and_each_view_has_an_address(reviewer, office):
    table = office.deliver(FEBRUARY, february(U01=1000))
    page = reviewer.open().page
    reviewer.follow("Totals")
    reviewer.sees("#totals [data-column=revenue] .total", f"{table.revenue.sum():,.0f}")
    page.click("#totals [data-column=revenue] a")
    expect(page.locator("#domains tbody a")).to_have_text(["south", "north"])
    page.click("#domains a >> nth=0")
    south = f"south: {table.revenue[table.region == 'south'].sum():,.0f}"
    reviewer.sees("#total", south)
    assert reviewer.view.items() >= {"column": "revenue", "by": "region", "domain": "south"}.items()
    page.reload()
    reviewer.sees("#total", south)
    page.click("#drivers a >> nth=0")
    reviewer.is_on("U01")
    page.go_back()
    reviewer.sees("#total", south)


def test_a_link_to_any_edit_opens_that_edit_and_review_stays_within_it(reviewer, office):
    office.deliver(FEBRUARY, february(**ERRORS, U08=50))
    page = reviewer.open(edit="price").page
    reviewer.sees("h2", "price")
    assert reviewer.queue == ["U01", "U08"]
    expect(page.locator("#page img")).to_be_visible()
    expect(page.get_by_role("link", name="Tune it")).to_have_count(0)
    reviewer.follow("Review the next unit")
    reviewer.decide("Confirm")
    reviewer.is_on("U08")
    reviewer.decide("Confirm")
    reviewer.sees("#empty", "No unit has an open flag of this edit")
    reviewer.follow("Edits")
    page.get_by_role("link", name="hb", exact=True).click()
    reviewer.follow("Tune it")
    reviewer.sees("h1", "revenue against January 2024")


def test_a_stopped_delivery_is_accepted_in_the_browser(reviewer, office):
    table = february()
    office.deliver(FEBRUARY, table.assign(revenue=table.revenue * 1000, sales=table.sales * 1000))
    reviewer.open().sees("#blockers", "the delivery is stopped")
    reviewer.page.fill("#accept-note", "a new currency")
    reviewer.press("Accept the delivery")
    expect(reviewer.page.locator("#blockers")).to_have_count(0)
    [event] = office.trail(event="accept")
    assert (event["who"], event["note"]) == ("first reviewer", "a new currency")


def test_an_edit_with_only_flags_below_the_cut_off_is_not_to_review(reviewer, office):
    office.deliver(FEBRUARY, february(**ERRORS))
    office.cli("cut-off", FEBRUARY, "--keep", "1", "--note", "small")
    reviewer.open().follow("Edits")
    reviewer.sees("#edits", "to review")
    office.decide(FEBRUARY, "confirm", "U01")
    reviewer.sees("#edits", "below the cut-off")
    assert "to review" not in reviewer.page.inner_text("#edits")
    office.cli("cut-off", FEBRUARY, "--lift", "--note", "there is time")
    reviewer.sees("#edits", "to review")


def test_the_tail_of_the_queue_is_cut_off_and_not_counted_as_reviewed(reviewer, office):
    office.deliver(FEBRUARY, february(**ERRORS))
    office.cli("run")
    [report] = office.folder.rglob("report.html")
    page = reviewer.open().page
    error_left = page.inner_text("#error-left")
    page.click("#cut-off summary")
    page.fill("#keep", "1")
    page.fill("#cut-off-note", "small")
    reviewer.press("Accept the rest")
    reviewer.sees("#progress", "1 to review, 0 reviewed, 2 below the cut-off")
    assert reviewer.queue == listed(office) == ["U01"]
    assert page.inner_text("#error-left") == error_left
    reviewer.sees("#notice", "2 flagged values accepted unreviewed")
    assert "The rest of this page is out of date" in report.read_text()
    page.fill("#cut-off-note", "there is time")
    reviewer.press("Lift the cut-off")
    reviewer.sees("#progress", "3 to review")
    reviewer.follow("Audit trail")
    expect(page.locator("#trail-grid tbody tr")).to_contain_text(
        ["there is time", "small", "responses"]
    )


def test_a_double_click_records_one_decision(reviewer, office):
    office.deliver(FEBRUARY, february(**ERRORS))
    reviewer.open(unit="U01").page.fill("#note", "called them")
    reviewer.page.get_by_role("button", name="Confirm").dblclick()
    reviewer.sees("#progress", "2 to review, 1 reviewed")
    assert len(office.trail(event="confirm")) == 1


def test_a_new_delivery_shows_by_itself_and_is_not_decided_on_unseen(reviewer, office):
    office.deliver(FEBRUARY, february(U02=2.5))
    reviewer.open(unit="U02").page.fill("#note", "called them")
    table = office.deliver(FEBRUARY, february(U02=2.8))
    reviewer.sees(".value.open", f"{table.revenue[2]:,}")
    reviewer.press("Confirm")
    reviewer.sees("#notice", "that was reviewed")
    assert office.trail(event="confirm") == []

    (office.folder / "in/2024-02.csv").write_text("id,revenue\nU01,1,2,3\n")
    reviewer.sees("#page [role=alert]", "2024-02.csv")
    office.deliver(FEBRUARY, table)
    reviewer.decide("Confirm")
    reviewer.sees("#state", "ready")


def test_an_address_that_leads_nowhere_says_why(reviewer, office):
    office.deliver(FEBRUARY, february())
    for view, message in [
        ({"survey": "farms"}, "no survey 'farms'"),
        ({"period": "soon"}, "soon"),
        ({"period": "2031-01"}, "no responses for 2031-01"),
        ({"unit": "U99"}, "no unit with id 'U99'"),
        ({"edit": "prise"}, "Did you mean 'price'"),
        ({"page": "totals", "column": "profit"}, "'profit' is no figure"),
        (
            {"page": "totals", "column": "revenue", "by": "region", "domain": "west"},
            "no domain 'west'",
        ),
        ({"page": "totals", "column": "revenue", "by": "size"}, "size"),
        ({"page": HOSTILE}, "no page"),
    ]:
        reviewer.open(**view).sees("#page [role=alert]", message)


def test_every_page_shows_users_text_as_text_and_fits_a_phone(browser, served, office):
    table = february(**ERRORS, U04=-1).replace(
        {"Firm U01": HOSTILE + "long" * 30, "south": HOSTILE}
    )
    office.deliver(FEBRUARY, table)
    office.decide(FEBRUARY, "confirm", "U02", note=HOSTILE, who=HOSTILE)
    with at_desk(browser, served[0], office, HOSTILE, width=390) as reviewer:
        for view in [
            {},
            {"unit": "U01"},
            {"unit": "U02"},
            {"edit": "hb"},
            {"page": "totals", "column": "revenue"},
            {"page": "totals", "column": "revenue", "by": "region", "domain": HOSTILE},
            {"page": "search", "text": HOSTILE},
            {"page": "trail"},
        ]:
            reviewer.open(**view).sees("#page", HOSTILE)
            assert reviewer.page.locator("img[src=x]").count() == 0
            assert reviewer.page.evaluate("document.documentElement.scrollWidth") == 390, view


def test_two_reviewers_on_postgresql_see_each_other_and_neither_overrules_unawares(
    browser, tmp_path, postgres
):
    office = new_office(tmp_path, "firms", database=postgres)
    office.cli("finalise", "2024-01")
    right = february().revenue[1]
    office.deliver(FEBRUARY, february(**ERRORS, U08=2.4))
    units = listed(office)
    # The third has a server of her own, and so shares only the database.
    with (
        serving("explore", office.path, ready="") as address,
        serving("explore", office.path, "--period", FEBRUARY, ready="") as other_address,
        at_desk(browser, address, office, "first reviewer") as first,
        at_desk(browser, address, office, "second reviewer") as second,
        at_desk(browser, other_address, office, "third reviewer") as third,
    ):
        first.open(unit="U01")
        second.open().sees("#queue [data-unit=U01]", "first reviewer has it open")
        second.follow("Review the next unit")
        second.is_on(units[1])
        third.page.goto(other_address)
        third.sees("h1", "February 2024")
        third.open(unit="U01").page.fill("#note", "it looks right")
        third.page.keyboard.type(" to")

        first.page.wait_for_selector(f"#next[href$='unit={units[2]}']")
        first.decide("Correct", revenue=right)
        first.is_on(units[2])  # past the second reviewer's
        for colleague in (second, third):
            expect(colleague.page.locator("#progress")).to_contain_text(
                "1 reviewed", timeout=10_000
            )
        third.sees("#notes", "first reviewer corrected revenue")
        third.page.keyboard.type(" me")
        expect(third.page.locator("#note")).to_have_value("it looks right to me")

        third.page.get_by_role("checkbox", name="revenue").check()
        third.press("Confirm")
        third.sees("#notice", re.compile("Nothing was recorded.*by first reviewer"))
        assert office.review(FEBRUARY).corrected["revenue"][1] == right
        third.press("Confirm")
        third.sees("#notice", "U01: confirmed revenue")
        states = [(row["who"], row["state"][:8]) for row in office.trail(unit="U01")]
        assert states == [("first reviewer", "replaced"), ("third reviewer", "stands")]

        for unit in units[1:]:
            office.cli("confirm", FEBRUARY, unit, "--note", "by telephone")
        second.follow("Queue")
        second.press("Finalise")
        first.sees("#state", "final")
        third.sees("#state", "final")


def test_an_unattended_survey_that_has_never_run_is_no_pass_and_can_catch_up(browser, tmp_path):
    office = new_office(tmp_path, "firms", finalise="unattended")
    office.deliver(FEBRUARY, february(U02=2.5, U03=2.2))
    with (
        serving("explore", office.path, ready="") as address,
        at_desk(browser, address, office, "first reviewer") as reviewer,
    ):
        reviewer.open().sees("#empty", "That is no pass")
        reviewer.press("Finalise the earlier periods")
        reviewer.sees("#progress", "2 to review")
    assert office.states() == {"2024-01": "final", FEBRUARY: "in review"}


def test_the_page_says_so_when_its_server_has_gone(browser, tmp_path):
    office = new_office(tmp_path, "firms")
    with serving("explore", office.path, ready="") as address:
        reviewer = Reviewer(browser, address, office, "first reviewer").open("2024-01")
        expect(reviewer.page.locator("#disconnected")).to_be_hidden()
    expect(reviewer.page.locator("#disconnected")).to_be_visible()
    assert not (tmp_path / office.survey.store).exists()  # looking wrote nothing
