"""Edits attached to an asset that a team already has."""

import dagster as dg
import pytest

import dq_hb
from dq_hb.dagster import build_checks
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
    return result.success, {own.check_name: own for own in result.get_asset_check_evaluations()}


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
