import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.evaluation import KINDS, plant
from tests.support import clean_panel

COLUMNS = ["revenue", "sales", "state"]


@given(seed=st.integers(0, 10_000), rate=st.floats(0, 0.3), missing=st.floats(0, 0.3))
def test_the_list_of_errors_is_exactly_what_changed(seed, rate, missing):
    truth, prior = clean_panel(200)
    before = truth.copy()
    planted = plant(truth, COLUMNS, rate=rate, missing=missing, prior=prior, key="id", seed=seed)
    pd.testing.assert_frame_equal(truth, before)
    pd.testing.assert_frame_equal(planted.y2.fillna(truth), truth)
    assert planted.y2.isna().equals(planted.y3.isna())
    for column in COLUMNS:
        errors = planted.errors[planted.errors.column == column]
        assert list(errors.row) == list(np.flatnonzero(planted.y3[column] != truth[column]))
        blanks = (errors.kind == "missing").sum()
        assert blanks == pytest.approx(200 * missing, abs=1)
        assert len(errors) - blanks == pytest.approx(rate * (200 - blanks), abs=1)


def test_a_seed_fixes_the_errors_for_either_kind_of_table():
    truth, prior = clean_panel(2000)
    first, again, other = (
        plant(table, COLUMNS, prior=prior, key="id", seed=seed)
        for table, seed in ((truth, 1), (pl.from_pandas(truth), 1), (truth, 2))
    )
    pd.testing.assert_frame_equal(first.y3, again.y3)
    assert not first.y3.equals(other.y3)
    assert set(first.errors.kind) == set(KINDS)


@pytest.mark.parametrize(
    ("kind", "possible"),
    [
        ("thousand", {1234500, 1.2345}),
        ("tenfold", {12345, 123.45}),
        ("lost_digit", {234.5, 134.5, 124.5, 123.5}),
        ("swapped_digits", {2134.5, 1324.5, 1243.5}),
        ("wrong_sign", {-1234.5}),
        ("repeated", {1000}),
        ("accumulated", {2234.5}),
        ("swapped_fields", {7}),
    ],
)
def test_what_each_mistake_makes_of_a_value(kind, possible):
    truth = pd.DataFrame({"id": range(200), "x": 1234.5, "y": 7})
    options = {"rate": {"x": 1}, "kinds": [kind], "prior": truth.assign(x=1000), "key": "id"}
    y3 = plant(truth, ["x", "y"], **options).y3
    assert set(y3.x.round(6)) == possible
    assert set(y3.y) == {1234.5 if kind == "swapped_fields" else 7}


def test_slips_are_moderate_and_zeros_are_left_alone():
    truth = pd.DataFrame({"x": [0, 100] * 200})
    y3 = plant(truth, "x", rate=1, kinds=["slip"]).y3
    assert (y3.x[::2] == 0).all()
    assert np.maximum(y3.x[1::2] / 100, 100 / y3.x[1::2]).between(1.1, 3).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kinds": ["thousnad"]}, "Did you mean 'thousand'"),
        ({"rate": 5}, "from 0 to 1"),
        ({"missing": {"sale": 0.1}}, "Did you mean 'sales'"),
    ],
)
def test_mistaken_settings_are_refused(options, message):
    with pytest.raises(dq_hb.DefinitionError, match=message):
        plant(clean_panel()[0], COLUMNS, **options)


def test_a_shared_error_has_one_factor_in_all_of_its_records_columns():
    truth, _ = clean_panel()
    columns = ["revenue", "sales"]
    planted = plant(truth, columns, kinds=["slip"], shared=1)
    rows = planted.errors.row[planted.errors.kind == "shared"]
    factors = (planted.y3[columns] / truth[columns]).iloc[rows]
    assert len(rows) > 20
    assert list(factors.revenue) == pytest.approx(list(factors.sales))
