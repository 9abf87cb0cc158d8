import json
import os
import sqlite3

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import dq_hb
from dq_hb.reading.reader import interpret
from dq_hb.reading.typed import cells_of_table
from dq_hb.survey import Layout, Survey, read_table
from tests.support import shared
from tests.surveys import Office, cli, responses

LONG = {"item": "variable", "value": "amount"}
MONTHS = ["2024-01", "2024-02", "2024-03"]


def read(folder, text, labels=(), **settings):
    path = folder / "long.csv"
    path.write_text(text)
    return read_table(path, key="id", labels=labels, layout=Layout(long=LONG, **settings))


def melted(table, item="variable", value="amount"):
    described = [name for name in ("id", "name", "month") if name in table]
    return table.melt(described, var_name=item, value_name=value)


def three_months(**errors):
    earlier = [responses(month).assign(month=month) for month in MONTHS[:-1]]
    return pd.concat([*earlier, responses(MONTHS[-1], **errors).assign(month=MONTHS[-1])])


def flagged(run):
    assert run.code == 0, run.err
    return [flag["id"] for flag in json.loads(run.out)]


def test_items_become_columns(tmp_path):
    sheet = read(
        tmp_path,
        "Sales, by item\n\nid;region;Variable;measured in;AMOUNT\n"
        "007;N;sales;t;1.234,5\n007;N;revenue;EUR;2.000\n 007 ;N;staff;people;x\n"
        "008;S;Sales;t;W\n008;S;staff;people;3\nSource: a survey\n",
        codes={"W": None, "x": "not applicable"},
    )
    assert sheet.table.to_dict(as_series=False) == {
        "id": ["007", "008"],
        "region": ["N", "S"],
        "revenue": [2000, None],
        "sales": [1234.5, None],
        "staff": [None, 3],
        "staff not applicable": [True, False],
    }
    assert sheet.rows.to_list() == [4, 7]
    assert sheet.notes == [
        "Row 9 was left out as a footnote.",
        "Column 'measured in' was left out, as it varies within a unit, as in rows 4 and 5.",
    ]


def test_text_spoils_only_its_item_and_is_named_by_its_row(tmp_path):
    text = "id,variable,amount\na,sales,1\nb,sales,2\na,revenue,3\nb,revenue,oops\n"
    sheet = read(tmp_path, text)
    assert sheet.table["sales"].to_list() == [1, 2]
    assert "'revenue' should hold numbers, but has 'oops' in row 5" in sheet.problems["revenue"]
    with pytest.raises(dq_hb.DataError, match="'oops' in row 5"):
        read(tmp_path, text, numbers="revenue")


def test_items_may_be_codes_labels_or_renamed(tmp_path):
    text = "id,name,variable,amount\na,,010,1\na,Ann,region,07\na,,Turnover,5\n"
    sheet = read(tmp_path, text, labels=["name", "region"], rename={"turnover": "revenue"})
    assert sheet.table.to_dicts() == [
        {"id": "a", "name": "Ann", "010": 1, "region": "07", "revenue": 5}
    ]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,A,x,1\nb,B,x,2\na,A,x,1", r"more than one row for id/variable a/x \(rows 2, 4\)"),
        ("a,A,x,1\na,B,x,2", r"a/x \(rows 2, 3\)"),
        ("a,A,x,1\na,B,y,2", "rows 2 and 3 are of one unit, but differ in 'name'"),
        ("a,A,x,1\nb,B,,2", "1 row with no variable: row 3"),
        ("a,A,x,1\n,B,x,2\n,B,y,2", "2 rows with no id: row 3, 4"),
        ("a,A,x,1\na,A,name,2", "both a column and an item named 'name', in row 3"),
    ],
)
def test_what_is_refused(tmp_path, rows, message):
    with pytest.raises(dq_hb.DataError, match=rf"long\.csv: .*{message}"):
        read(tmp_path, f"id,name,variable,amount\n{rows}\n", labels="name")


def test_settings_that_do_not_fit(tmp_path):
    with pytest.raises(dq_hb.DataError, match=r"no column 'amount'\. Did you mean 'amounts'"):
        read(tmp_path, "id,variable,amounts\na,x,1\n")
    path = tmp_path / "long.csv"
    layout = Layout(long=("variable", "amounts"))
    with pytest.raises(dq_hb.DataError, match="needs a key"):
        read_table(path, layout=layout)
    with pytest.raises(dq_hb.DataError, match="can be no key"):
        read_table(path, key=["id", "variable"], layout=layout)
    with pytest.raises(dq_hb.DefinitionError, match="different columns"):
        Layout(long=("amount", "amount"))


