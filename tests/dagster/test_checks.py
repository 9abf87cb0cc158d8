"""Edits attached to an asset that a team already has."""

import dagster as dg
import pandas as pd
import pytest

import dq_hb
from dq_hb.dagster import build_checks
from dq_hb.engine.document import write_document
from tests.surveys import HARD, SOFT, responses

MONTHS = dg.MonthlyPartitionsDefinition("2024-01", fmt="%Y-%m")


def table(period):
    return responses(period, U07=1000 if period == "2024-02" else 1)


@dg.asset(partitions_def=MONTHS)
def sales(context):
    return table(context.partition_key)


def evaluate(definitions, period=None, instance=None):
    result = dg.materialize(
        definitions, partition_key=period, instance=instance, raise_on_error=False
    )
    return result.success, {
        found.check_name: found for found in result.get_asset_check_evaluations()
    }


def test_against_its_own_earlier_partitions():
    definitions = [sales, build_checks(sales, [HARD, SOFT], key="id")]
    with dg.instance_for_test({"telemetry": {"enabled": False}}) as instance:
        success, checks = evaluate(definitions, "2024-02", instance)
        assert (success, checks["positive"].passed, checks["hb"].severity.value) == (
            False,
            True,
            "ERROR",
        )
        assert "the baseline 2024-01 cannot be loaded" in checks["hb"].description

        assert "No baseline" in evaluate(definitions, "2024-01", instance)[1]["hb"].description
        success, checks = evaluate(definitions, "2024-02", instance)
    assert (success, checks["hb"].severity.value) == (True, "WARN")
    assert [row.data["unit"] for row in checks["hb"].metadata["top flags"].records] == ["U07"]
    assert checks["hb"].metadata["baseline"].value == "2024-01"


def test_against_another_asset():
    current = dg.asset(name="current")(lambda: table("2024-02"))
    final = dg.asset(name="final")(lambda: table("2024-01"))
    with pytest.raises(dq_hb.DefinitionError, match="needs prior"):
        build_checks(current, [SOFT], key="id")
    _, checks = evaluate([current, final, build_checks(current, [SOFT], key="id", prior=final)])
    assert checks["hb"].metadata["flagged"].value == 1


def test_an_asset_that_stores_its_own_data():
    @dg.asset(partitions_def=MONTHS)
    def warehouse() -> None:
        pass

    _, checks = evaluate(
        [warehouse, build_checks(warehouse, [SOFT], key="id", load=table)], "2024-02"
    )
    assert checks["hb"].metadata["flagged"].value == 1


REGIONS = dg.StaticPartitionsDefinition(["east", "west"])
BY_REGION = dg.MultiPartitionsDefinition({"month": MONTHS, "region": REGIONS})
YEAR_AGO = dq_hb.Check(dq_hb.HB("revenue", c=30, lag=12), name="year")


def regional(month, region):
    """Each region has units of its own, so no other region's table can serve as a baseline."""
    units = table(month)
    return units.assign(id=region + units.id)


def in_region(month, region):
    return dg.MultiPartitionKey({"month": month, "region": region})


def flagged_against(check):
    units = [row.data["unit"] for row in check.metadata["top flags"].records]
    return units, check.metadata["baseline"].value


@dg.asset(partitions_def=BY_REGION)
def regional_sales(context):
    return regional(**context.partition_key.keys_by_dimension)


def test_a_region_is_compared_with_its_own_earlier_month(instance):
    definitions = [regional_sales, build_checks(regional_sales, [SOFT], key="id")]
    for region in ("east", "west"):
        success, checks = evaluate(definitions, in_region("2024-01", region), instance)
        assert success
        assert "No baseline" in checks["hb"].description
    for region in ("east", "west"):
        _, checks = evaluate(definitions, in_region("2024-02", region), instance)
        assert flagged_against(checks["hb"]) == ([f"{region}U07"], f"2024-01|{region}")


@pytest.mark.parametrize(
    ("partitions", "partition"),
    [(MONTHS, "2024-01"), (REGIONS, "west"), (BY_REGION, "2024-01|west")],
)
def test_a_prior_asset_with_one_or_both_of_the_dimensions(instance, partitions, partition):
    final = dg.asset(name="final", partitions_def=partitions)(lambda: regional("2024-01", "west"))
    assert evaluate([final], partition, instance)[0]
    checks = build_checks(regional_sales, [SOFT], key="id", prior=final)
    result = dg.materialize(
        [regional_sales, final, checks],
        selection=[regional_sales],
        partition_key=in_region("2024-02", "west"),
        instance=instance,
    )
    assert flagged_against(result.get_asset_check_evaluations()[0]) == (["westU07"], partition)


