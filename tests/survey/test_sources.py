"""Every way of laying out periods gives the flags that a file per period does."""

import datetime
from unittest.mock import patch

import pandas as pd
import pytest

import dq_hb
from dq_hb.reading.database import make_engine
from dq_hb.survey import Survey, source
from tests.support import shared
from tests.surveys import Office, responses

TABLES = {"2024-01": responses("2024-01"), "2024-02": responses("2024-02", U07=1000, U09=0)[:-1]}
LONG = pd.concat(table.assign(period=period) for period, table in TABLES.items())
DATES = pd.to_datetime(LONG.period)


def assert_flags(folder, **settings):
    office = Office(folder, source=settings, finals="source", nonresponse=False)
    result = office.review("2024-02").result["hb"]
    expected = dq_hb.HB("revenue", c=30).run(*reversed(TABLES.values()), key="id")
    pd.testing.assert_frame_equal(result.units, expected.units)
    assert len(result.flags) == 2
    assert list(result.exits.id) == ["U59"]


@pytest.mark.parametrize("name", ["Jan 2024 v1.csv", "202401 v1.csv", "2024_01 v22.csv"])
def test_a_file_per_period(tmp_path, name):
    TABLES["2024-01"].rename(columns=str.upper).to_csv(tmp_path / name, index=False)
    TABLES["2024-02"].to_csv(tmp_path / "2024-02 v1.csv", index=False)
    (tmp_path / "notes v1.csv").touch()
    assert_flags(tmp_path, path="{period} v*.csv")


