"""The balances that `init` proposes, on simulated months."""

import json

import numpy as np
import polars as pl
import pytest

import dq_hb
from tests.surveys import cli


def rules_of(suite):
    return {n: c for n, c in suite.checks.items() if isinstance(c.edit, dq_hb.Rules)}


def write_months(folder, names=("home", "export", "total"), months=4):
    """Simulated months in which two parts, rounded to cents, add up to a total."""
    rng = np.random.default_rng(0)
    usual = rng.lognormal(8, 0.5, (2, 200))
    tables = []
    for month in range(1, months + 1):
        first, second = usual * rng.lognormal(0, 0.03, usual.shape)
        figures = dict(zip(names, np.round([first, second, first + second], 2), strict=True))
        tables.append(pl.DataFrame({"id": np.arange(1000, 1200)} | figures))
        tables[-1].write_csv(folder / f"2024-{month:02}.csv")
    return tables


def start(folder):
    guessed = cli("init", *sorted(folder.glob("*.csv")), "--dir", folder)
    assert guessed.code == 0, guessed.err
    return folder / "survey.yaml", guessed.err


def spoil(folder, table, factor, columns, units=(1007,)):
    wrong = pl.when(pl.col("id").is_in(units)).then(factor).otherwise(1)
    table.with_columns((pl.col(columns) * wrong).round(2)).write_csv(folder / "2024-04.csv")


@pytest.mark.parametrize("column", ["home", "export", "total"])
def test_a_wrong_figure_is_located_and_does_not_block(tmp_path, column):
    latest = write_months(tmp_path)[-1]
    survey, _ = start(tmp_path)
    spoil(tmp_path, latest, 10, [column])
    run = cli("run", survey, "--format", "json")
    flags = [flag for flag in json.loads(run.out) if flag["edit"] == "total_balance"]
    assert run.code == 0
    assert [(flag["unit"], flag["column"]) for flag in flags] == [("1007", column)]


def test_correcting_a_part_leads_to_its_total(tmp_path):
    latest = write_months(tmp_path)[-1]
    survey, _ = start(tmp_path)
    cli("run", survey)
    new = round(latest["home"][7] + 50, 2)
    said = cli(
        "correct", survey, "2024-04", "1007", "--column", "home", "--to", new, "--note", "Rang"
    ).err
    assert "it breaks `home` + `export` == `total`" in said


def test_the_workload_includes_broken_balances(tmp_path):
    latest = write_months(tmp_path)[-1]
    spoil(tmp_path, latest, 1.001, ["total"], units=range(1000, 1030))
    _, said = start(tmp_path)
    assert "total is home + export in 96.2% of 800 records, to within 0.01." in said
    assert "to 30." in said


def test_one_period_is_enough_and_any_names_will_do(tmp_path):
    [table] = write_months(tmp_path, ("if", "доход", "всего"), months=1)
    more = table.drop("id").reverse().rename({"if": "a, b", "доход": "sum", "всего": "итого"})
    table.hstack(more).write_csv(tmp_path / "2024-01.csv")
    start(tmp_path)
    checks = rules_of(dq_hb.Suite.load(tmp_path / "suite.yaml")).values()
    assert [check.edit.subjects[-1] for check in checks] == ["всего", "итого"]


def test_tuning_keeps_the_balances(tmp_path):
    write_months(tmp_path)
    survey, _ = start(tmp_path)
    cli("run", survey, "--all-periods")
    assert "total_balance" in cli("evaluate", survey, "--format", "csv").out
    tuned = cli("tune", survey, "--budget", 10, "--out", tmp_path / "tuned.yaml")
    assert tuned.code == 0, tuned.err
    before, after = (dq_hb.Suite.load(tmp_path / name) for name in ("suite.yaml", "tuned.yaml"))
    assert rules_of(after) == rules_of(before) != {}
