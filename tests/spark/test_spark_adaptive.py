"""AdaptiveHB gives the same results on Spark, with no task reading all units' histories."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import dq_hb
from dq_hb.spark import periods
from dq_hb.spark.spread import Tasks
from tests.spark.test_spark import assert_same
from tests.spark.watching import watching_tasks
from tests.support import history

pytestmark = pytest.mark.xdist_group("spark")


def untidy_survey(seed):
    """Units enter and leave, and there are blanks, zeros, repeats, marks and tiny strata."""
    rng = np.random.default_rng(seed)

    def untidy(table):
        table = table.sample(frac=0.95, random_state=rng).reset_index(drop=True)
        for name in ("revenue", "sales"):
            slips = [1, np.nan, 0, -1, 1000]
            table[name] *= rng.choice(slips, len(table), p=[0.92, 0.04, 0.02, 0.01, 0.01])
        return table.assign(**{"revenue undecided": rng.random(len(table)) < 0.03})

    current, earlier = history(seed)
    earlier = {lag: untidy(earlier[lag]) for lag in (1, 2, 3, 5, 12, 13)}
    earlier[13] = earlier[13].drop(columns="customers")
    earlier[5] = earlier[5][:1]
    current = untidy(current).assign(weight=lambda table: 1 + table.id % 3)
    current.loc[:5, "region"] = ["tiny", "tiny", "alone", None, None, None]
    current.loc[6:9, "id"] += 10**6
    current.loc[10:20, "revenue"] = current.id[10:21].map(earlier[1].set_index("id").revenue)
    return current, earlier


def test_a_suite_in_three_parts(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(periods, "CELLS_PER_PART", 6000)
    current, earlier = untidy_survey(0)
    large = {"type": "comparison", "column": {"name": "weight"}, "operator": ">", "parameter": 1}
    checks = [
        dq_hb.AdaptiveHB("revenue", ["sales", "customers"], by="region", season=12),
        dq_hb.AdaptiveHB("sales", weight="weight", zeros="large", tolerance=0.1),
        dq_hb.Check(
            dq_hb.AdaptiveHB("customers", "revenue", by=["region", "weight"]), row_condition=large
        ),
    ]
    with (
        watching_tasks(tmp_path) as tasks,
        patch.object(Tasks, "combine", autospec=True, side_effect=Tasks.combine) as rounds,
    ):
        here, there = assert_same(spark, checks, current, earlier)
    tasks.assert_spread(len(current))
    # One of them looks for keys that are spelt differently.
    assert rounds.call_count == 7
    assert {"high", "low", "repeated", "fell_to_zero"} <= set(here.flags.reason)
    for name, result in here.results.items():
        assert there[name].summary == result.summary
        pd.testing.assert_frame_equal(there[name].bounds.toArrow().to_pandas(), result.bounds)


def test_one_earlier_period_is_plain_hb(spark):
    current, earlier = untidy_survey(1)
    edit = dq_hb.AdaptiveHB("revenue", "sales", by="region", plain_c=10)
    _, there = assert_same(spark, [edit], current, {2: earlier[2]})
    assert "this is plain HB" in str(there[edit.default_name].summary)


def test_a_part_with_no_units(spark):
    current, earlier = history()
    edit = dq_hb.AdaptiveHB("revenue", "sales", by="region", window=2, min_units=1)
    assert_same(spark, [edit], current[:1], earlier)
