"""Earlier periods that are batches: given, or found in the same asset."""

import html
import json
import re
import subprocess
import sys

import great_expectations as gx
import pandas as pd
import pytest
from great_expectations.expectations.row_conditions import Column
from hypothesis import given, settings
from hypothesis import strategies as st

import dq_hb
from dq_hb.gx import as_expectation
from tests.gx.assets import Folder, Warehouse, make_context, steady, unexpected, with_error
from tests.support import each_edit, flagged, panel

HB = dq_hb.HB("revenue", c=50)


def fill(store, periods, tables):
    for period, table in zip(periods, tables, strict=True):
        store.put(period, table)


def validate(batch, edit=HB, **options):
    return batch.validate(as_expectation(edit, "id", **options), result_format="COMPLETE")


def severity(validation):
    return validation.expectation_config.severity


@pytest.mark.parametrize(
    ("frequency", "lag", "periods"),
    [
        ("monthly", 1, ["2023-12", "2024-01", "2024-02"]),
        ("monthly", 12, ["2023-03", "2024-03", "2024-02"]),
        ("daily", 1, ["2024-02-29", "2024-03-01", "2024-03-02"]),
        ("daily", 7, ["2023-12-27", "2024-01-03", "2024-01-02"]),
        ("yearly", 2, ["2021", "2023", "2022"]),
    ],
)
def test_a_lag_is_counted_by_the_calendar(store, frequency, lag, periods):
    baseline, current, other = steady(3)
    fill(store, periods, [with_error(baseline, 1), current, with_error(other, 2)])
    batch = store.definition(make_context(), frequency).get_batch(store.parameters(periods[1]))
    validation = validate(batch, dq_hb.HB("revenue", c=50, lag=lag))
    assert unexpected(validation) == ["U0001"]
    assert f"Earlier batches of the asset: {periods[0]}." in validation.result["details"]["notes"]


@settings(max_examples=10)
@given(st.sets(st.integers(0, 26), min_size=2, max_size=6), st.integers(1, 13))
def test_the_reference_comes_from_the_right_month_or_from_none(tmp_path_factory, months, lag):
    store = Folder(tmp_path_factory.mktemp("property") / "files")
    for month in months:  # unpadded, so that the names do not sort by time
        store.put(
            f"{2022 + month // 12}-{month % 12 + 1}", pd.DataFrame({"id": [1], "x": month + 1})
        )
    definition = store.definition(make_context())
    month = max(months)
    batch = definition.get_batch(store.parameters(f"{2022 + month // 12}-{month % 12 + 1}"))
    expectation = as_expectation(dq_hb.Ratio("x", lag=lag, max=1), "id", severity="info")
    validation = batch.validate(expectation)
    references = [flag["reference"] for flag in validation.result["details"]["flags"]]
    assert references == ([month - lag + 1] if month - lag in months else [])
    assert not validation.success


def test_a_missing_month_is_named_and_a_late_one_is_found(store):
    january, february, march = steady(3)
    fill(store, ["2024-01", "2024-03"], [january, march])
    batch = store.definition(make_context()).get_batch(store.parameters("2024-03"))
    for level in ("critical", "warning"):
        validation = validate(batch, severity=level)
        assert (validation.success, severity(validation)) == (False, level)
        assert "The asset has no batch for 2024-02." in validation.result["observed_value"]
    window = validate(batch, dq_hb.RollingRange("revenue", window=3, tolerance=1))
    assert "2024-01. The asset has no batch for 2024-02." in window.result["observed_value"]
    store.put("2024-02", february)
    assert validate(batch).success


def test_the_first_period_and_the_first_year_are_unchecked(store):
    fill(store, ["2024-01", "2024-02"], steady(2))
    definition = store.definition(make_context())
    for period, lag, sentence in [
        ("2024-01", 1, "2024-01 is the asset's first period."),
        ("2024-02", 12, "The asset starts with 2024-01, after 2023-02."),
    ]:
        batch = definition.get_batch(store.parameters(period))
        validation = validate(batch, dq_hb.HB("revenue", lag=lag))
        assert (validation.success, severity(validation)) == (False, "warning")
        assert validation.result["observed_value"].endswith(sentence)


@pytest.mark.parametrize("prior", ["prior", "earlier_batches"])
def test_a_batch_with_no_time_could_not_run(store, prior):
    fill(store, ["2024-01"], steady(1))
    asset = store.definition(make_context()).data_asset
    if isinstance(store, Folder):
        batch = asset.add_batch_definition_path("one", "2024-01.csv").get_batch()
    else:
        batch = asset.add_batch_definition_whole_table("all").get_batch()
    expectations = [
        as_expectation(HB, "id", prior=prior, severity="warning"),
        as_expectation(dq_hb.Range("revenue", min=0), "id"),
    ]
    hb, positive = batch.validate(gx.ExpectationSuite("s", expectations)).results
    assert (hb.result["observed_value"], severity(hb)) == ("could not run", "critical")
    assert "'sales' has no year, month or day" in hb.exception_info["exception_message"]
    assert positive.success


def test_mistakes_could_not_run(tmp_path):
    store = Folder(tmp_path / "files")
    fill(store, ["2024-01", "2024-01_v2", "2024-02", "2024-03", "9999-99"], steady(5))
    batch = store.definition(make_context()).get_batch(store.parameters("2024-02"))
    for expectation, message in [
        (as_expectation(HB, "id"), "several files for 2024-01: 2024-01.csv, 2024-01_v2.csv"),
        (as_expectation(HB, "id", prior="finals"), "name='finals'"),
    ]:
        assert message in batch.validate(expectation).exception_info["exception_message"]
    (store.path / "2024-01_v2.csv").unlink()
    assert "key is needed" in batch.validate(as_expectation(HB)).exception_info["exception_message"]


