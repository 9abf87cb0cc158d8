import html
import io
import json
import re
import shutil
import urllib.error
import urllib.request
from urllib.parse import parse_qsl

import openpyxl
import pandas as pd
import pytest

import dq_hb
from dq_hb.report import period, spreadsheets
from dq_hb.report.flags import callbacks
from dq_hb.report.period import Report
from dq_hb.report.server import serve_reports
from dq_hb.stats import blocks
from tests.surveys import HARD, SOFT, Office, browser_page, fill, free_port, responses

FEB = "2024-02"
NAMES = [
    "=1+1",
    "<script>document.title = 'run'</script>",
    "{=1+1}",
    "@SUM(A1)",
    "http://a.example",
]


def test_callbacks_have_a_line_per_unit_by_effect_on_the_weighted_total(tmp_path):
    price = dq_hb.Ratio("revenue", against="sales", max=0.3)
    office = Office(tmp_path, [SOFT, price], finals="source", weight="w")
    office.deliver("2024-01")
    table = responses(FEB, U01=10, U02=10, U03=10).assign(w=1)
    table.loc[2, "w"] = 1000
    office.deliver(FEB, table)
    units = callbacks(Report(office.review(FEB)).flags, 10)
    assert list(units["unit"]) == ["U02", *table.loc[[1, 3]].sort_values("revenue").id[::-1]]
    assert set(units["edit"].list.len()) == {2}
    true_total = (responses(FEB).revenue * table.w).sum()
    assert units["effect_on_total"][0] == pytest.approx(
        900 * table.revenue[2] / true_total, rel=0.1
    )


def test_text_stays_text_in_every_format(office):
    table = responses(FEB, **{f"U0{n}": 1000 for n in range(5)})
    table.loc[:4, "name"] = NAMES
    office.deliver(FEB, table)
    files = Report(office.review(FEB)).write()
    assert set(pd.read_parquet(files["flags.parquet"]).name) == set(NAMES)
    assert set(pd.read_csv(files["flags.csv"]).name) == {re.sub("^(?=[=@])", "'", n) for n in NAMES}
    book = openpyxl.load_workbook(files["flags.xlsx"])
    for sheet in (book["Review"], book["Flags"]):
        cells = [cell for row in sheet.rows for cell in row if cell.value in NAMES]
        assert [(cell.data_type, cell.hyperlink) for cell in cells] == [("s", None)] * 5

    with browser_page() as page:
        page.goto(files["report.html"].as_uri())
        assert page.title() == "firms, February 2024: flags"
        text = page.inner_text("body")
        assert all(name in text for name in NAMES)
        assert text.index("Summary") < text.index("times January 2024") < text.rindex("Plots")
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 300)")
        assert drawn == [True] * 3
        assert not page.outside
    inputs = office.review(FEB).inputs
    for version in (inputs.responses, inputs.suite, inputs.baselines["2024-01"]):
        assert version in text


def test_the_page_is_capped_and_says_so_and_the_files_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(period, "MOST_CALLBACKS", 100)
    monkeypatch.setattr(period, "MOST_WORKBOOK_FLAGS", 400)
    monkeypatch.setattr(spreadsheets, "SHEET_ROWS", 300)
    office = Office(tmp_path, [dq_hb.Range("revenue", max=0)])
    office.deliver(FEB, responses(FEB, units=432))
    assert "--excel" in office.cli("run").err
    files = Report(office.review(FEB)).write(workbook=True)
    assert "the first 100 of 432" in files["report.html"].read_text()
    sheets = pd.read_excel(
        files["flags.xlsx"], sheet_name=["Flags", "Flags 2"], engine="openpyxl"
    ).values()
    tables = [
        pd.concat(sheets),
        pd.read_csv(files["flags.csv"]),
        pd.read_parquet(files["flags.parquet"]),
    ]
    assert [list(table.id) for table in tables] == [list(tables[2].id)] * 3
    assert len(tables[0]) == 432


def test_flags_that_no_spreadsheet_could_open_are_written_once(tmp_path, monkeypatch):
    monkeypatch.setattr(period, "MOST_WORKBOOK_FLAGS", 10)
    monkeypatch.setattr(period, "MOST_CSV_FLAGS", 20)
    office = Office(tmp_path, [dq_hb.Range("revenue", max=0)])
    office.deliver(FEB, responses(FEB, units=21))
    printed = pd.read_csv(io.StringIO(office.cli("run", "--format", "csv").out))
    files = Report(office.review(FEB)).write()
    assert {path.name for path in files["report.html"].parent.glob("flags.*")} == {"flags.parquet"}
    assert "flags.csv" not in files["report.html"].read_text()
    assert list(printed.explanation) == list(pd.read_parquet(files["flags.parquet"]).explanation)
    assert len(printed) == 21


def test_a_report_is_the_same_when_it_is_made_in_threads(office, monkeypatch):
    office.deliver(FEB, responses(FEB, U07=1000, U09=5, U11=5))
    office.cli("confirm", FEB, "U09", "--note", "It has grown")

    def written():
        files = Report(office.review(FEB)).write()
        tables = [pd.read_csv(files[name]) for name in ("flags.csv", "totals.csv")]
        shutil.rmtree(files["report.html"].parent)
        return tables

    plain = written()
    assert "It has grown" in list(plain[0].note)
    for name, value in {"THREADS": 3, "_SHORT": 2, "_BLOCK": 40}.items():
        monkeypatch.setattr(blocks, name, value)
    for table, expected in zip(written(), plain, strict=True):
        pd.testing.assert_frame_equal(table, expected, rtol=1e-12)


