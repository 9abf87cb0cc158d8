import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.report.flags import callbacks
from dq_hb.report.period import Report
from tests.support import clean_panel, panel
from tests.surveys import HARD, SOFT, Office, responses

SUITE = dq_hb.Suite([dq_hb.HB("revenue"), dq_hb.HB("sales"), dq_hb.HB("revenue", against="sales")])


def test_a_sure_error_counts_as_its_share_of_the_weighted_total():
    current, prior = clean_panel()
    true = current.assign(w=1 + current.index % 5)
    spoilt = true.assign(revenue=true.revenue * np.where(true.index == 3, 100, 1))
    first = dq_hb.select(dq_hb.HB("revenue").run(spoilt, prior, "id"), weight="w").iloc[0]
    assert (first.id, first.column, first.flagged) == ("U0003", "revenue", True)
    assert first.priority == pytest.approx(
        99 * true.revenue[3] * 4 / (true.revenue @ true.w), rel=0.1
    )


def test_suspicion_and_size_both_count_and_columns_add_up():
    current, prior = clean_panel()
    big, twin, middle, small = current.revenue.sort_values().index[[-1, 200, 201, 0]]
    current.loc[[twin, middle, small], "revenue"] *= 5
    current.loc[twin, "sales"] *= 5
    suite = dq_hb.Suite([dq_hb.HB("revenue"), dq_hb.HB("sales")])
    order = list(dq_hb.select(suite.run(current, prior, "id")).index)
    assert order[:2] == [twin, middle]
    assert order.index(big) < order.index(small)


def test_a_small_domains_total_raises_its_units():
    current, prior = clean_panel()
    ours, theirs = current.revenue.sort_values().index[[200, 300]]
    current.loc[[ours, theirs], "revenue"] *= 5
    current.loc[ours, "state"] = "AK"
    result = dq_hb.HB("revenue").run(current, prior, "id")
    assert dq_hb.select(result).index[0] == theirs
    assert dq_hb.select(result, domains=["state"]).index[0] == ours


@given(seed=st.integers(0, 1000), budget=st.integers(0, 50), error=st.floats(1e-4, 0.1))
def test_the_cut_offs_take_the_top_of_one_order(seed, budget, error):
    result = SUITE.run(*panel(80, seed), key="id")
    whole = dq_hb.select(result, domains=["state"])
    assert whole.priority.is_monotonic_decreasing
    assert whole.error_left.is_monotonic_decreasing
    assert set(result.flags.id) <= set(whole.id)
    pd.testing.assert_frame_equal(
        dq_hb.select(result, budget=budget, domains=["state"]), whole[:budget]
    )
    enough = dq_hb.select(result, error=error, domains=["state"])
    pd.testing.assert_frame_equal(enough, whole[: len(enough)])
    assert (enough.error_left[:-1] > error).all()
    assert (enough.error_left[-1:] <= error).all()


def test_hard_failures_come_first_whatever_the_budget_and_info_does_not_count():
    current, prior = clean_panel()
    current.loc[:2, "revenue"] = [-1e-6, np.inf, 1e9]
    current.loc[3, "sales"] = 1e15
    checks = [HARD, dq_hb.HB("revenue"), dq_hb.Check(dq_hb.HB("sales"), severity="info")]
    result = dq_hb.Suite(checks).run(current, prior, "id")
    assert list(dq_hb.select(result, budget=0).index) == [1, 0]
    assert list(dq_hb.select(result, budget=3).index) == [1, 0, 2]


def test_the_report_and_the_command_share_the_order_and_drop_decided_units(tmp_path):
    office = Office(tmp_path, [HARD, SOFT], finals="source", domains=["Size"])
    for period, errors in {
        "2024-01": {},
        "2024-02": {"U01": 10, "U02": 0.1, "U03": 1000, "U04": -1},
    }.items():
        office.deliver(period, responses(period, **errors).assign(size=np.arange(60) % 3))

    def listed(*options):
        return [
            row["unit"]
            for row in json.loads(
                office.cli("callbacks", "2024-02", *options, "--format", "json").out
            )
        ]

    assert listed() == list(callbacks(Report(office.review("2024-02")).flags, 10)["unit"])
    assert listed()[:2] == ["U04", "U03"]
    assert listed("--budget", 9)[:4] == listed()
    assert len(listed("--budget", 9)) == 9
    office.decide("2024-02", "confirm", "U03")
    assert "U03" not in listed("--error", 0)
