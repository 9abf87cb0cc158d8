import json
import re
import urllib.error
import urllib.request

import openpyxl
import pandas as pd
import pytest

import dq_hb
from dq_hb.report import period, spreadsheets
from dq_hb.report.flags import callbacks
from dq_hb.report.period import Report
from dq_hb.report.server import serve_reports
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
    for sheet in openpyxl.load_workbook(files["flags.xlsx"]).worksheets[:2]:
        cells = [cell for row in sheet.rows for cell in row if cell.value in NAMES]
        assert [(cell.data_type, cell.hyperlink) for cell in cells] == [("s", None)] * 5

    with browser_page() as page:
        page.goto(files["report.html"].as_uri())
        assert page.title() == "firms, February 2024: flags"
        text = page.inner_text("body")
        assert all(name in text for name in NAMES)
        assert text.index("Summary") < text.index("times January 2024") < text.rindex("Plots")
        drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 300)")
        assert drawn == [True, True]
        assert not page.outside
    inputs = office.review(FEB).inputs
    for version in (inputs.responses, inputs.suite, inputs.baselines["2024-01"]):
        assert version in text


def test_the_page_is_capped_and_says_so_and_the_files_are_not(tmp_path, monkeypatch):
    monkeypatch.setattr(period, "MOST_CALLBACKS", 100)
    monkeypatch.setattr(period, "MOST_WORKBOOK_FLAGS", 400)
    monkeypatch.setattr(spreadsheets, "_SHEET_ROWS", 300)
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


def test_exits_come_with_their_share(office):
    january = responses("2024-01")
    office.deliver(FEB, responses(FEB).drop(index=[3, 4]))
    report = Report(office.review(FEB))
    share = january.revenue[3:5].sum() / january.revenue.sum()
    assert report.exits["share"].sum() == pytest.approx(share)
    assert (
        f"2 units have gone since the nearest baseline, with {share:.2%}"
        in report.write()["report.html"].read_text()
    )


def test_a_period_in_which_nothing_could_run_still_has_a_report(tmp_path):
    office = Office(tmp_path, [HARD, SOFT])
    office.deliver(FEB, responses(FEB).drop(columns="revenue"))
    run = office.cli("run", FEB, "--format", "json")
    assert (run.code, json.loads(run.out)) == (2, [])
    assert "Blocked:" in Report(office.review(FEB)).write()["report.html"].read_text()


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