def test_using_comes_before_the_asset_unless_the_expectation_names_that(store):
    january, february, final = steady(3)
    fill(store, ["2024-01", "2024-02"], [with_error(january, 1), february])
    batch = store.definition(make_context()).get_batch(store.parameters("2024-02"))
    suite = gx.ExpectationSuite(
        "s", [as_expectation(HB, "id"), as_expectation(HB, "id", prior="earlier_batches")]
    )
    with dq_hb.using(with_error(final, 2)):
        results = batch.validate(suite, result_format="COMPLETE").results
    assert [unexpected(each) for each in results] == [["U0002"], ["U0001"]]
    with dq_hb.using({}):
        assert "No baseline" in validate(batch).result["observed_value"]


@pytest.mark.parametrize("condition", [None, Column("sales") > 0])
def test_a_return_to_normal_is_not_flagged(store, condition):
    tables = steady(7)
    tables[2] = with_error(tables[2], 1)
    tables[5] = with_error(tables[5], 1)
    periods = [f"2024-0{month}" for month in range(1, 8)]
    fill(store, periods, tables)
    definition = store.definition(make_context())
    batches = [definition.get_batch(store.parameters(period)) for period in periods[1:]]
    flags = [unexpected(validate(batch, row_condition=condition)) for batch in batches]
    assert flags == [[], ["U0001"], [], [], ["U0001"], []]


def test_a_query_asset_with_rows_that_have_no_date(warehouse):
    january, february, undated = steady(3)
    fill(warehouse, ["2024-01", "2024-02", None], [january, with_error(february, 1), undated])
    definition = warehouse.definition(make_context(), query="SELECT * FROM responses")
    assert unexpected(validate(definition.get_batch({"year": 2024, "month": 2}))) == ["U0001"]


@each_edit
def test_every_edit_finds_the_same_in_a_batch_as_in_a_table(tmp_path, edit):
    current, prior = panel()
    prior["revenue undecided"] = prior.id == "U0000"
    store = Warehouse(f"sqlite:///{tmp_path}/data.db")
    fill(store, ["2024-01", "2024-02"], [prior, current])
    definition = store.definition(make_context())
    january, february = (definition.get_batch({"year": 2024, "month": month}) for month in (1, 2))
    with dq_hb.using(january):
        assert unexpected(validate(february, edit)) == flagged(edit.run(current, prior, key="id"))


def test_batches_of_any_kind_by_lag(store):
    month, year, current = steady(3)
    fill(store, ["2023-05", "2024-05"], [with_error(year, 2), current])
    context = make_context()
    definition = store.definition(context)
    frames = context.data_sources.add_pandas("p").add_dataframe_asset("a")
    earlier = {
        1: frames.add_batch_definition_whole_dataframe("b").get_batch(
            {"dataframe": with_error(month, 1)}
        ),
        12: definition.get_batch(store.parameters("2023-05")),
    }
    edits = [HB, dq_hb.HB("revenue", c=50, lag=12)]
    suite = gx.ExpectationSuite("s", [as_expectation(edit) for edit in edits])
    batch = definition.get_batch(store.parameters("2024-05"))
    with dq_hb.using(earlier, key="id"):
        results = batch.validate(suite, result_format="COMPLETE").results
    assert [unexpected(each) for each in results] == [["U0001"], ["U0002"]]
    with dq_hb.using(earlier[1], key="id"):
        results = batch.validate(suite).results
    assert "no table for lag 12" in results[1].exception_info["exception_message"]


def test_a_given_file_is_read_again(tmp_path):
    store, (january, february) = Folder(tmp_path / "files"), steady(2)
    fill(store, ["2024-01", "2024-02"], [with_error(january, 1), february])
    definition = store.definition(make_context())
    with dq_hb.using(definition.get_batch(store.parameters("2024-01"))):
        assert not validate(definition.get_batch()).success
        store.put("2024-01", january)
        assert validate(definition.get_batch()).success


def test_a_stored_checkpoint_needs_no_using_and_its_docs_lead_with_the_key(store, tmp_path):
    tables = [table.rename(columns={"id": "utility_id"}) for table in steady(3)]
    tables[2].loc[:24, "revenue"] *= 1000
    fill(store, ["2024-01", "2024-02", "2024-03"], tables)
    context = make_context(mode="file", project_root_dir=tmp_path)
    suite = context.suites.add(gx.ExpectationSuite("s", [as_expectation(HB, "utility_id")]))
    validation = gx.ValidationDefinition(name="v", data=store.definition(context), suite=suite)
    context.validation_definitions.add(validation)
    actions = [gx.checkpoint.UpdateDataDocsAction(name="docs")]
    context.checkpoints.add(
        gx.Checkpoint(name="c", validation_definitions=[validation], actions=actions)
    )
    code = """
import great_expectations as gx, dq_hb.gx
run = gx.get_context(mode="file", project_root_dir=".").checkpoints.get("c").run()
print([each.result["unexpected_count"] for each in list(run.run_results.values())[0].results])
"""
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert json.loads(output) == [25]

    [page] = tmp_path.glob("gx/uncommitted/data_docs/*/validations/**/*.html")
    text = " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page.read_text())).split())
    assert "Earlier batches of the asset: 2024-02." in text
    assert "The table has the 20 highest-scoring of 25 flagged units." in text
    assert re.search(r"\. utility_id reason value reference lower upper U00\d\d high", text)
