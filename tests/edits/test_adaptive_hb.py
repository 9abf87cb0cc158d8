import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_hb
from dq_hb.evaluation import Planting, Trial, evaluate
from dq_hb.report.flags import explained
from dq_hb.stats import blocks
from tests.support import flagged, history, panel
from tests.surveys import Office, cli

EDIT = dq_hb.AdaptiveHB("revenue", related=["sales", "customers"], by="region", season=12)


def large_unit(current, prior, place=0):
    """The row of a large unit that has been there throughout."""
    steady = current[current.id.isin(prior[25].id)]
    return steady.revenue.nlargest(place + 1).index[-1]


def verdict(current, prior, row, edit=EDIT, **factors):
    """A unit's row of the result, after each named column is multiplied by its factor."""
    current = current.astype({"customers": float})
    for column, factor in factors.items():
        current.loc[row, column] *= factor
    return edit.run(current, prior, key="id").units.loc[row]


def test_clean_data_has_few_flags_and_close_expected_values():
    units = EDIT.run(*history(), key="id").units
    assert (units.status == "flagged").mean() < 0.01
    assert (units.value / units.expected - 1).abs().median() < 0.01  # the price moves by 0.8%


@pytest.mark.parametrize(
    ("factors", "reason"),
    [
        ({"revenue": 1.12}, "high"),  # well inside the swings of sales
        ({"revenue": 0.001}, "low"),
        ({"revenue": -1}, "low"),
        ({"revenue": 0}, "fell_to_zero"),
        ({"revenue": 1000, "sales": 1000}, "high"),  # the price alone would pass
        ({"revenue": 1000, "sales": 1000, "customers": 1000}, "high"),
        ({"revenue": 2, "sales": 0}, "high"),
        ({"revenue": 1.12, "sales": 1.12}, None),  # a real change
        ({"sales": 1000}, None),
        ({"sales": 1.6}, None),
        ({"sales": np.nan}, None),
        ({"customers": 0.1}, None),
        ({"sales": 10, "customers": -1}, None),
    ],
)
def test_an_error_is_laid_at_its_own_column(factors, reason):
    current, prior = history()
    unit = verdict(current, prior, large_unit(current, prior), **factors)
    assert (None if pd.isna(unit.reason) else unit.reason) == reason


def test_a_unit_is_judged_by_its_own_volatility():
    current, prior = history()
    steady = large_unit(current, prior)
    wild = large_unit(current, prior, place=1)
    rng = np.random.default_rng(0)
    for table in prior.values():
        table.loc[table.id == current.id[wild], "revenue"] *= rng.lognormal(0, 0.3)
    assert verdict(current, prior, steady, revenue=1.25).status == "flagged"
    assert verdict(current, prior, wild, revenue=1.25).status == "accepted"


def test_an_error_left_in_the_last_period_does_not_flag_the_return_to_normal():
    current, prior = history()
    row = large_unit(current, prior)
    prior[1].loc[prior[1].id == current.id[row], "revenue"] *= 1000
    assert verdict(current, prior, row, dq_hb.HB("revenue")).status == "flagged"
    assert verdict(current, prior, row).status == "accepted"
    assert verdict(current, prior, row, revenue=1.2).status == "flagged"


def test_a_peak_that_comes_every_year_is_expected():
    current, prior = history()
    row = large_unit(current, prior)
    for lag in (12, 24):
        prior[lag].loc[prior[lag].id == current.id[row], "revenue"] *= 4
    assert verdict(current, prior, row, revenue=4).status == "accepted"


def test_an_exact_repeat_is_suspicious_unless_the_unit_has_that_habit():
    current, prior = history()
    row = large_unit(current, prior)
    edit = EDIT.replace(related=[], c=2)
    last = prior[1].revenue[prior[1].id == current.id[row]].item()
    nearly_last = 1.001 * last / current.revenue[row]
    assert verdict(current, prior, row, edit, revenue=nearly_last).status == "accepted"
    current.loc[row, "revenue"] = last
    repeat = verdict(current, prior, row, edit)
    assert repeat.reason == "repeated"
    assert not repeat.lower <= last <= repeat.upper
    for lag in (2, 3):
        prior[lag].loc[prior[lag].id == current.id[row], "revenue"] = last
    assert verdict(current, prior, row, edit).status == "accepted"


