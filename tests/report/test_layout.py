"""The page can be read on a phone and on paper, whatever the names."""

import pytest

import dq_hb
from dq_hb.report.period import Report
from tests.surveys import Office, browser_page, responses

FEB = "2024-02"
LONG = "Umsatzerloese_aus_Lieferungen_und_Leistungen_an_verbundene_Unternehmen_im_Ausland"
# The width of an A4 page within its margins, in CSS pixels.
PAPER = 688
STICKING_OUT = """[...document.body.querySelectorAll("*")].filter(element => {
    const box = element.getBoundingClientRect();
    const spills = element.tagName == "TD" && element.scrollWidth > element.clientWidth + 1;
    return box.width && (box.right > innerWidth + 1 || spills);
}).map(element => element.outerHTML.slice(0, 80))"""


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    def table(period, **errors):
        table = responses(period, units=90, **errors).rename(columns={"revenue": LONG})
        return table.assign(id=table.id + "_" + "9" * 40, name=table.name + "W" * 120, sales=1e13)

    checks = [dq_hb.HB(LONG, c=30), *dq_hb.Range.each([LONG, "sales"], max=2000)]
    office = Office(tmp_path_factory.mktemp("long"), checks, finals="source", name=LONG[:60])
    office.deliver("2024-01", table("2024-01"))
    office.deliver(FEB, table(FEB, U07=1000, U08=0).drop(index=3))
    office.decide(FEB, "confirm", "U07_" + "9" * 40, note="https://" + "n" * 200, column=LONG)
    with browser_page() as page:
        page.goto(Report(office.review(FEB)).write()["report.html"].as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")
        yield page


@pytest.mark.parametrize(
    ("media", "width"), [("screen", 390), ("screen", 861), ("screen", 1366), ("print", PAPER)]
)
def test_nothing_is_cut_off(page, media, width):
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate(STICKING_OUT) == []
    assert page.evaluate("Math.min(...[...document.images].map(image => image.width))") > 320


def test_a_phone_shows_each_figure_with_its_heading(page):
    page.emulate_media(media="screen")
    page.set_viewport_size({"width": 390, "height": 800})
    headings = page.evaluate("""[...document.querySelectorAll("td.n")]
        .filter(cell => cell.offsetWidth).map(cell => getComputedStyle(cell, "::before").content)""")
    assert '"Flagged "' in headings
    assert "none" not in headings


def test_on_paper_headings_repeat_and_rows_stay_whole(page):
    page.emulate_media(media="print")
    styles = page.evaluate("""[...document.querySelectorAll("tr:not(:has(details))")].map(row => [
        row.querySelector("th") ? getComputedStyle(row.parentNode).display : null,
        getComputedStyle(row).breakInside])""")
    assert {tuple(style) for style in styles} == {("table-header-group", "avoid"), (None, "avoid")}
