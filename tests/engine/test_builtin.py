"""A GX expectation in our suite has the verdict, and the counts, that GX itself gives it."""

import json

import great_expectations as gx
import pandas as pd
import polars as pl
import pytest
from great_expectations.expectations.registry import get_expectation_impl
from great_expectations.expectations.row_conditions import Column

import dq_hb
from dq_hb.data.panel import Panel

# Five good rows, five bad ones, five with a blank in one column, and many empty ones.
ROWS = [(3, 1)] * 5 + [(1, 2)] * 4 + [(2, 2)] + [(None, 1)] * 2 + [(4, None)] * 3
TABLE = pd.DataFrame(ROWS + [(None, None)] * 85, columns=["a", "b"], dtype=float)
TABLE["code"] = pd.Series(["x"] * 7 + ["yy"] * 3 + [None] * 90, dtype=object)
TABLE["half"] = TABLE.index % 2
TABLE.index = pd.Index(range(500, 600), name="id")

PAIR = {"column_A": "a", "column_B": "b"}
BOTH = {"column_list": ["a", "b"]}

ON_ROWS = [
    ("column_values_to_be_between", {"column": "a", "min_value": 2}),
    ("column_values_to_be_in_set", {"column": "code", "value_set": ["x"]}),
    ("column_values_to_match_regex", {"column": "code", "regex": "^x$"}),
    ("column_values_to_be_unique", {"column": "a"}),
    ("column_values_to_be_increasing", {"column": "a"}),
    ("column_values_to_be_of_type", {"column": "code", "type_": "int"}),
    ("column_values_to_be_null", {"column": "a"}),
    ("column_values_to_not_be_null", {"column": "a"}),
]
for name, kwargs in [
    ("column_pair_values_a_to_be_greater_than_b", PAIR),
    ("column_pair_values_to_be_equal", PAIR),
    ("column_pair_values_to_be_in_set", PAIR | {"value_pairs_set": [(3, 1)]}),
]:
    ON_ROWS.append((name, kwargs))
    for rule in ("either_value_is_missing", "neither"):
        ON_ROWS.append((name, kwargs | {"ignore_row_if": rule}))
for name, kwargs in [
    ("multicolumn_sum_to_equal", BOTH | {"sum_total": 4}),
    ("compound_columns_to_be_unique", BOTH),
    ("select_column_values_to_be_unique_within_record", BOTH),
]:
    ON_ROWS.append((name, kwargs))
    for rule in ("any_value_is_missing", "never"):
        ON_ROWS.append((name, kwargs | {"ignore_row_if": rule}))
if hasattr(gx.expectations, "ExpectMulticolumnValuesToBeEqual"):  # not in the oldest GX
    for rule in ("all_values_are_missing", "any_value_is_missing", "never"):
        ON_ROWS.append(("multicolumn_values_to_be_equal", BOTH | {"ignore_row_if": rule}))

ON_THE_TABLE = [
    ("column_mean_to_be_between", {"column": "a", "min_value": 2}, True),
    ("column_mean_to_be_between", {"column": "a", "min_value": 3}, False),
    ("column_distinct_values_to_be_in_set", {"column": "a", "value_set": [1, 2]}, False),
    ("column_distinct_values_to_contain_set", {"column": "a", "value_set": [1, 2]}, True),
    ("column_distinct_values_to_contain_set", {"column": "a", "value_set": [1, 9]}, False),
    ("column_proportion_of_non_null_values_to_be_between", {"column": "a", "min_value": 0.5}, False),
    ("column_values_to_be_of_type", {"column": "a", "type_": "float64"}, True),
    ("column_values_to_be_of_type", {"column": "code", "type_": "object"}, True),
    ("column_to_exist", {"column": "c"}, False),
    ("column_to_exist", {"column": "b", "column_index": 1}, True),
    ("table_row_count_to_equal", {"value": 100}, True),
    ("table_row_count_to_equal", {"value": 50, "row_condition": Column("half") == 1}, True),
    ("table_column_count_to_equal", {"value": 5}, False),
    ("table_columns_to_match_ordered_list", {"column_list": ["a", "b", "code", "half"]}, True),
    ("table_columns_to_match_set", {"column_set": ["a", "b"]}, False),
]  # fmt: skip


@pytest.fixture(scope="module")
def gx_validate():
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = {"globally": False}
    asset = context.data_sources.add_pandas("p").add_dataframe_asset("a")
    definition = asset.add_batch_definition_whole_dataframe("b")

    def validate(expectation, table=TABLE):
        batch = definition.get_batch({"dataframe": table.reset_index(drop=True)})
        return batch.validate(expectation, result_format="COMPLETE")

    return validate


def expectation_of(name, **kwargs):
    return get_expectation_impl(f"expect_{name}")(**kwargs)


def our_finding(expectation, folder, table=TABLE):
    path = folder / "suite.json"
    path.write_text(json.dumps(gx.ExpectationSuite("s", [expectation]).to_json_dict()))
    [finding] = dq_hb.Suite.load(path).apply(Panel(table, None, None)).findings.values()
    return finding


def assert_alike(ours, theirs, table=TABLE):
    assert ours.outcome == ("passed" if theirs.success else "failed")
    unexpected = list(table.index[theirs.result["unexpected_index_list"]])
    assert list(TABLE.index[ours.result.flagged_rows]) == unexpected
    assert ours.result.summary.reasons.get("missing", 0) == theirs.result.get("missing_count", 0)


@pytest.mark.parametrize("mostly", [0.9, 0.3])
@pytest.mark.parametrize(("name", "kwargs"), ON_ROWS)
def test_expectations_on_rows(gx_validate, tmp_path, name, kwargs, mostly):
    expectation = expectation_of(name, **kwargs, mostly=mostly)
    assert_alike(our_finding(expectation, tmp_path), gx_validate(expectation))


@pytest.mark.parametrize(("name", "kwargs"), ON_ROWS)
def test_expectations_on_some_rows(gx_validate, tmp_path, name, kwargs):
    limited = expectation_of(name, **kwargs, mostly=0.5, row_condition=Column("half") == 1)
    # GX is given the rows themselves, as its pair_values_to_be_in_set overlooks a condition.
    half = TABLE[TABLE.half == 1]
    theirs = gx_validate(expectation_of(name, **kwargs, mostly=0.5), half)
    assert_alike(our_finding(limited, tmp_path), theirs, half)


@pytest.mark.parametrize(("name", "kwargs", "passes"), ON_THE_TABLE)
def test_expectations_on_the_whole_table(gx_validate, tmp_path, name, kwargs, passes):
    expectation = expectation_of(name, **kwargs)
    assert gx_validate(expectation).success == passes
    ours = our_finding(expectation, tmp_path)
    assert ours.outcome == ("passed" if passes else "failed")
    assert "missing" not in ours.result.summary.reasons


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_empty_rows_do_not_dilute_the_bad_ones(tmp_path, frame):
    table = frame({"a": [2] * 5 + [0] * 5 + [None] * 90, "b": [1] * 10 + [None] * 90})
    expectation = expectation_of("column_pair_values_a_to_be_greater_than_b", **PAIR, mostly=0.9)
    ours = our_finding(expectation, tmp_path, table)
    assert ours.outcome == "failed"
    assert str(ours.result.summary).startswith("100 units: 5 accepted, 5 flagged, 90 excluded")


def test_an_index_level_can_be_checked_by_name(tmp_path):
    expectation = expectation_of("column_values_to_be_between", column="id", max_value=597)
    assert list(our_finding(expectation, tmp_path).result.flagged_rows) == [98, 99]