@pytest.mark.parametrize(
    "partitions",
    [
        REGIONS,
        dg.MultiPartitionsDefinition({"from": REGIONS, "to": REGIONS}),
        dg.MultiPartitionsDefinition({"sold": MONTHS, "paid": MONTHS}),
    ],
)
def test_a_lag_is_refused_where_there_is_no_time(partitions):
    asset = dg.asset(name="sales", partitions_def=partitions)(lambda: None)
    with pytest.raises(dq_hb.DefinitionError, match="no single time dimension"):
        build_checks(asset, [SOFT], key="id")
    with pytest.raises(dq_hb.DefinitionError, match="is not partitioned like"):
        build_checks(asset, [SOFT], key="id", prior=sales)


def test_partitions_without_time_take_their_own_prior_or_need_none():
    @dg.asset(partitions_def=REGIONS)
    def latest(context):
        return regional("2024-02", context.partition_key)

    checks = build_checks(latest, [SOFT], key="id", prior=lambda key: regional("2024-01", key))
    assert flagged_against(evaluate([latest, checks], "west")[1]["hb"]) == (["westU07"], "west")
    assert evaluate([latest, build_checks(latest, [HARD], key="id")], "west")[1]["positive"].passed


def test_static_partitions_that_name_periods_count_as_time():
    months = dg.StaticPartitionsDefinition(["2024-01", "2024-02"])
    asset = dg.asset(name="sales", partitions_def=months)(lambda: table("2024-02"))
    _, checks = evaluate([asset, build_checks(asset, [SOFT], key="id", prior=table)], "2024-02")
    assert flagged_against(checks["hb"]) == (["U07"], "2024-01")


@pytest.mark.parametrize("partitioned", [False, True])
@pytest.mark.parametrize("given_as", ["asset", "table"])
def test_a_lone_prior_serves_only_the_nearest_lag(partitioned, given_as):
    partitions, period = (MONTHS, "2025-06") if partitioned else (None, None)
    current = dg.asset(name="current", partitions_def=partitions)(lambda: table("2024-02"))
    final = dg.asset(name="final")(lambda: table("2024-01"))
    prior = final if given_as == "asset" else table("2024-01")

    def run(edits):
        checks = build_checks(current, edits, key="id", prior=prior)
        return evaluate([current, final, checks], period)[1]

    checks = run([SOFT, YEAR_AGO])
    assert flagged_against(checks["hb"]) == (["U07"], "prior")
    assert "No baseline" in checks["year"].description
    assert flagged_against(run([YEAR_AGO])["year"]) == (["U07"], "prior")


@pytest.mark.parametrize("kind", [dq_hb.AdaptiveHB, dq_hb.Delivery])
def test_an_edit_of_many_lags_uses_the_partitions_that_load(instance, kind):
    edit = dq_hb.Check(kind("revenue", season=12), name="long")
    assert len(edit.edit.lags) >= 25
    for period in ("2024-03", "2024-05"):
        assert evaluate([sales], period, instance)[0]
    success, checks = evaluate([sales, build_checks(sales, [edit], key="id")], "2024-06", instance)
    metadata = {name: entry.value for name, entry in checks["long"].metadata.items()}
    assert (success, metadata["excluded"]) == (True, 0)
    assert metadata["baseline"] == "2024-05, 2024-03"
    assert metadata["not loaded"] == "2024-04, 2024-02, 2024-01"


def test_a_unit_that_returns_to_normal_is_not_flagged(instance):
    definitions = [sales, build_checks(sales, [SOFT], key="id")]
    periods = ["2024-01", "2024-02", "2024-03", "2024-04"]
    checks = [evaluate(definitions, period, instance)[1]["hb"] for period in periods]
    assert [check.metadata["flagged"].value for check in checks] == [0, 1, 0, 0]
    assert checks[2].metadata["excluded"].value == 0


@dg.multi_asset(outs={"shops": dg.AssetOut(), "mines": dg.AssetOut()})
def both():
    return responses("2024-01", U07=-1), responses("2024-01")


def test_the_assets_of_a_multi_asset():
    def passes(**options):
        result = dg.materialize(
            [both, build_checks(both, [HARD], key="id", **options)], raise_on_error=False
        )
        return {
            check.asset_key.path[0]: check.passed for check in result.get_asset_check_evaluations()
        }

    assert passes() == {"shops": False, "mines": True}
    assert passes(select="mines") == {"mines": True}
    with pytest.raises(dq_hb.DefinitionError, match="Did you mean 'mines'"):
        passes(select="mine")


@pytest.mark.parametrize(
    "name", [dg.AssetKey("sales"), "sales", dg.AssetSpec("sales", partitions_def=MONTHS)]
)
def test_an_asset_that_is_known_only_by_its_key(instance, name):
    definitions = [sales, build_checks(name, [SOFT], key="id")]
    evaluate(definitions, "2024-01", instance)
    assert flagged_against(evaluate(definitions, "2024-02", instance)[1]["hb"]) == (
        ["U07"],
        "2024-01",
    )


