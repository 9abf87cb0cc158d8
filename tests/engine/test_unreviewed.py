"""With no finals, last period's error must not get its unit flagged again."""

import numpy as np
import polars as pl
import pytest

import dq_hb
from dq_hb.engine.unreviewed import lags_to_load, mark_earlier_flags
from tests.surveys import responses

MONTHS = [f"{year}-{month:02}" for year in (2021, 2022, 2023, 2024) for month in range(1, 13)]


def flagged_months(edit, errors, convert=lambda table: table):
    """The months of the last two years in which each unit is flagged."""
    suite = dq_hb.Suite([edit])
    tables = [convert(responses(month, **errors.get(month, {}))) for month in MONTHS]
    flagged = {}
    for now in range(24, 48):
        earlier = {lag: tables[now - lag] for lag in lags_to_load(suite) if lag <= now}
        earlier = mark_earlier_flags(suite, earlier, "id", current=tables[now])
        result = edit.run(tables[now], earlier, key="id")
        assert result.summary.excluded == 0
        for unit in result.flags.id:
            flagged.setdefault(unit, []).append(MONTHS[now])
    return flagged


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas], ids=["pandas", "polars"])
@pytest.mark.parametrize(
    "edit",
    [
        dq_hb.HB("revenue", c=30),
        dq_hb.HB("revenue", c=30, lag=12),
        dq_hb.Ratio("revenue", min=0.5, max=2),
        dq_hb.AdaptiveHB("revenue", c=30),
    ],
    ids=repr,
)
def test_an_error_is_flagged_once(edit, convert):
    errors = {"2023-03": {"U07": 1000}, "2023-08": {"U09": 0.001}}
    assert flagged_months(edit, errors, convert) == {"U07": ["2023-03"], "U09": ["2023-08"]}


@pytest.mark.parametrize(
    ("factors", "flagged"),
    [
        ({"2023-03": 1000, "2023-04": 0.001}, ["2023-03", "2023-04"]),
        ({month: 3 for month in MONTHS if month >= "2023-03"}, ["2023-03"]),
    ],
    ids=["one error after another", "a real change"],
)
def test_only_a_return_to_normal_is_spared(factors, flagged):
    errors = {month: {"U07": factor} for month, factor in factors.items()}
    assert flagged_months(dq_hb.HB("revenue", c=30), errors) == {"U07": flagged}


def test_an_error_that_comes_back_is_not_taken_for_the_normal():
    errors = {"2023-03": {"U07": 1000}, "2023-05": {"U07": 1000}}
    assert flagged_months(dq_hb.HB("revenue", c=30), errors)["U07"][:2] == ["2023-03", "2023-05"]


def test_the_given_tables_are_not_changed():
    earlier = {1: responses("2024-02", U07=1000), 2: responses("2024-01")}
    suite = dq_hb.Suite([dq_hb.HB("revenue", c=30)])
    marked = mark_earlier_flags(suite, earlier, "id", current=responses("2024-03"))
    assert np.flatnonzero(marked[1]["revenue undecided"]).tolist() == [7]
    assert "revenue undecided" not in earlier[1]