@pytest.mark.parametrize(
    "columns",
    [
        {"when": LONG.period},
        {"when": DATES},
        {"when": DATES.dt.strftime("%b %Y")},
        {"when": DATES.dt.strftime("%Y%m").astype(int)},
        {"when": DATES.dt.strftime("28/%m/%Y")},
        {"year": DATES.dt.year, "month": DATES.dt.month},
        {"year": DATES.dt.year, "month": DATES.dt.month_name()},
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet"])
def test_periods_in_one_file(tmp_path, columns, suffix):
    table = LONG.assign(**{name: column.to_numpy() for name, column in columns.items()})
    write = {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[suffix]
    write(tmp_path / f"all.{suffix}", index=False)
    assert_flags(tmp_path, path=f"*.{suffix}", period=list(columns))


def test_a_column_per_period(tmp_path):
    wide = LONG.pivot(index=["id", "name"], columns="period", values="revenue")
    wide.add_prefix("Revenue in ").to_csv(tmp_path / "wide.csv")
    assert_flags(tmp_path, path="wide.csv", wide={"revenue": "revenue in {period}"})


@pytest.mark.parametrize(
    "selection",
    [{"table": "odd name"}, {"query": """SELECT * FROM "odd name" WHERE id LIKE 'U%'"""}],
)
def test_a_database(tmp_path, database, selection):
    url = database or f"sqlite:///{tmp_path}/data.db"
    LONG.to_sql("odd name", make_engine(url), index=False)
    assert_flags(tmp_path, url=url, period="period", **selection)


def test_the_order_of_a_databases_rows_is_no_change(tmp_path):
    url = f"sqlite:///{tmp_path}/data.db"
    LONG.to_sql("t", make_engine(url), index=False)
    shuffled = {"url": url, "query": "SELECT * FROM t ORDER BY random()", "period": "period"}
    office = Office(tmp_path, source=shuffled)
    assert office.archive.inputs("2024-02") == office.archive.inputs("2024-02")


def test_the_ipeds_provisional_and_revised_files(tmp_path):
    folder = shared("data/ipeds_efia")
    files = {"source": {"path": f"{folder}/efia{{period}}.csv"}}
    files["finals"] = {"path": f"{folder}/efia{{period}}_rv.csv"}
    annual = {"frequency": "annual", "start": 2018, "key": "UNITID", "label": None}
    office = Office(tmp_path, [dq_hb.HB("FTEUG", c=20)], nonresponse=False, **annual, **files)
    assert office.cli("run", "--all-periods").code == 0
    assert office.states() == dict.fromkeys(["2018", "2019", "2020"], "final")
    for year in (2018, 2019, 2020):
        current = pd.read_csv(folder / f"efia{year}.csv")
        finals = {
            year - earlier: pd.read_csv(folder / f"efia{earlier}_rv.csv")
            for earlier in range(2017, year)
        }
        expected = dq_hb.HB("FTEUG", c=20).run(current, finals, key="UNITID").units
        units = office.review(str(year)).result["FTEUG_hb"].units
        pd.testing.assert_frame_equal(units.astype({"UNITID": int}), expected)


def test_year_and_quarter_columns(tmp_path):
    LONG.assign(year=2024, q=DATES.dt.month.to_numpy()).to_csv(tmp_path / "all.csv", index=False)
    settings = {"path": "all.csv", "period": ["year", "q"]}
    office = Office(tmp_path, source=settings, frequency="quarterly")
    assert office.archive.periods == ["2024Q1", "2024Q2"]


def test_paths_and_dates_serve_where_text_is_held(tmp_path):
    survey = Survey(
        name="shops",
        frequency="monthly",
        start=datetime.date(2024, 1, 1),
        key="id",
        source=source.Source(path=tmp_path / "{period}.csv"),
        suites=tmp_path / "suite.yaml",
    )
    assert survey.first == "2024-01"
    assert survey.source.path == str(tmp_path / "{period}.csv")
    assert survey.suites == (str(tmp_path / "suite.yaml"),)


def test_a_backfill_parses_a_file_once(tmp_path):
    LONG.to_excel(tmp_path / "2024.xlsx", index=False)
    office = Office(tmp_path, source={"path": "*.xlsx", "period": "period"}, finals="source")
    (tmp_path / "~$2024.xlsx").write_text("Excel's lock file")
    with patch.object(source, "read_table", wraps=source.read_table) as read:
        assert [office.cli("run", period).code for period in TABLES] == [0, 0]
        assert read.call_count == 1
        before = office.archive.inputs("2024-01")
        LONG.iloc[:-1].to_excel(tmp_path / "2024.xlsx", index=False)
        assert office.archive.inputs("2024-01") == before
        assert read.call_count == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"period": {"2024-02": "01/02/2024"}}, "may be in 2024-01 or 2024-02. Set day_first"),
        ({"period": {"2024-02": "Fbe 2024"}}, "all.csv: row 62, period: 'Fbe 2024' is no monthly"),
        (
            {"revenue": {0: "W"}},
            "all.csv: column 'revenue' should hold numbers, but has 'W' in row 71",
        ),
        ({"period": {"2024-02": "2024-03"}}, "no responses for 2024-02 in"),
    ],
)
def test_faults_name_their_place(tmp_path, change, message):
    LONG.replace(change).to_csv(tmp_path / "all.csv", index=False)
    office = Office(tmp_path, source={"path": "all.csv", "period": "period"}, finals="source")
    run = office.cli("run", "2024-02")
    assert run.code == 2
    assert message in run.err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"frequncy": "monthly"}, "unknown field 'frequncy'. Did you mean 'frequency'?"),
        ({"source": {"path": "x.csv"}}, "source: say in one way how periods are told apart"),
        ({"source": {"path": "{period}", "shet": "a"}}, "Did you mean 'sheet'?"),
        ({"exclude": {"country": False}}, "Put quotes around it"),
        ({"start": "soon"}, "start: 'soon' is no monthly period"),
        ({"finals": {"pth": "x"}}, "finals: unknown field 'pth'"),
        ({"source": {"path": "${NOT_SET}/{period}.csv"}}, "variable NOT_SET is not set"),
        ({"suites": "other.yaml"}, "other.yaml: cannot be read"),
    ],
)
def test_a_mistake_in_the_definition(tmp_path, settings, message):
    run = Office(tmp_path, **settings).cli("run")
    assert run.code == 2
    assert message in run.err