def test_dynamic_partitions_go_by_the_calendar(instance):
    @dg.asset(partitions_def=dg.DynamicPartitionsDefinition(name="months"))
    def arrivals(context):
        return table(context.partition_key)

    instance.add_dynamic_partitions("months", ["2024-02", "2023-02", "2024-01"])
    definitions = [arrivals, build_checks(arrivals, [SOFT, YEAR_AGO], key="id")]
    for period in ("2023-02", "2024-01", "2024-02"):
        success, checks = evaluate(definitions, period, instance)
        assert success
        assert checks["hb"].metadata["baseline"].value == (
            "2024-01" if period == "2024-02" else "none"
        )
    assert flagged_against(checks["year"]) == (["U07"], "2023-02")


def test_dynamic_partitions_that_are_no_periods_cannot_serve_a_lag(instance):
    countries = dg.DynamicPartitionsDefinition(name="countries")
    asset = dg.asset(name="trade", partitions_def=countries)(lambda: table("2024-01"))
    instance.add_dynamic_partitions("countries", ["fr", "de"])
    success, checks = evaluate([asset, build_checks(asset, [HARD, SOFT], key="id")], "de", instance)
    assert (success, checks["positive"].passed, checks["hb"].passed) == (False, True, False)
    assert "no single time dimension" in checks["hb"].description


def test_a_backfill_in_a_single_run_checks_each_partition(instance):
    @dg.asset(partitions_def=MONTHS, backfill_policy=dg.BackfillPolicy.single_run())
    def loaded() -> None:
        pass

    tags = {
        "dagster/asset_partition_range_start": "2024-01",
        "dagster/asset_partition_range_end": "2024-04",
    }
    definitions = [loaded, build_checks(loaded, [HARD, SOFT], key="id", load=table)]
    assert dg.materialize(definitions, tags=tags, instance=instance).success
    key = dg.AssetCheckKey(loaded.key, "hb")
    history = instance.event_log_storage.get_asset_check_execution_history(key, limit=10)
    flagged = {
        record.partition: record.evaluation.metadata["flagged"].value
        for record in history
        if record.partition
    }
    assert flagged == {"2024-01": 0, "2024-02": 1, "2024-03": 0, "2024-04": 0}


def test_the_flags_are_an_asset_even_if_a_hard_edit_fails(instance):
    hard = SOFT.replace(severity="critical")
    checks = build_checks(sales, [hard], key="id", flags="sales_flags")
    runs = [
        dg.materialize(
            [sales, checks], partition_key=period, instance=instance, raise_on_error=False
        )
        for period in ("2024-01", "2024-02")
    ]
    assert [run.success for run in runs] == [True, False]
    assert (
        runs[1]
        .get_step_failure_events()[0]
        .step_failure_data.error.message.endswith("2024-02: hard edit hb fails\n")
    )
    definitions = dg.Definitions([sales, checks])
    clean, flags = (
        definitions.load_asset_value("sales_flags", partition_key=period, instance=instance)
        for period in ("2024-01", "2024-02")
    )
    assert flags[["period", "id", "edit", "column_name", "reason"]].to_numpy().tolist() == [
        ["2024-02", "U07", "hb", "revenue", "high"]
    ]
    assert clean.empty
    assert clean.dtypes.equals(flags.dtypes)


@pytest.mark.parametrize("form", ["each", "pattern"])
def test_two_hundred_columns_are_one_check(form, tmp_path):
    def wide(period):
        units = table(period)
        clean = responses(period).revenue
        figures = {f"item_{n}": units.revenue if n == 17 else clean * (n + 1) for n in range(200)}
        return pd.concat([units[["id"]], pd.DataFrame(figures)], axis=1)

    suite = dq_hb.HB.each([f"item_{n}" for n in range(200)], c=30)
    if form == "pattern":
        entry = {
            "type": "expect_column_values_to_pass_hb_edit",
            "kwargs": {"columns": "item_*", "c": 30},
        }
        suite = tmp_path / "suite.yaml"
        write_document(suite, {"expectations": [entry | {"severity": "warning"}]})
    asset = dg.asset(name="wide")(lambda: wide("2024-02"))
    [check] = evaluate([asset, build_checks(asset, suite, key="id", prior=wide("2024-01"))])[
        1
    ].values()
    assert check.description.startswith(
        "1 of 200 columns do not pass: 1 value flagged, 0 decided. The worst is item_17."
    )
    [flag] = check.metadata["top flags"].records
    assert (flag.data["unit"], flag.data["column"]) == ("U07", "item_17")
    assert check.metadata["plot"].value.count("data:image") == 1