def test_a_stratum_may_move_but_not_change_its_unit_of_measure():
    current, prior = history()
    edit = EDIT.replace(related=[])
    active = current.revenue > 0
    west = active & (current.region == "West")

    def run_with(rows, factor):
        revenue = current.revenue * np.where(rows, factor, 1)
        return edit.run(current.assign(revenue=revenue), prior, key="id")

    for rows in (west, active):
        assert run_with(rows, 1.3).summary.flagged <= 3
        shifted = run_with(rows, 1000)
        assert shifted.units.reason[rows].isin(["high", "new_unit"]).all()


def test_a_new_unit_is_judged_by_a_related_column_if_there_is_one():
    current, prior = history()
    row = large_unit(current, prior)
    current.loc[row, "id"] = 1
    assert verdict(current, prior, row).status == "accepted"
    assert verdict(current, prior, row, revenue=1000).reason == "high"
    assert verdict(current, prior, row, EDIT.replace(related=[])).reason == "new_unit"


def test_an_idle_unit_is_expected_to_stay_at_zero():
    current, prior = history()
    idle = current.index[(current.revenue == 0) & current.id.isin(prior[1].id)]
    current.loc[idle[0], "revenue"] = 50
    units = EDIT.run(current, prior, key="id").units
    assert list(units.reason[idle[:2]]) == ["rose_from_zero", "both_zero"]
    assert list(units.loc[idle[0], ["expected", "lower", "upper"]]) == [0, 0, 0]


def test_with_one_earlier_period_it_is_plain_hb():
    current, prior = panel()
    plain = dq_hb.HB("revenue", by="state").run(current, prior, key="id")
    for earlier in (prior, {12: prior}):
        result = dq_hb.AdaptiveHB("revenue", "sales", "state").run(current, earlier, key="id")
        pd.testing.assert_frame_equal(result.units, plain.units)
        assert "plain HB" in result.summary.notes[0]


@pytest.mark.parametrize("lags", [(1, 2), (1, 12), (12, 24), range(1, 14), range(1, 26)])
def test_it_leaves_less_error_than_hb_with_any_history(lags):
    current, prior = history()
    trial = Trial(current, None, {lag: prior[lag] for lag in lags}, "id")
    edits = [dq_hb.HB("revenue", lag=min(lags)), EDIT]
    left = evaluate(edits, [trial], Planting(kinds="slip", seeds=10)).indicators.left_at_review
    assert left[1] < 0.7 * left[0]


def history_with_errors(seed):
    current, prior = history()
    rng = np.random.default_rng(seed)
    for name in ("revenue", "sales"):
        factors = rng.choice(
            [1, 1.1, 0.5, 1000, 0, -1, np.nan], len(current), p=[0.88] + [0.02] * 6
        )
        current[name] = current[name] * factors
    return current, prior


@settings(max_examples=10)
@given(seed=st.integers(0, 10_000), u=st.floats(0, 1), c=st.floats(0.1, 30))
def test_scores_limits_and_verdicts_agree(seed, u, c):
    units = EDIT.replace(u=u, c=c).run(*history_with_errors(seed), key="id").units
    judged = units[units.status != "excluded"]
    assert judged[["expected", "lower", "upper", "score", "suspicion"]].notna().all(axis=None)
    assert (judged.score > 1).equals(judged.status == "flagged")
    assert judged.value.between(judged.lower, judged.upper).equals(judged.status == "accepted")


