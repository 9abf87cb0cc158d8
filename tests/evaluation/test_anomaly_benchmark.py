"""The benchmark against anomaly tests is fair: their formulas are theirs, and the measure ours."""

import numpy as np
import pandas as pd
import pytest

from benchmarks import anomalies
from benchmarks.accuracy import ADAPTIVE, MIXES
from benchmarks.agencies import FIGURES
from benchmarks.anomalies import OURS, Variant
from benchmarks.anomaly_peer import METHODS
from dq_hb.evaluation import Planting, Trial, evaluate
from dq_hb.survey.simulation import simulate


@pytest.fixture(scope="module")
def trial():
    months = [true.rename({"region": "State"}) for true, _ in simulate(26, 120)]
    return Trial(months[-1], prior=dict(enumerate(months[-2::-1], 1)), key="utility_id")


def ranges_of(method, history):
    found = METHODS[method].prepare(history)().set_index("series")
    return found.reindex(range(history.series.max() + 1))


def elementary(series):
    return (series.iloc[-1] - series.mean()) / series.std()


def moving_stdevs(lookback, trend):
    def z_score(series):
        changes = np.log(series).diff(lookback)
        earlier = changes.iloc[-1 - trend : -1]
        return (changes.iloc[-1] - earlier.mean()) / earlier.std()

    return z_score


@pytest.mark.parametrize(
    ("method", "z_score"),
    [
        ("Elementary", elementary),
        ("dbt-expectations", moving_stdevs(1, 7)),
        ("dbt-expectations, all months", moving_stdevs(1, 24)),
        ("dbt-expectations, on the year", moving_stdevs(12, 13)),
    ],
)
def test_a_range_ends_where_the_z_score_is_three(method, z_score):
    values = np.random.default_rng(0).lognormal(5, 0.1, 25)
    history = pd.DataFrame({"series": 0, "lag": range(25, 0, -1), "value": values})
    centre, reach = ranges_of(method, history).iloc[0]
    ends = np.array([centre - reach, centre + reach])
    ends = np.exp(ends) if METHODS[method].logs else ends
    assert [z_score(pd.Series([*values, end])) for end in ends] == pytest.approx([-3, 3])


def test_the_peers_get_each_units_own_history(trial):
    history = anomalies.long_history([trial.panel()] * 2, "revenue")
    units = trial.reported["utility_id"].to_list()
    for place in (0, len(units) - 1, len(units) + 5):
        unit = units[place % len(units)]
        expected = {
            lag: value
            for lag, table in trial.prior.items()
            for value in table.filter(utility_id=unit)["revenue"]
        }
        assert history[history.series == place].set_index("lag").value.to_dict() == expected


def test_only_wrong_revenue_is_odd_in_both_series():
    ranges = {
        ("Elementary", "revenue"): (np.full(3, 100.0), np.full(3, 10.0)),
        ("Elementary", "price"): (np.full(3, 2.0), np.full(3, 0.2)),
    }
    # Wrong revenue, wrong sales, and a cold month.
    scores = anomalies.peers_scores(ranges, np.array([200, 100, 200]), np.array([50, 25, 100]))
    assert scores[Variant("Elementary")] == pytest.approx([10, 0, 10])
    assert scores[Variant("Elementary", "price")] == pytest.approx([10, 10, 0])
    assert scores[Variant("Elementary", "both")] == pytest.approx([10, 0, 0])
    assert scores[Variant("Elementary", "price", "score x gap")] == pytest.approx([1000, 500, 0])


def test_a_unit_with_no_score_is_reviewed_last():
    left = anomalies.left_after(np.array([1.0, 3, 6]), np.array([np.nan, 0.5, np.inf]))
    assert left == pytest.approx([1, 0.4, 0.1, 0])


def test_the_errors_and_the_measure_are_those_of_evaluate(trial):
    ranges = ranges_of("Elementary", anomalies.long_history([trial.panel()], "revenue"))
    ranges = ranges.reindex(range(len(trial.reported))).to_numpy(float)
    runs = pd.DataFrame(anomalies.runs(trial, 0, {("Elementary", "revenue"): ranges.T}, seeds=2))
    ours = runs[(runs.method == OURS) & (runs.mix == "Moderate")]
    planting = Planting(FIGURES, kinds=MIXES["Moderate"], seeds=2)
    indicators = evaluate([ADAPTIVE], [trial], planting).indicators.iloc[0]
    assert ours.left_at_review.mean() == pytest.approx(indicators.left_at_review)
    assert ours.left.mean() == pytest.approx(indicators.left)
