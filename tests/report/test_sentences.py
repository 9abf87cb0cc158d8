"""A flag's sentence is plain and true."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dq_hb
from dq_hb.report.flags import explained
from dq_hb.report.period import Report
from dq_hb.report.sentences import number, passing
from tests.support import WITH_LIMITS, each_edit, panel
from tests.surveys import Office, responses


@pytest.mark.parametrize(
    ("edit", "value", "sentence"),
    [
        (dq_hb.Ratio("x", min=0.5, max=2.0624), 117_885, "x 117,885 is 75% below October 2020 (480,119); 241,000 to 990,000 would pass"),
        (dq_hb.Ratio("x", max=2), 480_000_000, "x 480,000,000 is 1,000 times October 2020 (480,119); 0 to 960,000 would pass; probably a unit error, 1,000 times too large"),
        (dq_hb.Ratio("x", min=0.5), 4_800, "x 4,800 is 1/100 of October 2020 (480,119); 241,000 or more would pass; possibly a unit error, 100 times too small"),
        (dq_hb.Ratio("x", min=0.5), 0, "x is 0, but was 480,119 in October 2020; 241,000 or more would pass"),
        (dq_hb.Ratio("x", min=0.5), -7, "x is -7, but was 480,119 in October 2020; 241,000 or more would pass"),
        (dq_hb.Ratio("x", min=1.2), 480_119, "x 480,119 is the same as October 2020 (480,119), which is too low; 577,000 or more would pass"),
        (dq_hb.Ratio("x", min=0.5), np.inf, "x is infinite"),
        (dq_hb.Ratio("x", against="y", min=0.1), 0, "x is 0, while y is 500; 50 or more would pass"),
        (dq_hb.Ratio("x", against="y", max=1), 900, "x 900 is 1.8 times y (500), where 0.5 times is expected; 500 or less would pass"),
        (dq_hb.Ratio("x", against="y", max=1), 250_000, "x 250,000 is 500 times y (500), where 0.5 times is expected; 500 or less would pass; probably a unit error in one of the two, by a factor of 1,000"),
        (dq_hb.Range("x", min=0), -1234.5, "x -1,234.5 is too low; 0 or more would pass"),
    ],
)  # fmt: skip
def test_sentences(edit, value, sentence):
    prior = pd.DataFrame({"id": [1, 2], "x": [480_119, 1], "y": [500, 2]})
    result = edit.run(prior.assign(x=[value, 1]), prior, key="id")
    flags = explained(result, "October 2020" if edit.lags else None).filter(row=0)
    assert list(flags["explanation"]) == [sentence]


def test_a_rolling_range_names_the_end_that_a_value_is_beyond():
    def period(*values):
        return pd.DataFrame({"id": [1, 2], "x": values})

    edit = dq_hb.RollingRange("x", window=2, tolerance=0)
    result = edit.run(period(50, 300), {1: period(100, 100), 2: period(200, 200)}, key="id")
    assert list(explained(result)["explanation"]) == [
        "x 50 is 50% below its lowest earlier value (100); 100 to 200 would pass",
        "x 300 is 50% above its highest earlier value (200); 100 to 200 would pass",
    ]


def last_sentence(folder, factors):
    """What is said of a unit after so many months, none of which is reviewed."""
    edit = dq_hb.AdaptiveHB("revenue", related="sales", zeros="flag")
    office = Office(folder, [edit], finalise="unattended")
    for month, factor in enumerate([1, 1, 1, *factors], 1):
        period = f"2024-{month:02}"
        table = responses(period)
        table.loc[7, "revenue"] *= factor
        office.deliver(period, table)
    office.cli("run")
    [flag] = Report(office.review(period)).flags.filter(unit="U07").to_dicts()
    assert (flag["unit_error"] is not None) == ("a unit error" in flag["explanation"])
    return flag["explanation"]


def test_a_decline_over_months_is_no_unit_error(tmp_path):
    sentence = last_sentence(tmp_path, [0.2, 0.03, 0.005, 0.001])
    assert "unit error" not in sentence
    assert "has been flagged and not reviewed for the last 3 periods" in sentence


def test_a_thousandfold_slip_that_goes_on_is_still_one(tmp_path):
    sentence = last_sentence(tmp_path, [1000, 1000])
    assert "probably a unit error, 1,000 times too large" in sentence
    assert "the period before, which was flagged and not reviewed" in sentence


@given(st.floats(1e-3, 1e14), st.floats(1e-6, 10))
def test_what_is_said_to_pass_does(lower, width):
    upper = lower * (1 + width)
    said = pl.DataFrame({"lower": lower, "upper": upper}).select(passing()).item()
    low, high = (float(text.replace(",", "")) for text in said.split(" to "))
    assert lower * (1 - 1e-11) <= low <= high <= upper * (1 + 1e-11)
    assert high - low > 0.97 * (upper - lower)


@given(st.integers(-(10**14), 10**14))
def test_whole_numbers_keep_every_digit(value):
    assert pl.select(number(pl.lit(float(value)))).item() == f"{value:,}"


@each_edit
def test_every_edit_has_a_sentence_per_flag(edit):
    flags = explained(edit.run(*panel(), key="id"))
    limits = " would pass" if edit in WITH_LIMITS.values() else ""
    assert flags["explanation"].str.contains(f"^(revenue|sales|state) .*{limits}").all()
    assert not flags["explanation"].str.contains(r"(?i)\b(nan|inf|null|none)\b|  ").any()