@given(
    st.dictionaries(
        st.tuples(st.integers(1, 4), st.sampled_from(MONTHS), st.sampled_from("xyz")),
        st.integers(-99, 99),
        min_size=1,
    )
)
def test_a_typed_table_agrees_with_pandas(cells):
    rows = [(*cell, amount) for cell, amount in cells.items()]
    table = pl.DataFrame(rows, ["id", "month", "variable", "amount"], orient="row")
    layout = Layout(long=LONG)
    sheet = interpret(cells_of_table(table, "it", layout, []), ["id", "month"], [], layout)
    expected = table.to_pandas().pivot(index=["id", "month"], columns="variable", values="amount")
    assert sheet.table.columns == ["id", "month", *expected.columns]
    values = sheet.table.sort("id", "month").drop("id", "month").to_numpy()
    np.testing.assert_array_equal(values, expected.to_numpy(float))


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "sqlite"])
def test_a_survey_gets_the_finals_that_the_wide_table_gives(tmp_path, kind):
    wide = three_months(U07=1000)
    finals = []
    for name, table, settings in (("wide", wide, {}), ("long", melted(wide), {"long": LONG})):
        path = tmp_path / f"{name}.{kind}"
        source = {"path": str(path)}
        if kind == "sqlite":
            connection = sqlite3.connect(path)
            table.to_sql("sales", connection, index=False)
            connection.close()
            source = {"url": f"sqlite:///{path}", "table": "sales"}
        else:
            getattr(table, "to_excel" if kind == "xlsx" else f"to_{kind}")(path, index=False)
        source |= {"period": "month"} | settings
        office = Office(tmp_path / name, source=source, finalise="unattended")
        assert flagged(office.cli("run", "--format", "json")) == ["U07"]
        finals.append(office.published(MONTHS[-1]))
    assert_frame_equal(*finals, check_column_order=False)


def test_a_later_file_replaces_only_the_items_that_it_brings(tmp_path):
    source = {"path": "in/{period}*.csv", "long": LONG, "numbers": ["revenue", "sales"]}
    office = Office(tmp_path, source=source | {"codes": {"x": "not applicable"}})
    first = responses("2024-01")
    office.deliver("2024-01", melted(first))
    os.utime(tmp_path / "in/2024-01.csv", (0, 0))
    late = "id,name,variable,amount\nU01,Firm U01,revenue,5\nU02,Firm U02,revenue,x\n"
    (tmp_path / "in/2024-01 late.csv").write_text(late)
    final = office.published("2024-01")
    assert final["revenue"][:3].to_list() == [first.revenue[0], 5, None]
    assert final["revenue not applicable"].arg_true().to_list() == [2]
    assert final["sales"].to_list() == first.sales.to_list()


def test_check_and_impute(tmp_path):
    prior, current = tmp_path / "prior.csv", tmp_path / "current.csv"
    melted(responses("a")).to_csv(prior, index=False)
    melted(responses("b", U07=1000)).drop(index=3).to_csv(current, index=False)
    files = (current, "--prior", prior, "--key", "id", "--long", "variable", "amount")
    run = cli("check", *files, "--column", "revenue", "-c", 30, "--format", "json")
    assert flagged(run) == ["U07"]

    run = cli("check", *files, "--column", "revenu")
    assert run.code == 2
    assert "No row has the variable 'revenu', so it is blank. Did you mean 'revenue'?" in run.err

    run = cli("impute", *files, "--column", "revenue", "--out", tmp_path / "filled.csv")
    assert run.code == 0, run.err
    filled = pd.read_csv(tmp_path / "filled.csv", index_col="id")
    assert filled.revenue["U03"] == pytest.approx(responses("a").revenue[3], rel=0.1)


@pytest.mark.parametrize(
    ("item", "value", "options"),
    [
        ("variable", "amount", ()),
        ("Indicator", "OBS_VALUE", ()),
        ("what", "value", ()),
        ("Kennzahl", "Wert", ("--long", "kennzahl", "Wert")),
    ],
)
def test_init_recognises_a_long_table(tmp_path, item, value, options):
    table = melted(three_months(U07=1000), item, value)
    table["region"] = table.id.str[-1].map(lambda digit: "NS"[int(digit) % 2])
    table["unit"] = table[item].map({"revenue": "EUR", "sales": "t"})
    table.to_csv(tmp_path / "firms.csv", index=False)
    said = cli("init", tmp_path / "firms.csv", "--dir", tmp_path, *options).err
    assert "Its 2 items become columns: revenue, sales." in said
    assert "Column 'unit' was left out" in said
    survey = Survey.load(tmp_path / "survey.yaml")
    assert (survey.key, survey.label, survey.source.long.value) == (("id",), "name", value)
    assert flagged(cli("run", tmp_path / "survey.yaml", "--format", "json")) == ["U07"]


def test_an_item_that_a_periods_file_lacks_is_blank(tmp_path):
    for month in MONTHS:
        table = melted(responses(month))
        table = table[table.variable == "revenue"] if month == MONTHS[-1] else table
        table.to_csv(tmp_path / f"{month}.csv", index=False)
    cli("init", *tmp_path.glob("*.csv"), "--dir", tmp_path)
    run = cli("run", tmp_path / "survey.yaml")
    assert "100% of the sales of February 2024 is now blank" in run.err


@pytest.mark.parametrize("amount", ["Revenue", "value"])
def test_init_does_not_take_a_composite_key_for_items(tmp_path, amount):
    path = sorted(shared("data/eia861m").iterdir())[-1]
    key = ["Utility Number", "State"]
    with pd.ExcelFile(path) as book:
        layout = Layout(sheet=book.sheet_names[0])
    table = read_table(path, key=key, layout=layout).table
    revenue = next(name for name in table.columns if table[name].n_unique() > 2000)
    table.select("Year", "Month", *key, pl.col(revenue).alias(amount)).write_csv(tmp_path / "a.csv")
    run = cli("init", tmp_path / "a.csv", "--dir", tmp_path)
    assert run.code == 0, run.err
    survey = Survey.load(tmp_path / "survey.yaml")
    assert (list(survey.key), survey.source.long) == (key, None)
