"""Chains, repair, and imputing files."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import dq_hb
from benchmarks import firms
from dq_hb.evaluation import Planting, Trial, rank_imputers
from dq_hb.imputation import Chain, Mean
from tests.edits.test_rules import NAMES, cells, clauses, spelt
from tests.support import clean_panel, history, shared
from tests.surveys import cli


def assert_repaired(rules, table):
    repaired = rules.repair(table)
    assert not repaired[list(rules.subjects)].isna().any(axis=None)
    assert rules.run(repaired).flags.empty
    changed = (repaired != table) & ~(repaired.isna() & table.isna())
    assert not (changed & ~rules.locate(table)).any(axis=None)
    return repaired


@pytest.mark.parametrize("name", ["retailers", "synthetic_survey_10k"])
def test_after_repair_every_rule_holds_and_only_located_cells_differ(name):
    rules = shared(f"data/multivariate/{name.removesuffix('_10k')}_rules.txt")
    repaired = assert_repaired(
        dq_hb.Rules.load(rules), pd.read_csv(shared(f"data/multivariate/{name}.csv"))
    )
    # And by another evaluator than ours.
    for rule in (line for line in rules.read_text().splitlines() if line and line[0] != "#"):
        sense = next(sign for sign in ("<=", ">=", "=") if sign in rule)
        excess = repaired.eval(" - (".join(rule.split(sense)) + ")")
        assert ({"=": excess.abs(), "<=": excess, ">=": -excess}[sense] < 1e-6).all()


@settings(max_examples=120)
@given(
    system=st.lists(clauses, min_size=1, max_size=5),
    records=st.lists(
        st.tuples(cells, cells, cells, cells, st.sampled_from([*"xyz", None])),
        min_size=1,
        max_size=6,
    ),
)
def test_any_rules_that_can_hold_are_made_to(system, records):
    try:
        rules = dq_hb.Rules([*map(spelt, system), "k in ('x', 'y', 'z')"])
    except dq_hb.DefinitionError:
        assume(False)
    assert_repaired(rules, pd.DataFrame(records, columns=[*NAMES, "k"]))


@pytest.mark.parametrize("scale", [1e-3, 1, 1e8])
def test_repair_at_any_scale(scale):
    table = firms.spoilt(firms.clean(1500, 2)) * scale
    rules = dq_hb.Rules([rule for rule in firms.rules(2) if not rule.endswith(("00000", ">= 1"))])
    repaired = assert_repaired(
        rules, table.mask(np.random.default_rng(0).random(table.shape) < 0.03)
    )
    if scale == 1:
        assert (repaired == repaired.round()).to_numpy().mean() > 0.999


def test_a_table_keeps_its_kind_index_and_types():
    table = firms.spoilt(firms.clean(200)).astype(int).set_axis(range(400, 0, -2)).assign(note="n")
    rules = dq_hb.Rules(firms.rules())
    before = table.copy()
    repaired = assert_repaired(rules, table)
    assert repaired.dtypes.equals(table.dtypes)
    assert rules.repair(pl.from_pandas(table)).equals(pl.from_pandas(repaired))
    pd.testing.assert_frame_equal(table, before)


def test_each_step_takes_what_the_last_one_left():
    current, prior = clean_panel(60)
    current.loc[[0, 1], "revenue"] = np.nan
    done = Chain(["last_value", {"mean": {"by": "state"}}], "revenue").run(current, prior[1:], "id")
    assert done.cells[["unit", "method"]].to_numpy().tolist() == [
        ["U0000", "mean"],
        ["U0001", "last_value"],
    ]
    [total] = done.totals.itertuples()
    assert (total.before, total.after) == pytest.approx(
        (current.revenue.sum(), done.table.revenue.sum())
    )
    assert done.summary == "Imputed 2 values: 1 by last_value; 1 by mean."


def test_flagged_values_are_replaced_only_on_request():
    current, prior = clean_panel(60)
    current.loc[3, "revenue"] *= 1000
    result = dq_hb.HB("revenue", c=40).run(current, prior, "id")
    assert Chain(columns="revenue").run(current, prior, "id", flagged=result).cells.empty
    done = Chain(columns="revenue", fill="flagged").run(current, prior, "id", flagged=result)
    assert done.table.revenue[3] == pytest.approx(prior.revenue[3], rel=0.05)


@pytest.mark.parametrize(
    ("chain", "message"),
    [
        ({"steps": "neerest"}, "unknown imputer 'neerest'. Did you mean 'nearest'"),
        ({"steps": {"mean": {"bye": "state"}}}, "mean: unknown field 'bye'"),
        ({"steps": "mean"}, "name the columns to impute"),
        ({"steps": "deduce", "columns": "revenue"}, "imputer deduce: needs rules"),
        ({"steps": Mean("state")}, "imputes numbers, and 'state' holds text"),
        ({"columns": "id"}, "the key column 'id' cannot be imputed"),
        ({"columns": "revenu"}, "has no column 'revenu'. Did you mean 'revenue'"),
        ({"columns": "typed"}, "should hold numbers, but row 0 .* has '12o'"),
    ],
)
def test_mistakes_are_named(chain, message):
    current = clean_panel(60)[0].assign(typed=["12o", None] + ["12"] * 58)
    with pytest.raises(dq_hb.DqHbError, match=message):
        Chain(**chain).run(current, key="id")


def test_imputers_are_ranked_on_y2_and_y3():
    truth, prior = history()
    suite = dq_hb.Suite([dq_hb.HB(name, c=15) for name in ("revenue", "sales")])
    chains = {"mean": "mean", "last": Chain("last_value", fill="missing"), "mends": Chain()}
    ranks = rank_imputers(chains, [Trial(truth, None, prior, "id")], suite=suite)
    y2, y3 = (ranks.query(f"data == '{name}' and column == 'revenue'") for name in ("Y2", "Y3"))
    assert list(y2.imputer) == ["mends", "last", "mean"]
    assert list(y2.filled.round(1)) == [1, 1, 1]
    assert list(y3.imputer) == ["mends", "mean", "last"]
    assert y3.left.iloc[0] < y3.left.iloc[2] / 10
    assert {"slope", "MSE", "R2", "dL1", "dL2", "KS", "m1", "m2"} < set(ranks)

    table = pd.DataFrame({"x": [4.0] * 10, "kind": "a"})
    planting = Planting(["x", "kind"], rate=0, missing=0.3, seeds=1)
    known = rank_imputers({"idle": "last_value", "deck": "hot_deck"}, [Trial(table)], planting)
    assert known[:4][["imputer", "left"]].to_numpy().tolist() == [["deck", 0], ["idle", 0.3]] * 2


def test_impute_on_files(tmp_path):
    current, prior = clean_panel(60)
    current = current.assign(other=1.0, total=current.revenue + 1, name="=cmd()")
    expected = current.revenue[0]
    current.loc[0, "revenue"] = np.nan
    current.loc[1, "sales"] = np.nan
    current.loc[2, "total"] = 5
    paths = {name: tmp_path / f"{name}.csv" for name in ("now", "then", "out", "cells")}
    current.to_csv(paths["now"], index=False)
    prior.to_csv(paths["then"], index=False)
    (tmp_path / "rules.txt").write_text("revenue + other == total\nother == 1\nrevenue >= 10\n")
    args = ["impute", paths["now"], "--key", "id", "--prior", paths["then"], "--column", "sales"]
    done = cli(
        *args, "--rules", tmp_path / "rules.txt", "--out", paths["out"], "--cells", paths["cells"]
    )
    assert done.code == 0
    assert "Imputed 3 values: 2 by deduce; 1 by adaptive." in done.err
    out = pd.read_csv(paths["out"])
    assert out.revenue[0] == pytest.approx(expected)
    assert out["revenue imputed"][0] == "deduce"
    assert out.other.dtype == int
    assert out.name[0] == "'=cmd()"
    assert list(pd.read_csv(paths["cells"]).column) == ["revenue", "sales", "total"]

    left = cli(
        *args, "--chain", "[{ratio: {on: total, min_units: 99}}]", "--out", tmp_path / "o.parquet"
    )
    assert left.code == 1
    assert "1 value could not be imputed: U0001 sales" in left.err
    before = paths["now"].read_bytes()
    refused = cli(*args, "--out", tmp_path / "." / "now.csv")
    assert refused.code == 2
    assert "never overwritten" in refused.err
    assert paths["now"].read_bytes() == before
