import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pandera.pandas as pa
import pandera.polars as pa_polars
import polars as pl
import pytest
from pandera.config import ValidationDepth, config_context
from pandera.errors import SchemaDefinitionError, SchemaErrors, SchemaWarning

import dq_hb
from dq_hb.pandera import as_check
from tests.support import (
    EDITS,
    QUESTIONNAIRE_RULES,
    clean_panel,
    each_edit,
    flagged,
    panel,
    questionnaire,
)

backends = pytest.mark.parametrize(
    ("api", "convert"), [(pa, lambda table: table), (pa_polars, pl.from_pandas)], ids=["pd", "pl"]
)


def failures(schema, table):
    with pytest.raises(SchemaErrors) as raised:
        schema.validate(table, lazy=True)
    return raised.value.failure_cases


def failed_ids(schema, table):
    cases = failures(schema, table)["failure_case"]
    return sorted(case.split(",")[0].removeprefix("id=") for case in cases)


@backends
@each_edit
def test_in_a_schema_a_model_and_yaml(api, convert, edit):
    current, prior = panel()
    expected = flagged(edit.run(current, prior, key="id"))
    current, prior = convert(current), convert(prior)
    schema = api.DataFrameSchema(checks=[as_check(edit, prior=prior, key="id")])
    assert failed_ids(schema, current) == expected

    class Model(api.DataFrameModel):
        id: str
        Config = type("Config", (), {f"{edit.kind}_edit": edit.settings() | {"key": "id"}})

    with dq_hb.using(prior):
        assert failed_ids(Model, current) == expected
        assert failed_ids(api.DataFrameSchema.from_yaml(schema.to_yaml()), current) == expected


@pytest.mark.parametrize(
    "index", [None, [0] * 400, pd.MultiIndex.from_product([range(20), range(20)])]
)
def test_one_bad_row_in_a_wide_table_is_one_failure_case(index):
    current, prior = clean_panel()
    current[[f"other_{n}" for n in range(36)]] = np.nan
    current.loc[7, "revenue"] = 5_300_000
    current.index = current.index if index is None else index
    schema = pa.DataFrameSchema(checks=[as_check(dq_hb.HB("revenue", c=50), prior, "id")])
    [case] = failures(schema, current).to_dict("records")
    assert case["failure_case"] == "id=U0007, revenue=5300000 (high)"
    assert (case["column"], case["index"]) == ("revenue", current.index[7])


@backends
def test_clean_data_passes_and_flagged_rows_can_be_dropped(api, convert):
    current, prior = clean_panel()
    checks = [as_check(dq_hb.HB("revenue", c=50), prior, "id")]
    assert len(api.DataFrameSchema(checks=checks).validate(convert(current))) == 400
    current.loc[7, "revenue"] *= 1000
    schema = api.DataFrameSchema(checks=checks, drop_invalid_rows=True)
    assert set(current.id) - set(schema.validate(convert(current), lazy=True)["id"]) == {"U0007"}


def test_a_soft_edit_warns():
    current, prior = panel()
    schema = pa.DataFrameSchema(checks=[as_check(EDITS["hb"], prior, "id", raise_warning=True)])
    with pytest.warns(SchemaWarning, match="id=U0000"):
        schema.validate(current)


@backends
def test_a_missing_prior_table_is_an_error_even_for_a_soft_edit(api, convert):
    schema = api.DataFrameSchema(checks=[as_check(EDITS["hb"], key="id", raise_warning=True)])
    with pytest.raises(SchemaErrors, match="the prior table is missing") as raised:
        schema.validate(convert(panel()[0]), lazy=True)
    assert [error.reason_code.name for error in raised.value.schema_errors] == ["CHECK_ERROR"]


@backends
@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("hb_edit", {"column": "revenue", "key": "id"}, "the prior table is missing"),
        ("hb_edit", {"column": "revenue", "key": "id", "raise_warning": True}, "is missing"),
        ("range_edit", {"column": "revenu", "min": 0}, "Did you mean"),
    ],
)
def test_dropping_rows_does_not_hide_an_edit_that_could_not_run(
    api, convert, name, settings, message
):
    class Model(api.DataFrameModel):
        sales: float = api.Field(gt=1000, nullable=True)  # so that there are rows to drop too
        Config = type("Config", (), {name: settings, "drop_invalid_rows": True})

    check = getattr(api.Check, name)(**settings)
    for schema in (Model, api.DataFrameSchema(checks=[check], drop_invalid_rows=True)):
        with pytest.raises(SchemaErrors, match=message):
            schema.validate(convert(panel()[0]), lazy=True)


@backends
def test_a_column_that_drops_rows_does_not_hide_a_misplaced_edit(api, convert):
    column = api.Column(checks=as_check(EDITS["range"]), nullable=True, drop_invalid_rows=True)
    with pytest.raises(SchemaDefinitionError, match="needs the whole table"):
        api.DataFrameSchema({"revenue": column}).validate(convert(panel()[0]), lazy=True)


