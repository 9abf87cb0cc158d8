import json

import pandas as pd
import pytest

import dq_hb
from benchmarks.balances import broken_balances
from dq_hb.survey import Archive, Survey
from tests.support import shared
from tests.surveys import cli, responses


def start(folder, files):
    """Run init and then the latest period, and give the definition, the flags and what init said."""
    guessed = cli("init", *files, "--dir", folder)
    assert guessed.code == 0, guessed.err
    run = cli("run", folder / "survey.yaml", "--format", "json")
    assert run.code == 0, run.err
    return Survey.load(folder / "survey.yaml"), json.loads(run.out), guessed.err


@pytest.mark.parametrize(
    ("folder", "key", "frequency", "last"),
    [
        ("eia861_annual", {"Utility Number", "State", "Part", "BA Code"}, "annual", "2017"),
        ("eia7a_coal", {"MSHA ID", "Mine Type"}, "annual", "2014"),
        ("ipeds_efia", {"UNITID"}, "annual", "2020"),
        ("ghgrp", {"Facility Id"}, "annual", "2018"),
    ],
)
def test_each_agencys_untouched_files(tmp_path, folder, key, frequency, last):
    survey, flags, _ = start(tmp_path, sorted(shared(f"data/{folder}").iterdir()))
    assert (set(survey.key), survey.frequency) == (key, frequency)
    assert {flag["period"] for flag in flags} == {last}
    assert len((tmp_path / "survey.yaml").read_text().splitlines()) <= 15


def test_eias_months_with_their_balances_which_raise_no_false_alarm(tmp_path):
    survey, flags, said = start(tmp_path, sorted(shared("data/eia861m").iterdir()))
    assert (set(survey.key), survey.frequency) == ({"Utility Number", "State"}, "monthly")
    assert {flag["period"] for flag in flags} == {"2021-12"}
    assert len((tmp_path / "survey.yaml").read_text().splitlines()) <= 15

    archive = Archive(survey)
    sectors = ("RESIDENTIAL", "COMMERCIAL", "INDUSTRIAL", "TRANSPORTATION")
    assert [edit.rules for edit in archive.suite.edits if isinstance(edit, dq_hb.Rules)] == [
        (f"sum({', '.join(f'`{sector} {figure}`' for sector in sectors)}) == `TOTAL {figure}`",)
        for figure in ("Revenue", "Sales", "Customers")
    ]
    assert said.count(" in 100% of ") == 3
    assert len(archive.periods) == 60
    assert broken_balances(archive).empty


@pytest.mark.parametrize(
    ("frequency", "names"),
    [
        ("monthly", ["Dec 2023", "Jan 2024"]),
        ("monthly", ["202312", "202401"]),
        ("quarterly", ["2023Q4", "2024Q1"]),
        ("weekly", ["2024-01-05", "2024-01-12"]),
        ("annual", ["2023", "2024"]),
        ("daily", ["2024-02-29", "2024-03-01"]),
    ],
)
@pytest.mark.parametrize("together", [False, True])
def test_periods_in_names_or_in_a_column(tmp_path, frequency, names, together):
    tables = {names[0]: responses("a"), names[1]: responses("b", U07=1000)}
    if together:
        tables = {"all": pd.concat(table.assign(Period=name) for name, table in tables.items())}
    for name, table in tables.items():
        table.to_csv(tmp_path / f"sales {name}.csv", index=False)
    survey, flags, said = start(tmp_path, sorted(tmp_path.iterdir()))
    assert (survey.frequency, survey.key, survey.label) == (frequency, ("id",), "name")
    assert [flag["id"] for flag in flags] == ["U07"]
    assert f"2 {frequency} periods" in said
    assert "exists already" in cli("init", *tmp_path.glob("*.csv"), "--dir", tmp_path).err


def test_a_column_with_text_in_it_is_reported(tmp_path):
    for year in ("2023", "2024"):
        table = responses(year).astype({"sales": object})
        table.loc[3, "sales"] = "W"
        table.to_csv(tmp_path / f"{year}.csv", index=False)
    _, _, said = start(tmp_path, list(tmp_path.iterdir()))
    assert "'sales' should hold numbers, but has 'W' in row 5" in said


def test_files_with_no_period(tmp_path):
    responses("a").to_csv(tmp_path / "data.csv", index=False)
    run = cli("init", tmp_path / "data.csv", "--dir", tmp_path)
    assert run.code == 2
    assert "nothing tells the periods apart" in run.err
