"""Spark's answers equal the local ones where there is a far cluster, or a negative value."""

import pytest

import dq_hb
from tests.spark.test_spark import assert_same, spark  # noqa: F401
from tests.support import clean_panel

pytestmark = pytest.mark.xdist_group("spark")


def test_far_clusters_signs_and_small_zeros(spark):  # noqa: F811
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