def test_the_review_sheet_comes_back(office):
    office.deliver(FEB, responses(FEB, U07=1000, U09=5, U11=5).eval("revenue = revenue / 3 * 3.1"))
    sheet = Report(office.review(FEB)).write()["flags.xlsx"]
    fill(sheet, {"U07": {"new value": 1234.5, "note": "dollars"}, "U09": {"decision": "Confirm"}})
    run = office.cli("review", sheet)
    assert run.code == 2
    assert re.search(r"flags.xlsx, row \d: needs a note", run.err)

    fill(sheet, {"U09": {"note": "new plant", "reviewer": "analyst 2"}})
    Report(office.review(FEB)).write()  # a rerun leaves the sheet alone
    assert "recorded 2 decisions, 1 flagged value undecided" in office.cli("review", sheet).err
    assert office.review(FEB).corrected["revenue"][7] == 1234.5

    office.decide(FEB, "correct", "U07", new=99)
    assert "recorded 0 decisions" in office.cli("review", sheet).err
    assert office.review(FEB).corrected["revenue"][7] == 99

    office.deliver(FEB, U07=2000)
    assert "that was reviewed" in office.cli("review", sheet).err


def test_exits_have_a_line_each_with_their_name_and_largest_share(tmp_path):
    office = Office(tmp_path, [SOFT, dq_hb.HB("sales")], finals="source")
    january = responses("2024-01")
    january.loc[4, "sales"] *= 30
    office.deliver("2024-01", january)
    office.deliver(FEB, responses(FEB).drop(index=[3, 4]))
    report = Report(office.review(FEB))
    shares = january[["revenue", "sales"]] / january[["revenue", "sales"]].sum()
    assert report.exits.rows() == [
        ("U04", "Firm U04", "sales", january.sales[4], pytest.approx(shares.sales[4])),
        ("U03", "Firm U03", "revenue", january.revenue[3], pytest.approx(shares.revenue[3])),
    ]
    page = report.write()["report.html"].read_text()
    gone = shares[3:5].sum()
    sentence = f"2 units of January 2024 have gone, with {gone.sales:.0%} of its total sales"
    assert f"{sentence} and {gone.revenue:.2%} of revenue." in page


def test_exits_are_not_said_to_be_none_when_nothing_was_compared(office):
    page = Report(office.review("2024-01")).write()["report.html"].read_text()
    assert "Not known: no earlier period" in page


def test_the_totals_are_split_by_cause_and_written_by_domain(tmp_path):
    office = Office(tmp_path, finals="source", domains=["half"])
    january, february = (
        table.assign(half=["north", "south"] * 30)
        for table in (responses("2024-01"), responses(FEB, U07=3))
    )
    february = february.drop(index=3)
    office.deliver("2024-01", january)
    office.deliver(FEB, february)
    files = Report(office.review(FEB)).write()

    totals = pd.read_csv(files["totals.csv"]).fillna({"by": "", "domain": ""})
    expected = {
        ("half", half): total for half, total in february.groupby("half").revenue.sum().items()
    }
    expected["", ""] = february.revenue.sum()
    assert totals.set_index(["by", "domain"]).total.to_dict() == pytest.approx(expected)
    text = " ".join(re.sub("<[^>]*>", " ", files["report.html"].read_text()).split())
    change = february.revenue.sum() / january.revenue.sum() - 1
    assert f"revenue {february.revenue.sum():,.0f} {change:+.1%}" in text
    assert f"U07 Firm U07 {february.revenue[7] - january.revenue[7]:+,.0f}" in text
    assert f"{-january.revenue[3]:,.0f}" in text.partition("continuing units")[2]


def test_the_page_links_to_the_desk(tmp_path):
    office = Office(tmp_path, finals="source", explorer_url="https://desk.example/edit")
    office.deliver("2024-01", responses("2024-01").replace({"U07": "a&b #7"}))
    office.deliver(FEB, responses(FEB, U07=1000).replace({"U07": "a&b #7"}))
    page = Report(office.review(FEB)).write()["report.html"].read_text()
    links = map(html.unescape, re.findall(r'href="https://desk.example/edit/\?([^"]*)', page))
    views = [dict(parse_qsl(link)) for link in links]
    period = {"survey": "firms", "period": FEB}
    totals = {"page": "totals", "column": "revenue"}
    for view in ({}, {"edit": "hb"}, {"edit": "positive"}, {"unit": "a&b #7"}, totals):
        assert period | view in views


def test_a_period_in_which_nothing_could_run_still_has_a_report(tmp_path):
    office = Office(tmp_path, [HARD, SOFT])
    office.deliver(FEB, responses(FEB).drop(columns="revenue"))
    run = office.cli("run", FEB, "--format", "json")
    assert (run.code, json.loads(run.out)) == (2, [])
    assert (
        "Blocked: it cannot be published"
        in Report(office.review(FEB)).write()["report.html"].read_text()
    )


def test_the_server_gives_reports_and_nothing_else(office):
    report = Report(office.review("2024-01"))
    port = free_port()
    report.write()

    def status(path, **headers):
        request = urllib.request.Request(f"http://127.0.0.1:{port}/{path}", headers=headers)
        try:
            with urllib.request.urlopen(request) as response:
                return response.status
        except urllib.error.HTTPError as error:
            error.close()
            return error.code

    with serve_reports([office.survey], port):
        assert status(f"{report.name}/report.html") == 200
        assert status(f"{report.name}/report.html", Host="other.example") == 403
        assert status("firms/../../store.sqlite") == status("firms") == 404
