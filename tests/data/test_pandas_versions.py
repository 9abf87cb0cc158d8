"""What pandas 3 gives for nothing, and pandas 2 must give too."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.data.pandas_versions import text_array
from dq_hb.data.table import Table, records
from dq_hb.evaluation import plant
from dq_hb.imputation import Chain, Mean
from tests.support import EDITS, each_edit, panel

DEFAULT_TEXT = pd.Series(["text"]).dtype


def overwrite(table):
    """Change every cell where it lies, as `table.loc[...] = ...` does."""
    for place in range(table.shape[1]):
        table.iloc[1:, place] = table.iloc[0, place]


@each_edit
def test_no_table_of_a_result_sees_later_changes(edit):
    expected = edit.run(*panel(), key="id")
    current, prior = panel()
    result = edit.run(current, prior, key="id")
    overwrite(current)
    overwrite(prior)
    for name in ("units", "flags", "bounds", "exits"):
        pd.testing.assert_frame_equal(getattr(result, name), getattr(expected, name))
    assert str(result.summary) == str(expected.summary)


@each_edit
def test_changing_a_results_table_changes_no_other(edit):
    current, prior = panel()
    result = edit.run(current, prior, key="id")
    overwrite(result.units)
    pd.testing.assert_frame_equal(current, panel()[0])
    pd.testing.assert_frame_equal(prior, panel()[1])
    pd.testing.assert_frame_equal(result.flags, edit.run(current, prior, key="id").flags)


def test_changing_a_filled_table_changes_no_other():
    current, _ = panel()
    imputation = Chain([Mean("revenue")]).run(current, key="id")
    overwrite(imputation.table)
    pd.testing.assert_frame_equal(current, panel()[0])
    assert imputation.cells.unit.tolist() == ["U0005"]


def test_changing_a_planted_table_changes_no_other():
    truth, _ = panel()
    planted, expected = (plant(table, "revenue", rate=0.1) for table in (truth, panel()[0]))
    overwrite(planted.y3)
    pd.testing.assert_frame_equal(truth, panel()[0])
    pd.testing.assert_frame_equal(planted.y2, expected.y2)


@given(st.lists(st.sampled_from(["a", "", "None", "nan", None, np.nan])))
def test_missing_text_stays_missing(values):
    table = pd.DataFrame({"text": text_array(np.array(values, object))})
    assert table.text.dtype == DEFAULT_TEXT
    column = pl.from_pandas(table)["text"]
    assert column.dtype == pl.String
    assert column.to_list() == [value if isinstance(value, str) else None for value in values]


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
@pytest.mark.parametrize("first", ["a", 1], ids=["text", "mixed"])
def test_a_missing_label_is_no_word(missing, first):
    table = Table(pd.DataFrame({"id": [missing, first, "nan"]}), "the table")
    assert table.labels(["id"])["id"].to_list() == [None, str(first), "nan"]


def test_every_kind_of_missing_label_is_one_stratum():
    current, prior = panel()
    states = np.resize(np.array(["CA", None, np.nan, pd.NA], object), len(current))
    current["state"] = pd.Series(states, dtype=object)
    assert len(EDITS["hb"].run(current, prior, key="id").bounds) == 2


def test_a_missing_date_is_no_word():
    table = pd.DataFrame({"day": pd.to_datetime(["2024-01-31", None])})
    assert records(table) == [{"day": "2024-01-31"}, {"day": None}]
    assert records(table[1:]) == [{"day": None}]


def test_a_suites_text_has_the_default_type_and_real_gaps():
    suite = dq_hb.Suite([EDITS["hb"], EDITS["rules"]])
    flags = suite.run(*panel(), key="id").flags
    assert set(flags[["edit", "id", "status", "reason", "field"]].dtypes) == {DEFAULT_TEXT}
    assert set(flags.field.isna().groupby(flags.edit).mean()) == {0, 1}
