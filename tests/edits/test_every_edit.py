"""What holds for all edits."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import dq_hb
from dq_hb.edits.large_changes import LargeChanges
from dq_hb.engine.edit import EDITS as REGISTERED
from dq_hb.stats import blocks
from tests.support import (
    EDITS,
    ROOT,
    WITH_LIMITS,
    clean_panel,
    each_edit,
    flagged,
    panel,
)

seeds = st.integers(0, 10_000)
# Enough for each of the three states to be fitted by every edit, and no more.
FEW_UNITS = 90
# These give a verdict and a score, but no range of values that would pass.
WITHOUT_LIMITS = [
    EDITS[name] for name in ("rules", "epidemic", "waid", "neighbours", "som", "learned_error")
]


def judged_units(edit, current, prior):
    """The edit's table of units, which must be one that a comparison can tell something from."""
    units = edit.run(current, prior, key="id").units
    assert (units.status != "excluded").mean() > 0.9
    assert {"accepted", "flagged"} <= set(units.status)
    return units


def spoilt_panel(seed, units=FEW_UNITS):
    """A panel with one value so large that every edit flags something, whatever the seed."""
    current, prior = panel(units, seed)
    current.loc[10, "revenue"] = 1e8
    return current, prior


def tie_to_prior(current, prior, first_row):
    """Make the units from some row on repeat their prior revenue exactly."""
    current.loc[first_row:, "revenue"] = current.id.map(prior.set_index("id").revenue)


def test_the_examples_cover_every_edit():
    # Other files run these through each interface.
    guards = {dq_hb.Delivery, dq_hb.Response, LargeChanges}
    built_in = {edit for edit in REGISTERED.values() if edit.__module__.startswith("dq_hb.")}
    assert {type(edit) for edit in EDITS.values()} == built_in - guards


def test_importing_loads_no_host():
    code = "import sys, dq_hb.public; print({'pandera', 'great_expectations', 'dagster', 'sklearn', 'scipy', 'shiny'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_a_process_may_fork_after_importing():
    code = """
import multiprocessing, dq_hb.public, dq_hb.cli.commands, tests.support as support
def flags(seed):
    return len(dq_hb.HB("revenue").run(*support.panel(seed=seed), key="id").flags)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(min(pool.map_async(flags, range(2)).get(30)))
"""
    assert int(subprocess.check_output([sys.executable, "-c", code], cwd=ROOT)) > 0


@each_edit
def test_the_result_has_the_common_shape(edit):
    current, prior = panel()
    current.index = current.index[::-1] * 2
    before = current.copy()
    result = edit.run(current, prior, key="id")
    units = result.units
    assert units.id.equals(current.id)
    assert units.reason.isna().equals(units.status == "accepted")
    judged = units[units.status != "excluded"]
    assert judged.score.notna().all()
    assert (judged.score > 1).equals(judged.status == "flagged")
    if edit in WITHOUT_LIMITS:
        assert judged[["lower", "upper"]].isna().all(axis=None)
    else:
        assert judged[["value", "lower", "upper"]].notna().all(axis=None)
        assert judged.value.between(judged.lower, judged.upper).equals(judged.status == "accepted")
    expected = units[units.status == "flagged"].sort_index()
    pd.testing.assert_frame_equal(result.flags.sort_index(), expected)
    assert result.summary.flagged == len(expected) > 0
    assert result.summary.excluded == len(units) - len(judged)
    units.loc[:, "value"] = 0
    pd.testing.assert_frame_equal(current, before)


@each_edit
def test_edits_are_frozen_serialisable_values(edit):
    again = type(edit).model_validate_json(edit.model_dump_json())
    assert again == edit == type(edit)(**edit.settings())
    assert hash(again) == hash(edit)
    with pytest.raises(ValueError, match="frozen"):
        edit.column = "sales"


@each_edit
def test_later_changes_to_the_table_do_not_reach_the_result(edit):
    current, prior = panel()
    expected = judged_units(edit, current, prior)
    result = edit.run(current, prior, key="id")
    current.loc[:, "revenue"] = 1.0
    pd.testing.assert_frame_equal(result.units, expected)


@each_edit
@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda table: pl.from_pandas(table).lazy(),
        lambda table: table.convert_dtypes(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: table.astype(object),
        lambda table: table.astype({"id": "category", "state": "category"}),
        lambda table: table.set_index(["state", "id"]),
    ],
)
def test_the_kind_of_table_changes_nothing(edit, convert):
    current, prior = panel()
    converted = edit.run(convert(current), convert(prior), key="id").units
    expected = judged_units(edit, current, prior)
    pd.testing.assert_frame_equal(converted.astype({"id": "str"}), expected)