def test_the_narwhals_backend_raises_what_it_cannot_drop():
    code = """
import pandas as pd, polars as pl, pandera.pandas, pandera.polars, dq_hb.pandera
for api, frame in ((pandera.pandas, pd.DataFrame), (pandera.polars, pl.DataFrame)):
    for edit in (dq_hb.HB("x"), dq_hb.Range("x", min=0)):
        schema = api.DataFrameSchema(checks=[dq_hb.pandera.as_check(edit)], drop_invalid_rows=True)
        try:
            schema.validate(frame({"x": [1, -1]}), lazy=True)
        except pandera.errors.SchemaErrors as errors:
            print(errors.schema_errors[0].reason_code.name)
"""
    env = os.environ | {"PANDERA_USE_NARWHALS_BACKEND": "True"}
    output = subprocess.check_output([sys.executable, "-c", code], env=env, text=True)
    assert output.split() == ["CHECK_ERROR", "DATAFRAME_CHECK"] * 2


@backends
def test_a_model_keeps_the_edits_that_it_inherits(api, convert):
    current, prior = clean_panel()
    current.loc[7, "revenue"] *= 1000
    current.loc[9, "sales"] *= 1000

    class Revenue(api.DataFrameModel):
        id: str
        Config = type("Config", (), {"hb_edit": {"column": "revenue", "key": "id", "c": 50}})

    class SalesConfig:
        hb_edit = {"column": "sales", "key": "id", "c": 50}  # noqa: RUF012

    class Child(Revenue):
        Config = SalesConfig

    class Grandchild(Child):
        Config = type("Config", (), {"hb_edit": dict(Revenue.Config.hb_edit)})

    class Sales(api.DataFrameModel):
        Config = type("Config", (SalesConfig,), {})

    class Both(Revenue, Sales):
        pass

    with dq_hb.using(prior):
        for schema in (Child, Grandchild, Both, api.DataFrameSchema.from_yaml(Child.to_yaml())):
            assert failed_ids(schema, convert(current)) == ["U0007", "U0009"]
        assert failed_ids(Revenue, convert(current)) == ["U0007"]
        assert failed_ids(Sales, convert(current)) == ["U0009"]


def test_inherited_edits_that_differ_only_in_their_tables_both_run():
    current, prior = clean_panel()
    stray = prior.assign(revenue=prior.revenue.mask(prior.index == 7, 0.001))
    settings = {"column": "revenue", "key": "id", "c": 50}

    class Parent(pa.DataFrameModel):
        Config = type("Config", (), {"hb_edit": settings | {"prior": stray}})

    class Child(Parent):
        Config = type("Config", (), {"hb_edit": settings | {"prior": prior}})

    assert len(Child.to_schema().checks) == 2
    assert failed_ids(Child, current) == ["U0007"]


def test_the_first_period_warns():
    schema = pa.DataFrameSchema(checks=[as_check(EDITS["hb"], {}, "id")])
    with pytest.warns(SchemaWarning, match="No baseline"):
        schema.validate(panel()[0])


@backends
@pytest.mark.parametrize("option", ["head", "tail", "sample"])
def test_a_sample_is_refused(api, convert, option):
    current = convert(panel()[0])
    with pytest.raises(SchemaDefinitionError, match="whole table"):
        api.DataFrameSchema(checks=[as_check(EDITS["range"])]).validate(current, **{option: 50})
    assert len(api.DataFrameSchema().validate(current, **{option: 50})) == len(current)


def test_a_lazy_frame_is_refused_unless_its_data_is_checked():
    current = pl.from_pandas(panel()[0]).lazy()
    schema = pa_polars.DataFrameSchema(checks=[as_check(EDITS["range"], key="id")])
    with pytest.raises(SchemaDefinitionError, match="collect"):
        schema.validate(current)
    with config_context(validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        assert failed_ids(schema, current) == flagged(EDITS["range"].run(current, key="id"))


def test_an_edit_on_a_column_says_where_it_belongs():
    schema = pa.DataFrameSchema(
        {"revenue": pa.Column(checks=as_check(EDITS["range"]), nullable=True)}
    )
    with pytest.raises(SchemaErrors, match="needs the whole table"):
        schema.validate(panel()[0], lazy=True)


@pytest.mark.parametrize("narwhals", ["False", "True"])
def test_two_edits_of_one_kind_come_back_in_a_new_process(tmp_path, narwhals):
    current, prior = panel()
    edits = [dq_hb.HB("revenue", c=4), dq_hb.HB("revenue", c=40)]
    pa.DataFrameSchema(checks=[as_check(edit, prior, "id") for edit in edits]).to_yaml(
        tmp_path / "schema.yaml"
    )
    current.to_parquet(tmp_path / "current"), prior.to_parquet(tmp_path / "prior")
    code = """
import pandas as pd, pandera.pandas as pa, dq_hb.pandera
with dq_hb.using(pd.read_parquet("prior")):
    try:
        pa.DataFrameSchema.from_yaml("schema.yaml").validate(pd.read_parquet("current"), lazy=True)
    except pa.errors.SchemaErrors as errors:
        print([len(error.failure_cases) for error in errors.schema_errors])
"""
    env = os.environ | {"PANDERA_USE_NARWHALS_BACKEND": narwhals}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env, text=True)
    assert output.strip() == str([len(edit.run(current, prior, key="id").flags) for edit in edits])


@backends
def test_the_whole_rule_language_and_float32(api, convert):
    table, wrong = questionnaire()
    schema = api.DataFrameSchema(checks=[as_check(dq_hb.Rules(QUESTIONNAIRE_RULES), key="id")])
    assert failed_ids(schema, convert(table)) == wrong
