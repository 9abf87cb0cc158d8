"""Spark's answers equal the local ones, on a cluster of two executor processes."""

from dataclasses import replace

import pandas as pd
import polars as pl
import pytest

import dq_hb
from dq_hb.survey.demo import write_demo
from tests.docs import run_python
from tests.engine.test_wide import wide
from tests.support import (
    EDITS,
    QUESTIONNAIRE_RULES,
    ROOT,
    clean_panel,
    flagged,
    history,
    panel,
    questionnaire,
)

pytestmark = pytest.mark.xdist_group("spark")


def spread(spark, table):
    return spark.createDataFrame(pl.from_pandas(table).to_arrow()).repartition(3)


def assert_same(spark, checks, current, prior, key="id"):
    suite = dq_hb.Suite(checks)
    there = dq_hb.spark.run_suite(suite, spread(spark, current), prior, key=key)
    here = suite.run(current, prior, key=key)
    for name, result in here.results.items():
        units = there[name].units.toArrow().to_pandas().sort_values(key, ignore_index=True)
        pd.testing.assert_frame_equal(
            units, result.units.sort_values(key, ignore_index=True), rtol=1e-9
        )
        assert replace(there[name].summary, notes=()) == replace(result.summary, notes=())
    return here, there


def test_every_edit(spark):
    here, there = assert_same(spark, [own for own in EDITS.values() if not own.learns], *panel())
    flags = there.flags.toArrow().to_pandas()
    assert sorted(zip(flags.edit, flags.id, strict=True)) == sorted(
        zip(here.flags.edit, here.flags.id, strict=True)
    )
    assert flags.score.is_monotonic_decreasing
    for name in ("revenue_hb", "revenue_hb_sales"):
        bounds = there[name].bounds.toArrow().to_pandas()
        pd.testing.assert_frame_equal(
            bounds.sort_values(bounds.columns[0], ignore_index=True), here[name].bounds
        )
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3  # with the driver


def test_small_shifted_and_tied_strata(spark):
    current, prior = clean_panel()
    current.loc[:250, "revenue"] = prior.revenue
    current.loc[:2, "state"], current.loc[3:4, "state"] = "AK", None
    current.loc[(current.state == "TX") | (current.index == 0), "revenue"] *= 1000
    current["w.x"] = 1 + current.index % 3
    condition = {
        "type": "comparison",
        "column": {"name": "sales"},
        "operator": ">",
        "parameter": 2000,
    }
    checks = [
        dq_hb.HB("revenue", by="state", weight="w.x", per_stratum={"CA": {"c": 2}}),
        dq_hb.Check(
            dq_hb.HB("revenue", against="sales", by="state", rescale=True), row_condition=condition
        ),
    ]
    here, _ = assert_same(spark, checks, current, prior)
    assert here["revenue_hb"].bounds[["pooled", "tied", "shifted"]].any().all()


def test_an_edit_that_reads_several_columns_of_several_periods(spark):
    current, prior = history()
    current.loc[:9, "revenue"] *= 3
    edit = dq_hb.AdaptiveHB("revenue", related="sales", by="region", window=3)
    here, _ = assert_same(spark, [edit], current, prior)
    assert "sales" in set(here.flags.basis)


def test_keys(spark):
    current, prior = (
        table.assign(id=table.index * 10**6, part=None).astype({"part": "str"})
        for table in clean_panel()
    )
    prior["id"] = prior.id.astype(float)
    assert_same(spark, [dq_hb.Ratio("revenue", max=1)], current, {1: prior}, key=["id", "part"])
    with pytest.raises(dq_hb.DataError, match=r"more than one row for id 0\."):
        dq_hb.spark.run(EDITS["range"], spread(spark, pd.concat([current, current[:1]])), key="id")


def test_bad_input_is_our_error_and_leaves_nothing_cached(spark):
    current, prior = clean_panel(20)
    spark.catalog.clearCache()
    faults = {
        "has rows with no id": current.assign(id=current.id.where(current.index > 0)),
        "should hold numbers": current.assign(revenue="many"),
    }
    for message, table in faults.items():
        with pytest.raises(dq_hb.DataError, match=message):
            dq_hb.spark.run(EDITS["hb"], spread(spark, table), prior, key="id")
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_nothing_to_judge_by_is_no_pass(spark):
    current, prior = clean_panel(5)
    for earlier, message in ((None, "No baseline"), (spread(spark, prior), "Too few")):
        with pytest.warns(dq_hb.UncheckedWarning, match=message):
            dq_hb.spark.run(dq_hb.HB("revenue"), spread(spark, current), earlier, key="id")


