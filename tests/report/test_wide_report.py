"""A survey of many columns stays readable."""

import html
import re

import numpy as np
import openpyxl
import pandas as pd
import pytest

from dq_hb import HB, Check, Range
from dq_hb.report.period import Report
from tests.engine.test_wide import wide
from tests.surveys import Office, browser_page


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    current, prior = wide(60, units=80)
    prior = prior.rename(columns={"sales_7": "<b>7"})
    current = current.rename(columns={"sales_7": "<b>7"})
    current.loc[70:72, "<b>7"] *= 50
    current["sales_9"] = prior["sales_9"]
    names = list(prior.columns[:60])
    checks = [Check(Range.across(names, min=0), severity="critical"), *HB.each(names, c=20)]
    office = Office(tmp_path_factory.mktemp("wide"), checks, label=None, start="2024-02")
    office.deliver("2024-01", prior)
    office.deliver("2024-02", current[:-1])
    return office


def test_the_command_line_has_a_line_per_group_and_its_worst_columns(office):
    lines = office.cli("run").err.splitlines()
    first = next(number for number, line in enumerate(lines) if line.startswith("columns_hb"))
    assert lines[first].startswith("columns_hb: to review. 60 columns: 59 to review, 1 passed.")
    assert lines[first + 1].startswith("  b_7_hb: to review. 79 units: 75 accepted, 4 flagged")
    assert lines[first + 6] == "  Those are the worst 5 of 59 that did not pass."
    assert len(lines) < 20


def test_the_page_opens_to_the_failing_columns(office):
    report = Report(office.review("2024-02"))
    assert report.plots["columns_range"] == {}
    assert list(report.plots["columns_hb"]) == ["b_7_hb", "sales_0_hb", "sales_1_hb"]
    with browser_page() as page:
        page.goto(report.write()["report.html"].as_uri())
        rows = page.locator("td details tr:has(td)")
        assert not rows.first.is_visible()
        page.get_by_text("60 columns: 59 to review, 1 passed.", exact=True).click()
        assert rows.count() == 59
        assert rows.first.inner_text().split()[0] == "<b>7"
        assert "the 3 of 60 columns that lost the most" in page.inner_text("body")


def test_of_many_entries_those_with_the_most_flags_are_plotted(tmp_path, monkeypatch):
    checks = [Check(HB("revenue", c=c), name=f"at_{c}") for c in (500, 1, 50)]
    office = Office(tmp_path, checks, start="2024-02")
    office.deliver("2024-01")
    office.deliver("2024-02", U07=1000, U08=5)
    monkeypatch.setattr("dq_hb.report.period.MOST_CHARTED", 1)
    report = Report(office.review("2024-02"))
    assert [name for name, plots in report.plots.items() if plots] == ["at_1"]
    page = report.write()["report.html"].read_text()
    assert "Only the 1 edits with the most undecided flags are plotted" in page
    assert page.count('<div class="plots">') == 1


def test_the_workbook_folds_columns_under_their_group(office):
    files = Report(office.review("2024-02")).write()
    sheet = openpyxl.load_workbook(files["flags.xlsx"])["Summary"]
    shown = [row[0].value for row in sheet.rows if not sheet.row_dimensions[row[0].row].hidden]
    assert shown == ["edit", "columns_range", "columns_hb", "delivery", "response"]
    assert [cell.value for cell in sheet[4][:3]] == ["b_7_hb", "<b>7", "to review"]


def test_the_page_has_the_totals_that_moved_most_and_the_file_has_all(office):
    files = Report(office.review("2024-02")).write()
    page = files["report.html"].read_text()
    assert "These are 20 of 60 columns" in page
    totals = pd.read_csv(files["totals.csv"]).set_index("column")
    assert len(totals) == 60
    section = page[page.index('id="totals"') :].partition("</table>")[0]
    shown = [html.unescape(name) for name in re.findall(r'column=[^"]*">([^<]*)', section)]
    concern = np.fmax(totals.change.abs(), totals.error_left)
    assert shown == list(concern.nlargest(20).index)
