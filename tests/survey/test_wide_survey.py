"""A pattern of columns in a survey, and on the command line."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from dq_hb import HB, Suite
from dq_hb.engine.document import write_document
from tests.engine.test_wide import wide
from tests.surveys import Office, cli

IMPUTATION = {"steps": ["trend"], "fill": "flagged"}


def month(number, columns="abc"):
    size = np.random.default_rng(0).lognormal(7, 0.5, 80)
    table = pd.DataFrame({"id": [f"U{unit}" for unit in range(80)], "name": "Firm", "w": 2})
    for name in columns:
        noise = np.random.default_rng([number, ord(name)]).uniform(0.97, 1.03, 80)
        table[f"sales_{name}"] = (size * noise * ord(name)).round(2)
    return table


@pytest.fixture
def office(tmp_path):
    office = Office(tmp_path, [HB.across("*", c=30)], weight="w", imputation=IMPUTATION)
    office.deliver("2024-01", month(1))
    office.published("2024-01")
    return office


def test_each_column_is_decided_and_imputed_by_itself(office):
    table = month(2)
    table.loc[3, ["sales_a", "sales_b"]] *= 100
    table.loc[4, "sales_c"] = None
    office.deliver("2024-02", table)
    review = office.review("2024-02")
    assert list(review.result.by_group) == list(office.archive.checks.groups)
    assert review.archive.figures == ["sales_a", "sales_b", "sales_c"]
    office.decide("2024-02", "correct", "U3", column="sales_a", new=month(2).sales_a[3])
    assert office.review("2024-02").open_cells["sales_b"].tolist() == [3]
    office.redefine(finalise="unattended")
    office.published("2024-02")
    final = office.final("2024-02")
    assert final.sales_a["U3"] == month(2).sales_a[3]
    assert final.sales_b["U3"] == pytest.approx(month(2).sales_b[3], rel=0.1)
    assert final.sales_c["U4"] == pytest.approx(month(2).sales_c[4], rel=0.1)
    assert "sales_c" in office.cli("history", "U3").out


def test_a_column_appears_and_another_vanishes(office):
    table = month(2, "abcd")
    office.deliver("2024-02", table[:-1])
    office.redefine(finalise="unattended")
    run = office.cli("run")
    assert run.code == 0, run.err
    assert "sales_d_hb: unchecked" in run.err
    assert office.states() == {"2024-01": "final", "2024-02": "final"}

    table = month(3, "acd")
    table.loc[5, "sales_d"] *= 100
    office.deliver("2024-03", table)
    run = office.cli("run")
    assert run.code == 1, run.err
    assert "The column sales_b had numbers in February 2024, and is gone." in run.err
    assert "sales_d_hb: to review" in run.err
    assert office.cli("accept", "2024-03", "--note", "No longer asked").code == 0
    office.deliver("2024-04", month(4, "acd"))
    assert office.cli("run").code == 0
    assert set(office.states().values()) == {"final"}


def test_text_in_a_matched_column_blocks(office):
    table = month(2).astype({"sales_b": object})
    table.loc[3, "sales_b"] = "see note"
    office.deliver("2024-02", table)
    run = office.cli("run")
    assert run.code == 2
    assert "'see note' in row 5" in run.err


def test_a_pattern_that_matches_nothing_blocks(tmp_path):
    office = Office(tmp_path, [HB.across("cost_*")])
    office.deliver("2024-01", month(1))
    run = office.cli("run")
    assert run.code == 2
    assert "has no column of numbers that matches 'cost_*'" in run.err


def test_tuning_one_column_keeps_the_pattern_for_the_others(tmp_path):
    office = Office(tmp_path, [HB.across("sales_*", c=3000)], finalise="unattended")
    for number in range(1, 5):
        office.deliver(f"2024-0{number}", month(number))
    assert office.cli("run", "--all-periods").code == 0
    run = office.cli("tune", "--budget", "4", "--column", "sales_a", "--seeds", "2")
    assert run.code == 0, run.err
    across, *tuned = Suite.load(tmp_path / "tuned.yaml").edits
    assert across == HB.across("sales_*", c=3000).excepting("sales_a")
    assert {edit.subject for edit in tuned} == {"sales_a"}
    assert "sales_c_hb" in office.cli("evaluate", "--seeds", "1").out


def test_a_database_gives_the_columns_that_match_but_for_the_period(tmp_path):
    rows = pd.concat(month(number).assign(sales_year=2024, month=number) for number in (1, 2))
    with closing(sqlite3.connect(tmp_path / "t.db")) as connection:
        rows.to_sql("t", connection, index=False)
    source = {"url": "sqlite:///t.db", "table": "t", "period": ["sales_year", "month"]}
    office = Office(tmp_path, [HB.across("sales_*", c=30)], source=source | {"columns": []})
    assert "w" not in office.published("2024-01").columns
    review = office.review("2024-02")
    assert list(review.result.by_group["sales_hb"]) == ["sales_a_hb", "sales_b_hb", "sales_c_hb"]
    assert review.result.passed


def test_check_and_impute_on_files(tmp_path):
    current, prior = wide()
    current.to_csv(tmp_path / "now.csv", index=False)
    prior.to_csv(tmp_path / "prior.csv", index=False)
    Suite([HB.across("*", c=20)]).save(tmp_path / "suite.yaml")
    options = ["--key", "id", "--prior", tmp_path / "prior.csv", "--suite", tmp_path / "suite.yaml"]
    run = cli("check", tmp_path / "now.csv", *options)
    assert "columns_hb: to review. 3 columns: 3 to review." in run.err
    current.loc[9, "sales_2"] = None
    current.to_csv(tmp_path / "now.csv", index=False)
    assert (
        "Imputed 1 value"
        in cli("impute", tmp_path / "now.csv", *options, "--out", tmp_path / "o.csv").err
    )


def test_one_of_gxs_expectations_takes_a_pattern(tmp_path):
    entry = {"type": "expect_column_values_to_not_be_null", "kwargs": {"columns": "sales_*"}}
    write_document(tmp_path / "suite.yaml", {"expectations": [entry]})
    Suite.load(tmp_path / "suite.yaml").save(tmp_path / "suite.yaml")
    table = month(1)
    table.loc[2, "sales_b"] = None
    result = Suite.load(tmp_path / "suite.yaml").run(table, key="id")
    assert result.flags[["edit", "id"]].values.tolist() == [["sales_b_to_not_be_null", "U2"]]
