import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.evaluation import Planting, Trial, tune
from dq_hb.evaluation.workload import stretch_for, stretches
from tests.support import history, panel, shared
from tests.surveys import HARD, SOFT, Office, cli, responses


def trial_from(months_back):
    current, prior = history(back=months_back)
    return Trial(current, prior=prior, key="id", period=f"{-months_back}")


TRIALS = [trial_from(months_back) for months_back in range(8, -1, -1)]
OLD = dq_hb.Suite([HARD, dq_hb.HB("revenue"), dq_hb.Check(dq_hb.HB("sales"), severity="info")])
QUICK = {"season": 12, "adaptive": False, "planting": Planting(seeds=2)}


@given(seed=st.integers(0, 1000), budget=st.integers(3, 40), adaptive=st.booleans())
def test_one_run_gives_the_c_for_any_budget(seed, budget, adaptive):
    current, prior = panel(200, seed)
    edit = dq_hb.AdaptiveHB("revenue") if adaptive else dq_hb.HB("revenue", by="state")
    prior = {1: prior, 2: current.assign(revenue=current.revenue.abs() * 1.1)}
    unit_stretches = stretches(edit.run(current, prior, "id"))
    callbacks = budget + np.isinf(unit_stretches).sum()  # some are flagged whatever c is
    tuned = edit.replace(c=edit.c * stretch_for([unit_stretches], callbacks))
    assert tuned.run(current, prior, "id").summary.flagged == callbacks


def test_it_keeps_to_the_budget_on_later_periods():
    tuning = tune(OLD, TRIALS, budget=20, **QUICK)
    assert list(tuning.suite.checks)[:2] == ["positive", "sales_hb"]
    assert tuning.replaced == ["revenue_hb"]
    periods = tuning.periods.query("suite == 'tuned'")
    assert list(periods.held_out) == [False] * 6 + [True] * 3
    assert periods.callbacks[:6].mean() == pytest.approx(20, abs=0.5)
    later = []
    for trial in TRIALS[6:]:
        flags = tuning.suite.run(trial.reported, trial.prior, "id").flags
        later.append(flags.query("edit != 'sales_hb'").id.nunique())
    assert later == list(periods.callbacks[6:])
    assert np.median(later) == pytest.approx(20, rel=0.25)


def test_held_out_periods_have_no_say_in_the_candidates():
    spoilt = []
    for trial in TRIALS[6:]:
        shuffled = trial.reported.revenue.sample(frac=1, random_state=0).to_numpy()
        spoilt.append(Trial(trial.reported.assign(revenue=shuffled), prior=trial.prior, key="id"))
    tunings = [tune(OLD, trials, budget=20, **QUICK) for trials in (TRIALS[:6] + spoilt, TRIALS)]
    pd.testing.assert_frame_equal(tunings[0].candidates, tunings[1].candidates)


def test_the_budget_is_for_all_columns_and_adaptive_hb_wins_where_it_can():
    tuning = tune(
        OLD, TRIALS[-5:], budget=12, columns=["revenue", "sales"], **QUICK | {"adaptive": True}
    )
    learning = tuning.summary.query("suite == 'tuned' and not held_out")
    assert learning.callbacks.item() == pytest.approx(12, abs=0.5)
    assert "revenue_adaptive_hb" in tuning.suite.checks


def test_a_lower_target_error_takes_more_callbacks():
    options = QUICK | {"planting": Planting("revenue", kinds="slip")}
    loose, tight = (
        tune(OLD, TRIALS, error=error, **options).summary.iloc[1] for error in (0.004, 0.001)
    )
    assert tight.error_left <= 0.001 < loose.error_left <= 0.004
    assert tight.callbacks > loose.callbacks


def test_goals_that_cannot_be_met_are_refused():
    with pytest.raises(dq_hb.DefinitionError, match="either a budget or"):
        tune(OLD, TRIALS)
    noisy = dq_hb.Suite([dq_hb.HB("revenue"), dq_hb.HB("sales", c=1)])
    with pytest.raises(dq_hb.DataError, match=r"flagged whatever c is.* budget of 5"):
        tune(noisy, TRIALS, budget=5, columns=["revenue"], **QUICK)


def test_the_command_learns_from_decisions_and_writes_a_suite_that_runs(tmp_path):
    # Reviewers correct an error that is lost in the swings between periods, but shows in the price.
    office = Office(
        tmp_path,
        [HARD, SOFT, dq_hb.Ratio("revenue", against="sales", max=9)],
        finalise="unattended",
    )
    for period in map(str, pd.period_range("2024-01", "2024-05", freq="M")):
        table = responses(period)
        table["revenue"] *= np.random.default_rng(list(period.encode())).lognormal(0, 0.5, 60)
        table["sales"] = table.revenue * np.linspace(9.9, 10.1, 60)
        table.loc[7, "revenue"] *= 1.2
        office.deliver(period, table)
        office.cli("run", period)
        office.decide(period, "correct", "U07", column="revenue", new=table.revenue[7] / 1.2)
        assert office.cli("finalise", period).code == 0
    run = office.cli("tune", "--budget", 2, "--errors", "real", "--no-adaptive", "--format", "json")
    assert [row["error_left"] for row in json.loads(run.out) if row["suite"] == "tuned"] == [0] * 4
    assert {"revenue_hb_sales", "revenue_hb"} <= set(
        dq_hb.Suite.load(tmp_path / "tuned.yaml").checks
    )
    again = office.cli("tune", "--budget", 2)
    assert again.code == 2
    assert "--force" in again.err


def test_it_keeps_limits_and_a_comparison_with_history():
    limits = [dq_hb.Range("revenue", min=0), dq_hb.Ratio("revenue", against="sales", max=1)]
    suite = dq_hb.Suite([*limits, dq_hb.HB("revenue", against="sales")])
    tuning = tune(suite, TRIALS, budget=20, **QUICK)
    edits = [check.edit for check in tuning.suite.checks.values()]
    assert tuning.gains
    assert edits[:2] == limits
    assert edits[-1].lags


def test_it_keeps_a_suite_that_it_cannot_better():
    best = tune(OLD, TRIALS, budget=30, **QUICK).suite
    tuning = tune(best, TRIALS, budget=30, **QUICK)
    assert not tuning.gains
    assert tuning.suite == best
    assert tuning.replaced == []


def test_the_ipeds_suite_gets_no_worse_and_still_finds_a_shared_error(tmp_path):
    cli("init", *sorted(shared("data/ipeds_efia").iterdir()), "--dir", tmp_path)
    columns = ["CDACTUA", "EFTEUG", "FTEUG"]
    old = [edit for name in columns for edit in (dq_hb.HB(name, c=60), dq_hb.Range(name, min=0))]
    dq_hb.Suite(old).save(tmp_path / "suite.yaml")
    run = cli("tune", tmp_path / "survey.yaml", "--budget", 200, "--format", "json")
    left = {row["suite"]: row["error_left"] for row in json.loads(run.out) if row["held_out"]}
    assert left["tuned"] < left["old"] or "no gain" in run.err

    current, prior = (pd.read_csv(shared(f"data/ipeds_efia/efia{y}_rv.csv")) for y in (2020, 2019))
    giant = current.FTEUG.idxmax()
    current.loc[giant, columns] *= 10
    suite = dq_hb.Suite.load(tmp_path / "tuned.yaml")
    assert {name for name in suite.checks if name.endswith("range")} == {
        f"{n}_range" for n in columns
    }
    assert current.UNITID[giant] in set(suite.run(current, prior, "UNITID").flags.UNITID)
