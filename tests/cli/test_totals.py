"""`dq-hb totals` and `dq-hb export`."""

import datetime
import io
import json
from decimal import Decimal
from functools import partial

import openpyxl
import pandas as pd
import polars as pl
import pytest

from dq_hb.survey import finalise
from tests.surveys import HARD, SOFT, Office, responses

JAN, FEB = "2024-01", "2024-02"


def regional(period, **errors):
    return responses(period, **errors).assign(region=["north", "south", "east"] * 20)


@pytest.fixture
def office(tmp_path):
    office = Office(tmp_path)
    office.deliver(JAN, regional(JAN))
    finalise(office.archive, JAN)
    office.deliver(FEB, regional(FEB, U07=1000))
    return office


def test_totals_are_shown_with_what_is_unusual(office):
    run = office.cli("totals", "Feb 2024")
    heading, line = run.out.splitlines()
    assert run.code == 0
    assert heading.split()[:3] == ["column", "total", "previous"]
    assert f"{regional(JAN).revenue.sum():,.0f}" in line
    assert "Unusual: revenue in region south. The total is " in run.err


def test_csv_and_json_have_every_column(office):
    rows = pd.read_csv(
        io.StringIO(office.cli("totals", FEB, "--by", "region", "--format", "csv").out)
    )
    expected = regional(FEB, U07=1000).groupby("region").revenue.sum()
    assert rows.set_index("region").total.to_dict() == pytest.approx(expected.to_dict())
    (overall,) = json.loads(office.cli("totals", FEB, "--format", "json").out)
    assert list(overall) == [name for name in rows.columns if name != "region"]
    assert (overall["domain"], overall["last_year"]) == (None, None)


def test_a_total_leads_to_its_causes_and_units(office):
    chosen = ["totals", FEB, "--by", "region", "--domain", "south"]
    heading, _ = office.cli(*chosen).out.splitlines()
    assert "continuing" in heading
    units = json.loads(office.cli(*chosen, "--units", 2, "--format", "json").out)
    assert len(units) == 2
    assert (units[0]["unit"], units[0]["name"], units[0]["status"]) == (
        "U07",
        "Firm U07",
        "undecided",
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--by", "regoin"], "no column 'regoin'"),
        (["--column", "name"], "'name' is no figure"),
        (["--by", "region", "--domain", "west"], "no domain 'west'"),
        (["--domain", "south"], "Say by which columns"),
    ],
)
def test_wrong_names_are_refused(office, options, message):
    run = office.cli("totals", FEB, *options)
    assert (run.code, run.out) == (2, "")
    assert message in run.err


def test_the_totals_of_a_stopped_delivery_are_no_pass(office):
    office.deliver(FEB, regional(FEB)[:20])
    run = office.cli("totals", FEB)
    assert run.code == 1
    assert "the delivery is stopped" in run.err


def exported(office, name, period=FEB):
    run = office.cli("export", period, "--out", office.folder / name)
    assert run.code == 0, run.err
    return office.folder / name


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("f.csv", pd.read_csv),
        ("f.XLSX", partial(pd.read_excel, engine="openpyxl")),
        ("f.parquet", pd.read_parquet),
    ],
)
def test_an_export_is_the_final_with_each_status(office, name, read):
    office.redefine(finalise="unattended", imputation=["mean"], adjustments={"id": ["adj"]})
    table = regional(FEB, U01=50, U02=1000, U03=50, U04=float("inf")).replace(float("inf"), None)
    table.loc[60] = {"id": "adj", "revenue": -5.5}
    table.loc[61] = {"id": "U99", "name": "Firm U99", "region": "east"}
    office.deliver(FEB, table.assign(**{"revenue status": "theirs"}))
    office.decide(FEB, "confirm", "U01")
    office.decide(FEB, "correct", "U02", new=round(table.revenue[2] / 1000, 2))
    office.decide(FEB, "confirm", "U99", column="revenue", was="missing")
    final = office.published(FEB).to_pandas()

    rows = read(exported(office, name))
    assert rows.columns[:4].tolist() == ["id", "name", "revenue", "revenue status"]
    assert rows.revenue.tolist() == pytest.approx(final.revenue.tolist(), rel=1e-15, nan_ok=True)
    statuses = rows.set_index("id")["revenue status"]
    assert statuses[["U00", "U01", "U02", "U03", "U04", "U99"]].tolist() == [
        *("reported", "confirmed", "corrected", "undecided", "imputed", "missing")
    ]
    assert set(rows["source_revenue status"]) == {"theirs"}
    assert rows.set_index("id")["unit excluded"].dropna().to_dict() == {"adj": "adjustment"}


def test_only_a_current_final_is_exported(office):
    def refusal(period, name="final.csv"):
        run = office.cli("export", period, "--out", office.folder / name)
        assert run.code == 2
        assert not (office.folder / name).exists()
        return run.err

    assert "2024-02 has no final to export" in refusal(FEB)
    assert "no responses for 2024-03" in refusal("2024-03")
    assert "should end in one of .csv, .xlsx" in refusal(JAN, "final.txt")
    office.deliver(JAN, regional(JAN, U01=1.01))
    assert "Finalise it again" in refusal(JAN)


def test_a_supplied_final_has_its_confirmations(office):
    office.decide(FEB, "confirm", "U07")
    office.redefine(finals="source")
    rows = pd.read_csv(exported(office, "final.csv")).set_index("id")
    assert rows["revenue status"]["U07"] == "confirmed"


def test_text_stays_text_and_numbers_keep_their_digits(tmp_path):
    office = Office(tmp_path, [HARD, SOFT], source={"path": "in/{period}.parquet"})
    table = pl.DataFrame(
        {
            "id": ["007", "008"],
            "name": ["=1+1", "{=A1}"],
            "revenue": [Decimal("12345678901234567.89"), Decimal("0.10")],
            "account": [2**60 + 1, 5],
            "kind": pl.Series(["@a", "b"], dtype=pl.Categorical),
            "sent": [datetime.date(2024, 2, 3), None],
        }
    )
    table.write_parquet(tmp_path / "in" / f"{JAN}.parquet")
    final = office.published(JAN)
    assert pl.read_parquet(exported(office, "f.parquet", JAN)).drop("revenue status").equals(final)
    assert exported(office, "f.csv", JAN).read_text().splitlines()[1] == (
        "007,'=1+1,12345678901234567.89,reported,1152921504606846977,'@a,2024-02-03"
    )
    cells = list(openpyxl.load_workbook(exported(office, "f.xlsx", JAN)).active.rows)[1]
    assert [cell.value for cell in cells] == [
        *("007", "=1+1", "12345678901234567.89", "reported"),
        *("1152921504606846977", "@a", "2024-02-03"),
    ]
    assert {cell.data_type for cell in cells} == {"s"}
