"""The range, rolling range and fixed ratio edits."""

import numpy as np
import pandas as pd
import pytest

import dq_hb


def table(**columns):
    frame = pd.DataFrame(columns)
    return frame.assign(id=frame.index)


def reasons(result):
    """Each unit's reason, with "-" for an accepted one."""
    return list(result.units.reason.fillna("-"))


def test_range():
    current = table(x=[0, 10, -1e-300, 11, np.nan, np.inf, 500])
    result = dq_hb.Range("x", min=0, max=10).run(current, key="id")
    assert reasons(result) == ["-", "-", "low", "high", "missing", "infinite", "high"]
    assert list(result.flags.id) == [5, 6, 3, 2]
    assert list(result.units.loc[0, ["lower", "upper"]]) == [0, 10]


def test_an_open_range_still_flags_infinity():
    assert reasons(dq_hb.Range("x", min=0).run(table(x=[1e300, np.inf]))) == ["-", "infinite"]


def test_rolling_range():
    history = {
        1: table(x=[100, 100, 100, 100, 0, 0, 100, np.nan, -100]),
        3: table(x=[200, 200, 200, 200, 0, 0, 200, np.nan, -100]),
        4: table(x=[1e9] * 10),
    }
    current = table(x=[65, 270, 64.9, 270.1, 0, 5, 0, 7, -130, 1])
    result = dq_hb.RollingRange("x", window=3).run(current, history, key="id")
    assert reasons(result) == [
        "-", "-", "low", "high", "both_zero", "rose_from_zero", "fell_to_zero", "missing", "-", "new_unit",
    ]  # fmt: skip
    assert list(result.units.reference[2:4]) == [100, 200]
    assert "Only 2 of 3 earlier periods" in str(result.summary)


def test_fixed_ratio_of_two_columns():
    current = table(y=[0.3, 1.8, 0.29, 1.9, 0, 0, 5, -1, 1], x=[3, 3, 3, 3, 0, 3, 0, 3, -3])
    result = dq_hb.Ratio("y", against="x", min=0.1, max=0.6).run(current, key="id")
    assert reasons(result) == [
        "-", "-", "low", "high", "both_zero", "fell_to_zero", "rose_from_zero", "changed_sign", "changed_sign",
    ]  # fmt: skip
    assert list(result.units.loc[3, ["lower", "upper"]]) == pytest.approx([0.3, 1.8])


def test_fixed_ratio_of_two_periods():
    result = dq_hb.Ratio("x", max=2).run(table(x=[0, 20, 21, 1]), table(x=[10, 10, 10]), key="id")
    assert reasons(result) == ["-", "-", "high", "new_unit"]


def test_ratio_limits_come_from_each_stratums_quartiles():
    ratios = np.array([1, 1.6, 1.7, 1.8, 1.9, 2, 2.1, 2.2, 2.3, 2.4, 9])
    current = table(y=[*ratios, *3 * ratios], x=1.0, group=["a"] * 11 + ["b"] * 11)
    result = dq_hb.Ratio("y", against="x", by="group", c=2).run(current, key="id")
    assert sorted(result.flags.id) == [0, 10, 11, 21]
    assert list(result.units.upper[[0, 11]]) == pytest.approx([2.5, 7.5])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: dq_hb.Range("x"), "give min, max or both"),
        (lambda: dq_hb.Range("x", min=2, max=1), "above max"),
        (lambda: dq_hb.Ratio("x", max=2, by="state"), "by is for limits from quartiles"),
        (lambda: dq_hb.RollingRange("x", tolerance=-1), "tolerance"),
    ],
)
def test_bad_parameters(make, message):
    with pytest.raises(dq_hb.DefinitionError, match=message):
        make()