@each_edit
@given(seed=seeds)
def test_row_order_changes_nothing(edit, seed):
    current, prior = spoilt_panel(seed)
    shuffled = judged_units(edit, current.sample(frac=1, random_state=seed), prior[::-1])
    pd.testing.assert_frame_equal(shuffled.sort_index(), judged_units(edit, current, prior))


# What is learned follows rounding errors, and a planted error in the digits depends on the unit.
@pytest.mark.parametrize(
    "edit", [edit for edit in EDITS.values() if edit.kind not in ("learned", "som")], ids=repr
)
@given(seed=seeds, factor=st.sampled_from([1e-9, 1e-6, 0.37, 1e3, 1e9]), tied=st.booleans())
def test_the_unit_of_measure_changes_nothing(edit, seed, factor, tied):
    # With 60 units, the regression pools its strata. The next test shows why it must when tied.
    units = 60 if tied and isinstance(edit, dq_hb.Regression) else FEW_UNITS
    current, prior = spoilt_panel(seed, units)
    if tied:
        tie_to_prior(current, prior, units // 2)
    plain = judged_units(edit, current, prior)
    assert np.isfinite(plain.upper).any() == (edit not in WITHOUT_LIMITS)
    for table in (current, prior):
        table[["revenue", "sales"]] *= factor
    if isinstance(edit, dq_hb.Range):
        edit = edit.replace(min=edit.min * factor, max=edit.max * factor)
    scaled = judged_units(edit, current, prior)
    assert scaled.reason.equals(plain.reason)
    np.testing.assert_allclose(scaled.score, plain.score, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(scaled.upper, plain.upper * factor, rtol=1e-9)


def test_the_unit_of_measure_changes_no_regression_beside_an_exact_one():
    current, prior = panel(90, 2083)
    tie_to_prior(current, prior, 45)
    plain = judged_units(EDITS["regression"], current, prior)
    for table in (current, prior):
        table[["revenue", "sales"]] *= 1e-9
    scaled = judged_units(EDITS["regression"], current, prior)
    np.testing.assert_allclose(scaled.score, plain.score, rtol=1e-6, atol=1e-6)


@given(seed=seeds, u=st.floats(0, 1), c=st.floats(1, 50), growth=st.floats(0.3, 3))
def test_the_accepted_range_is_where_the_effect_meets_its_bounds(seed, u, c, growth):
    current, prior = clean_panel(50, seed, noise=0.2)
    current = current.assign(revenue=current.revenue * growth, weight=1 + current.index % 3)
    result = dq_hb.HB("revenue", u=u, c=c, weight="weight").run(current, prior, key="id")
    units, fit = result.units, result.bounds.iloc[0]
    assert list(units.status != "excluded") == [True] * 50

    def inside(y):
        r, m = y / units.reference, fit.median_ratio
        size = np.maximum(y, units.reference) * current.weight
        return (np.where(r < m, 1 - m / r, r / m - 1) * size**u).between(
            fit.lower_effect, fit.upper_effect
        )

    for limit, outward in ((units.lower, -1e-9), (units.upper, 1e-9)):
        assert inside(limit * (1 - outward)).all()
        assert not inside(limit * (1 + outward)).any()


# For each side, a row that is far out there and the way outwards. Moving such a row to its limit
# leaves the quantiles as they are.
FAR_OUT = {"upper": (0, 1), "lower": (1, -1)}


def settled_limit(edit, current, prior, row, side):
    """The value at which a unit is on its limit, in an edit whose fit moves with that value."""
    current = current.copy()
    for _ in range(30):
        limit = edit.run(current, prior, key="id").units[side][row]
        if limit == pytest.approx(current.revenue[row], rel=1e-12, abs=0):
            return limit
        current.loc[row, "revenue"] = limit
    pytest.fail("the limit does not settle")


@pytest.mark.parametrize(
    ("name", "side"),
    [
        (name, side)
        for name in WITH_LIMITS
        for side in ("upper", "lower")
        # The next two tests are for these.
        if name != "forward_search" and (name, side) != ("accumulation", "lower")
    ],
)
@given(seed=seeds, tied=st.booleans())
def test_a_value_on_its_limit_is_accepted_and_one_past_it_is_not(name, side, seed, tied):
    edit = WITH_LIMITS[name]
    row, outward = FAR_OUT[side]
    current, prior = spoilt_panel(seed, 300)
    if tied:
        tie_to_prior(current, prior, 100)
    if name == "regression":  # the biweight gives a unit on its limit some say in the fit
        limit = settled_limit(edit, current, prior, row, side)
    else:
        limit = judged_units(edit, current, prior)[side][row]
    assert np.isfinite(limit)
    for value, status in ((limit, "accepted"), (limit + outward * abs(limit) * 1e-9, "flagged")):
        current.loc[row, "revenue"] = value
        assert judged_units(edit, current, prior).status[row] == status


@pytest.mark.parametrize("side", FAR_OUT)
@given(seed=seeds, tied=st.booleans())
@example(seed=1102, tied=False)
def test_the_forward_search_accepts_a_value_past_its_limit_only_by_refitting(side, seed, tied):
    edit = EDITS["forward_search"]
    row, outward = FAR_OUT[side]
    current, prior = panel(300, seed)
    if tied:
        tie_to_prior(current, prior, 100)
    limit = judged_units(edit, current, prior)[side][row]

    def moved_past(share):
        current.loc[row, "revenue"] = limit * (1 + outward * share)
        return judged_units(edit, current, prior).loc[row]

    assert moved_past(0).status == "accepted"
    # An early round may take the unit into the clean subset, which then widens the limit a little.
    unit = moved_past(1e-9)
    widened = outward * (unit[side] / limit - 1) > 1e-9
    assert unit.status == ("accepted" if widened else "flagged")
    assert moved_past(0.05).status == "flagged"


@given(seed=seeds)
def test_no_value_is_too_low_for_the_accumulation_edit(seed):
    current, prior = panel(FEW_UNITS, seed)
    current.loc[1, "revenue"] = 1e-12
    unit = judged_units(EDITS["accumulation"], current, prior).loc[1]
    assert (unit.lower, unit.status) == (0, "accepted")


@each_edit
def test_infinity_is_flagged(edit):
    current, prior = panel()
    current.loc[current.id.isin(["U0009", "U0020"]), "revenue"] = [np.inf, -np.inf]
    assert {"U0009", "U0020"} <= set(flagged(edit.run(current, prior, key="id")))


@each_edit
def test_repeated_keys_are_refused(edit):
    current, prior = panel()
    with pytest.raises(dq_hb.DataError, match=r"current table .* for id U0020, U0030\."):
        edit.run(
            pd.concat([current, current[current.id.isin(["U0030", "U0020"])]]), prior, key="id"
        )


@each_edit
def test_an_empty_table_is_no_pass(edit):
    current, prior = panel()
    with pytest.warns(dq_hb.UncheckedWarning, match="empty"):
        result = edit.run(current[:0], prior, key="id")
    assert result.units.empty
    assert result.flags.empty
    assert result.summary.units == 0


@pytest.mark.parametrize("edit", [edit for edit in EDITS.values() if edit.lags])
@pytest.mark.parametrize("prior", [None, {}, {70: panel()[1]}, pd.DataFrame()])
def test_no_baseline_is_explicit(edit, prior):
    with pytest.warns(dq_hb.UncheckedWarning, match="No baseline"):
        result = edit.run(clean_panel()[0], prior, key="id")
    assert set(result.units.reason) == {"no_baseline"}


@each_edit
def test_bad_columns_are_named(edit):
    current, prior = panel()
    with pytest.raises(dq_hb.DataError, match=r"no column 'revenue'\. Did you mean 'Revenues'"):
        edit.run(current.rename(columns={"revenue": "Revenues"}), prior, key="id")
    current = current.astype({"revenue": object})
    current.loc[12, "revenue"] = "12O"
    with pytest.raises(dq_hb.DataError, match=r"'revenue' .* row 12 .* '12O'"):
        edit.run(current, prior, key="id")


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("block", [7, 64])
def test_blocks_and_threads_change_nothing(monkeypatch, threads, block):
    current, prior = panel()
    current.loc[:2, "state"], current.loc[200:230, "state"] = "AK", None
    suite = dq_hb.Suite(EDITS.values())
    plain = suite.run(current, prior, key="id")
    units, flags = plain.units, plain.flags
    assert flags.edit.nunique() == len(EDITS)
    for name, value in {"THREADS": threads, "_SHORT": 2, "_BLOCK": block}.items():
        monkeypatch.setattr(blocks, name, value)
    result = suite.run(current, prior, key="id")
    pd.testing.assert_frame_equal(result.units, units, rtol=1e-12)
    pd.testing.assert_frame_equal(result.flags, flags, rtol=1e-12)
    alone = EDITS["hb"].run(current, prior, key="id").flags
    assert list(alone.id) == list(flags.id[flags.edit == "revenue_hb"])
