"""Several edits of one kind in a model."""

# ruff: noqa: RUF012

import great_expectations as gx
import pandas as pd
import pandera.pandas as pa
import pandera.polars as pa_polars
import polars as pl
import pytest
from pandera.errors import SchemaErrors

import dq_hb
from dq_hb.pandera import as_check
from tests.support import clean_panel

backends = pytest.mark.parametrize(
    ("api", "convert"), [(pa, lambda table: table), (pa_polars, pl.from_pandas)], ids=["pd", "pl"]
)
MONTH = {"column": "revenue", "key": "id", "c": 50}
YEAR = MONTH | {"lag": 12}


def model_with(api, **config):
    fields = {"__annotations__": {"id": str}, "Config": type("Config", (), config)}
    return type("Model", (api.DataFrameModel,), fields)


def failed_ids(schema, table):
    with pytest.raises(SchemaErrors) as raised:
        schema.validate(table, lazy=True)
    cases = raised.value.failure_cases["failure_case"]
    return sorted(case.split(",")[0].removeprefix("id=") for case in cases)


@backends
@pytest.mark.parametrize("several", [list, tuple])
def test_last_month_and_last_year_through_inheritance_and_yaml(api, convert, several):
    current, month = clean_panel()
    year = month.copy()
    month.loc[7, "revenue"] *= 1000
    year.loc[8, "revenue"] *= 1000
    current.loc[9, "sales"] *= 1000
    parent = model_with(api, hb_edit=several([MONTH, YEAR]))

    class Child(parent):
        class Config:
            hb_edit = [MONTH | {"column": "sales"}, YEAR]

    class Grandchild(Child):
        pass

    saved = api.DataFrameSchema.from_yaml(Grandchild.to_yaml())
    assert len(saved.checks) == 3
    with dq_hb.using({1: convert(month), 12: convert(year)}):
        assert failed_ids(parent, convert(current)) == ["U0007", "U0008"]
        for schema in (Child, Grandchild, saved):
            assert failed_ids(schema, convert(current)) == ["U0007", "U0008", "U0009"]
    with dq_hb.using(month), pytest.raises(SchemaErrors, match="no table for lag 12"):
        parent.validate(convert(current), lazy=True)


@backends
@pytest.mark.filterwarnings("ignore::pandera.errors.SchemaWarning")
def test_each_edit_keeps_its_options_beside_panderas_own_checks(api, convert):
    soft, hard = {"column": "x", "max": 5, "raise_warning": True}, {"column": "x", "min": 0}
    model = model_with(api, range_edit=[soft, hard | {"key": "id"}])
    table = convert(pd.DataFrame({"id": ["a", "b"], "x": [9, -1]}))
    assert failed_ids(model, table) == ["b"]
    assert failed_ids(api.DataFrameSchema.from_yaml(model.to_yaml()), table) == ["b"]
    both = model_with(api, range_edit=[soft, hard], not_equal_to=3).to_schema()
    assert [check.name for check in both.checks] == ["not_equal_to", "range_edit", "range_edit"]


def test_a_list_of_columns_is_still_one_edit():
    [check] = model_with(pa, bacon_edit=["revenue", "sales"]).to_schema().checks
    assert check.runner.edit == dq_hb.Bacon(["revenue", "sales"])


@backends
def test_setting_an_edit_twice_is_refused(api, convert):
    class Twice(api.DataFrameModel):
        class Config:
            hb_edit = MONTH
            hb_edit = YEAR

    with pytest.raises(dq_hb.DefinitionError, match=r"Twice.Config: hb_edit is set more than once"):
        Twice.validate(convert(clean_panel()[0]))


@pytest.mark.parametrize("in_a_plain_base", [False, True])
@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"hb_edit": []}, "cannot switch off"),
        ({"hb_edit": None}, "cannot switch off"),
        ({"hb_edit": [MONTH, "sales"]}, "hb_edit: each edit should be a dictionary"),
        ({"hb_edit": [MONTH, YEAR | {"lagg": 3}]}, "hb_edit: .*Did you mean 'lag'"),
        ({"hb_edit": MONTH, "hb_edit_2": YEAR}, r"write hb_edit = \["),
    ],
)
def test_mistakes_are_refused(config, message, in_a_plain_base):
    base = type("Base", (), config)

    class Model(pa.DataFrameModel):
        Config = type("Config", (base,), {}) if in_a_plain_base else base

    with pytest.raises(dq_hb.DefinitionError, match=message):
        Model.to_schema()


def test_a_list_under_one_name_in_yaml_says_what_to_write():
    text = "schema_type: dataframe\ncolumns: {}\nchecks: {hb_edit: [{column: x}, {column: y}]}"
    with pytest.raises(dq_hb.DefinitionError, match="its own entry"):
        pa.DataFrameSchema.from_yaml(text)


@pytest.mark.parametrize("wrap", [lambda batch: batch, lambda batch: {1: batch}])
def test_a_gx_batch_is_refused(wrap):
    current, prior = clean_panel()
    asset = gx.get_context(mode="ephemeral").data_sources.add_pandas("p").add_dataframe_asset("a")
    batch = asset.add_batch_definition_whole_dataframe("b").get_batch({"dataframe": prior})
    with pytest.raises(dq_hb.DefinitionError, match="is a GX batch"):
        as_check(dq_hb.HB("revenue"), wrap(batch), "id")
    model = model_with(pa, hb_edit=MONTH | {"raise_warning": True})
    with dq_hb.using(wrap(batch)), pytest.raises(SchemaErrors, match="is a GX batch"):
        model.validate(current, lazy=True)
    with dq_hb.using(batch.head(fetch_all=True).data):
        assert len(model.validate(current)) == len(current)