def test_the_limits_are_where_the_verdict_changes():
    current, prior = history()
    row = large_unit(current, prior)
    far = verdict(current, prior, row, revenue=1000)
    factor = far.upper / current.revenue[row]
    statuses = [
        verdict(current, prior, row, revenue=factor * step).status for step in (0.999, 1.001)
    ]
    assert statuses == ["accepted", "flagged"]


@settings(max_examples=5)
@given(seed=st.integers(0, 10_000), factor=st.sampled_from([1e-6, 0.37, 1e9]))
def test_row_order_and_the_unit_of_measure_change_nothing(seed, factor):
    current, prior = history_with_errors(seed)
    expected = EDIT.run(current, prior, key="id").units
    current, *earlier = (
        table.assign(revenue=table.revenue * factor).sample(frac=1, random_state=seed)
        for table in (current, *prior.values())
    )
    units = EDIT.run(current, dict(enumerate(earlier, 1)), key="id").units.sort_index()
    assert units.reason.equals(expected.reason)
    np.testing.assert_allclose(units.score, expected.score, rtol=1e-4, atol=1e-9)


def test_blocks_and_threads_change_nothing(monkeypatch):
    expected = EDIT.run(*history_with_errors(0), key="id").units
    for name, value in {"THREADS": 3, "_SHORT": 2, "_BLOCK": 2000}.items():
        monkeypatch.setattr(blocks, name, value)
    pd.testing.assert_frame_equal(
        EDIT.run(*history_with_errors(0), key="id").units, expected, rtol=1e-9
    )


def test_each_flag_says_where_its_expected_value_comes_from():
    current, prior = history()
    row = large_unit(current, prior)
    current.loc[row, "revenue"] *= 2
    for edit, source in ((EDIT, "this period's sales"), (EDIT.replace(related=[]), "own earlier")):
        [sentence] = explained(edit.run(current, prior, key="id")).filter(row=row)["explanation"]
        assert "above its expected value" in sentence
        assert source in sentence.partition("The expected value comes from")[2]


def test_history_reaches_it_through_a_survey_and_the_command_line(tmp_path):
    current, prior = history_with_errors(1)
    office = Office(tmp_path, [EDIT, dq_hb.HB("revenue")], finals="source")
    for lag, table in {0: current, **prior}.items():
        office.deliver(str(pd.Period("2026-02") - lag), table)
    expected = list(map(str, flagged(EDIT.run(current, prior, key="id"))))
    flags = pl.DataFrame(json.loads(office.cli("run", "--format", "json").out))
    assert sorted(flags.filter(edit="revenue_adaptive_hb")["id"]) == expected
    files = [f"--prior={lag}={tmp_path}/in/{pd.Period('2026-02') - lag}.csv" for lag in prior]
    options = ["--suite", tmp_path / "suite.yaml", "--key", "id", "--format", "json"]
    rows = json.loads(cli("check", tmp_path / "in/2026-02.csv", *files, *options).out)
    assert sorted(row["id"] for row in rows if row["edit"] == "revenue_adaptive_hb") == expected


def test_too_few_units_is_no_pass():
    current, prior = history()
    with pytest.warns(dq_hb.UncheckedWarning, match="Too few"):
        EDIT.run(current[:5], {lag: table[:8] for lag, table in prior.items()}, key="id")


def test_a_gap_within_the_tolerance_passes_however_large_the_unit_is():
    current, earlier = history()
    current = current.copy()
    giant = current.revenue.idxmax()
    strict = dq_hb.AdaptiveHB("revenue", related="sales", c=0.5)
    expected = strict.run(current, earlier, "id").units.expected[giant]
    statuses = []
    for factor, tolerance in [(1.09, 0), (1.09, 0.1), (1.11, 0.1)]:
        current.loc[giant, "revenue"] = expected * factor
        unit = strict.replace(tolerance=tolerance).run(current, earlier, "id").units.loc[giant]
        statuses.append(unit.status)
    assert statuses == ["flagged", "accepted", "flagged"]
    assert unit.upper == pytest.approx(1.1 * unit.expected)
