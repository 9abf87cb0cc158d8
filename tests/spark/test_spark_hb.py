"""Spark's answers equal the local ones where there is a far cluster, or a negative value."""

from contextlib import ExitStack
from unittest.mock import patch

import numpy as np
import pytest

import dq_hb
import dq_hb.spark
from dq_hb.spark import ranked
from dq_hb.spark.spread import Packets, Spread, Tasks
from dq_hb.stats.groups import Groups
from tests.spark.test_spark import assert_same, spread
from tests.support import clean_panel

pytestmark = pytest.mark.xdist_group("spark")


def test_far_clusters_signs_and_small_zeros(spark):
    current, prior = clean_panel(noise=0.1)
    current.loc[240:, "revenue"] *= 1000
    current.loc[[0, 399], "state"] = "AK"
    current.loc[1:6, "revenue"] = [-5000, -5e6, -101, 0, 0, -1e-3]
    prior.loc[1:6, "revenue"] = [5000, -100, -100, 1e-3, 1e6, 1e-3]
    checks = [
        dq_hb.HB("revenue", c=10, zeros="large"),
        dq_hb.HB("revenue", against="sales", by="state"),
        dq_hb.Ratio("revenue", max=2),
    ]
    here, _ = assert_same(spark, checks, current, prior)
    assert here["revenue_hb"].is_flagged()[240:].all()
    assert here["revenue_hb_sales"].bounds.far_cluster.all()


@pytest.mark.parametrize("columns", [["revenue"], ["revenue", "sales"]])
def test_any_number_of_edits_by_strata_take_two_shuffles(spark, columns):
    current, prior = (spread(spark, table) for table in clean_panel())
    suite = dq_hb.Suite(dq_hb.HB.each(columns, by="state"))
    with patch.object(Packets, "deliver", autospec=True, side_effect=Packets.deliver) as shuffle:
        result = dq_hb.spark.run_suite(suite, current, prior, key="id")
        assert result.flags.count() == len(suite.run(*clean_panel(), key="id").flags)
    assert shuffle.call_count == 2


def test_order_statistics_over_many_pages(spark, monkeypatch):
    monkeypatch.setattr(ranked, "PAGE_SIZE", 16)
    rng = np.random.default_rng(0)
    values = rng.permutation([*rng.lognormal(size=300), *[1.0] * 70, *[np.nan] * 30])
    here = Groups.single(values.size).rank_array(values)
    parts = Spread(
        spark.range(4, numPartitions=4),
        lambda rows: [values[row["id"][0].as_py() :: 4] for row in rows],
    )
    with ExitStack() as kept:
        there = ranked.SparkRanked.of(parts, Tasks.of(spark, 3), kept)
        ranks = np.arange(-1, 372)[:, None]
        np.testing.assert_array_equal(there.at(ranks), here.at(ranks))
        for span, factor in [(69, 1), (70, 1), (90, 1.1), (90, 1.3), (369, 1e9), (370, 1e9)]:
            assert there.has_run(0, span, factor) == here.has_run(0, span, factor)