def test_a_rewritten_file_is_judged_afresh(spark, tmp_path):
    def run_on(values):
        path = tmp_path / "responses.csv"
        pd.DataFrame({"id": [1, 2, 3], "x": values}).to_csv(path, index=False)
        table = spark.read.csv(str(path), header=True, inferSchema=True)
        return dq_hb.spark.run_suite(dq_hb.Suite([dq_hb.Range("x", min=0)]), table, key="id")

    spark.catalog.clearCache()
    first, second = run_on([1, 2, 3]), run_on([1, -2, -3])
    assert sorted(row.id for row in second.flags.collect()) == [2, 3]
    assert second["x_range"].outcome == "failed"
    assert first.flags.isEmpty()

    first.unpersist()
    second.unpersist()
    assert spark._jsparkSession.sharedState().cacheManager().isEmpty()


def test_a_gx_spark_batch(spark):
    import great_expectations as gx

    current, prior = panel()
    source = gx.get_context(mode="ephemeral").data_sources.add_spark("s")
    definition = source.add_dataframe_asset("a").add_batch_definition_whole_dataframe("b")
    batch = definition.get_batch({"dataframe": spread(spark, current)})
    with dq_hb.using(spread(spark, prior)):
        found = batch.validate(dq_hb.gx.as_expectation(EDITS["hb"], "id"), result_format="COMPLETE")
    assert not found.success
    ids = sorted(row["id"] for row in found.result["unexpected_index_list"])
    assert ids == flagged(EDITS["hb"].run(current, prior, key="id"))
    assert len(found.result["details"]["bounds"]) == 3


def test_the_documented_example(spark, tmp_path):
    write_demo(tmp_path / "dq-hb-demo")
    page = tmp_path / "scaling.md"
    page.write_text((ROOT / "docs/scaling.md").read_text().replace('"dq-hb', f'"{tmp_path}/dq-hb'))
    assert run_python(page, spark=spark)["result"].flags.first().utility_id == 1247


def test_a_delivery_is_stopped(spark):
    current, prior = clean_panel()
    suite = dq_hb.Suite([dq_hb.Delivery(["revenue", "sales"])])
    assert dq_hb.spark.run_suite(suite, spread(spark, current[:200]), prior, key="id").blocked


def test_a_mostly_blank_column_is_no_pass(spark):
    current, prior = clean_panel()
    current.loc[40:, "revenue"] = None
    suite = dq_hb.Suite([dq_hb.HB("revenue", c=30)])
    with pytest.warns(dq_hb.UncheckedWarning, match="blank in 360 of the 400"):
        assert not dq_hb.spark.run_suite(suite, spread(spark, current), prior, key="id").passed


def test_last_trusted_values_and_marks(spark):
    current, earlier = history()
    earlier = {lag: earlier[lag] for lag in (1, 2, 3)}
    earlier[1] = earlier[1][20:].assign(**{"revenue undecided": lambda t: t.id % 9 == 0})
    assert_same(spark, [dq_hb.HB("revenue"), dq_hb.Response("revenue")], current, earlier)


@pytest.mark.filterwarnings("ignore::dq_hb.UncheckedWarning")
def test_a_pattern_of_columns_of_which_one_is_new_and_one_has_gone(spark):
    current, prior = wide()
    current, prior = spread(spark, current.drop(columns="sales_1")), prior.drop(columns="sales_2")
    suite = dq_hb.Suite([dq_hb.HB.across("*", c=20)])
    result = dq_hb.spark.run_suite(suite, current, spread(spark, prior), key="id")
    outcomes = {name: one.outcome for name, one in result.results.items()}
    assert outcomes == {"sales_0_hb": "failed", "sales_1_hb": "failed", "sales_2_hb": "unchecked"}
    assert [(flag.edit, flag.id) for flag in result.flags.collect()] == [("sales_0_hb", 0)]
    assert result.blocked
    with pytest.raises(dq_hb.DataError, match="no column of numbers that matches"):
        dq_hb.spark.run_suite(dq_hb.Suite([dq_hb.HB.across("x*")]), current, prior, key="id")


def test_the_whole_rule_language_and_float32(spark):
    table, wrong = questionnaire()
    edits = [dq_hb.Rules(QUESTIONNAIRE_RULES), dq_hb.Range("share", max=0.3)]
    table = table.assign(share=0.3).astype({"share": "float32"})
    results = dq_hb.spark.run_suite(dq_hb.Suite(edits), spread(spark, table), key="id")
    flags = results["rules"].units.filter("status = 'flagged'").collect()
    assert sorted(row.id for row in flags) == wrong
    assert results["share_range"].count("accepted") == len(table)
