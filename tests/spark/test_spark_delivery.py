"""Delivery says the same on Spark as on one machine, with no task reading all of the units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dq_hb
import dq_hb.spark
from tests.spark.watching import watching_tasks
from tests.support import history

pytestmark = pytest.mark.xdist_group("spark")


def assert_same_summary(spark, edit, current, earlier):
    """The rows keep their order, by which the first of equally large units is named."""
    on_cluster = spark.createDataFrame(pl.from_pandas(current).to_arrow())
    there = dq_hb.spark.run(edit, on_cluster, earlier, key="id")
    assert there.summary == edit.run(current, earlier, key="id").summary
    there.unpersist()
    return there.failure


def test_many_faults_at_once(spark, tmp_path):
    current, earlier = history()
    earlier = {lag: earlier[lag].assign(staff=5) for lag in (1, 2, 4)}
    # This period has nobody in one of the parts, and a word among the next one's numbers.
    earlier[2] = earlier[2][:1]
    earlier[4] = earlier[4].astype({"sales": str})
    earlier[4].loc[0, "sales"] = "none"
    current = current[len(current) // 3 :]
    thirds = current.id % 3
    current = current.assign(
        staff=np.where(thirds == 0, 0, 6 + current.id % 2),
        revenue=current.revenue * np.where(thirds == 0, 1000, 1),
        customers=current.customers.where(thirds > 0),
        sales=current.sales * np.where(thirds == 0, -1, 1),
    )

    edit = dq_hb.Delivery(["staff", "revenue", "sales", "customers"])
    with watching_tasks(tmp_path) as tasks:
        failure = assert_same_summary(spark, edit, current, earlier)
    for fault in ("no row", "now blank", "changed sign", "unit of measure", "now zero"):
        assert fault in failure
    tasks.assert_spread(len(current))


def test_a_table_so_large_that_it_is_sampled(spark):
    rng = np.random.default_rng(0)
    sizes = np.ceil(rng.lognormal(3, 2, 25_000))
    prior = pd.DataFrame({"id": range(sizes.size), "staff": sizes, "sales": 7 * sizes + 0.5})
    current = prior.assign(staff=sizes * np.where(sizes > 250, 3.5, 1.01))
    older = prior.assign(sales=prior.sales + 1, staff=sizes + 1)
    edit = dq_hb.Delivery(["staff", "sales"])
    failure = assert_same_summary(spark, edit, current, {1: prior, 2: older})
    assert "Total staff is" in failure
    assert "sent again" in failure


@pytest.mark.filterwarnings("ignore::dq_hb.UncheckedWarning")
def test_respelt_keys_and_an_empty_table(spark):
    prior = pd.DataFrame({"id": [f"0{number}" for number in range(1, 41)]})
    current = pd.DataFrame({"id": prior.id.str.lstrip("0")})
    there = dq_hb.spark.run(dq_hb.Delivery(), spark.createDataFrame(current), prior, key="id")
    assert there.failure == dq_hb.Delivery().run(current, prior, key="id").failure
    assert "40 keys would match but for leading zeros" in there.unchecked
    assert "100% of the units" in assert_same_summary(spark, dq_hb.Delivery(), prior[:0], prior)
