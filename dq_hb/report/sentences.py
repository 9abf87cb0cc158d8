"""A plain sentence for each flag. These are Polars expressions, so a million take a moment."""

from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl

from dq_hb.engine.check import Finding, Outcome
from dq_hb.engine.reasons import REASON_NAMES

# Columns that only some edits give, and that their sentences draw on.
DETAILS = ("field", "fields", "broken", "basis", "movement", "volatility")
_value, _reference = pl.col("value"), pl.col("reference")
_lower, _upper, _reason = pl.col("lower"), pl.col("upper"), pl.col("reason")
_FOR_A_REVIEWER = " by imputation, which moves the total. Correct it to that, or decide otherwise"

# Each group of three digits: as it stands first in a number, and as it follows a comma.
_GROUPS = pl.Series([*map(str, range(1000)), *(f",{n:03}" for n in range(1000)), ""])


def number(x: pl.Expr, digits: int = 6) -> pl.Expr:
    """A number with its thousands separated, to some significant digits but at least whole."""
    return x.map_batches(partial(_spell, digits=digits), pl.String, is_elementwise=True)


def _spell(x: pl.Series, digits: int) -> pl.Series:
    """Polars has no thousands separator, so the groups of digits are looked up and joined."""
    rounded = x.round_sig_figs(digits).zip_with(x.abs() < 10.0 ** (digits - 1), x.round())
    text = rounded.cast(pl.String).str.strip_suffix(".0")
    rows = rounded.abs().is_between(1000, 1e15, closed="left").arg_true()
    if not len(rows):
        return text
    whole = rounded[rows].abs().cast(pl.Int64).to_numpy()
    groups = []
    for place in 1000 ** np.arange((len(str(whole.max())) + 2) // 3)[::-1]:
        above = whole // place
        groups.append(_GROUPS[np.where(above, above % 1000 + 1000 * (above >= 1000), 2000)])
    negative = rounded[rows] < 0
    fraction = text[rows].str.slice(pl.Series(whole).cast(pl.String).str.len_bytes() + negative)
    sign = pl.Series(["", "-"])[negative.cast(pl.UInt8)]
    return text.scatter(rows, pl.select(pl.concat_str(sign, *groups, fraction)).to_series())


def inward(limit: pl.Expr, *, up: bool) -> pl.Expr:
    """A limit rounded towards the other one, so that all that is said to pass would pass."""
    scale = pl.min_horizontal(limit.abs(), _upper - _lower)
    step = 10.0 ** (scale.log10().floor() - 2)
    steps = (limit / step - 1e-9).ceil() if up else (limit / step + 1e-9).floor()
    return (steps * step).fill_nan(limit).round_sig_figs(12)


def passing() -> pl.Expr:
    """The accepted range."""
    low, high = number(inward(_lower, up=True), 12), number(inward(_upper, up=False), 12)
    return (
        pl.when(_lower == _upper)
        .then("only " + low)
        .when(_upper.is_infinite())
        .then(low + " or more")
        .when(_lower.is_infinite())
        .then(high + " or less")
        .otherwise(low + " to " + high)
    )


def delivery_verdict(finding: Finding) -> str:
    """What became of a delivery, to go before its check's notes."""
    if finding.stops:
        return "The delivery is stopped."
    if finding.objection:
        return "A reviewer accepted the delivery, in spite of this:"
    if finding.outcome is Outcome.PASSED:
        return "The delivery is like earlier ones."
    return "The delivery is not known to be like earlier ones."


def sentence(details: Collection[str], *, of_columns: bool) -> pl.Expr:
    """What was reported, what it was compared with, what would pass, and any unit error.

    It reads a flag's figures, its `reference_name`, its edit's `demand`, and the `details`: those
    of `DETAILS` that the edit gives, and `stand_in` for a comparison. With `of_columns`, the
    reference is another column.
    """
    parts = [
        pl.col("field"),
        " " + number(_value),
        _finding(of_columns=of_columns),
        pl.when(_reason == "stratum_shift").then(pl.lit(", like most of its stratum")),
        pl.when(_reason == "repeated").then(pl.lit(", and repeats its last figure exactly")),
        pl.when(_reason.ne_missing("infinite")).then("; " + passing() + " would pass"),
        _unit_error(of_columns=of_columns),
    ]
    if "fields" in details:
        several = pl.col("fields") != pl.col("field")
        parts.append(pl.when(several).then(". The suspect fields are " + pl.col("fields")))
    if "broken" in details:
        implied = pl.lit(". No values for its gaps would satisfy the rules")
        parts.append((". The record breaks " + pl.col("broken")).fill_null(implied))
    if "stand_in" in details:
        origin = ". The unit has no trusted value there, so this rests on its last trusted one"
        parts.append(pl.when(pl.col("stand_in") & _reference.is_not_null()).then(pl.lit(origin)))
    if "basis" in details:
        parts.append(pl.when(_reference > 0).then(_origin()))
    return pl.concat_str(parts, ignore_nulls=True)


def _finding(*, of_columns: bool) -> pl.Expr:
    """What is the matter with the value."""
    against = " " + pl.col("reference_name") + " (" + number(_reference) + ")"
    last = pl.concat_str("; it was last " + number(_reference), ignore_nulls=True)
    blank = pl.when(_value.is_null()).then(pl.lit(" is blank, and")).otherwise(pl.lit(""))
    beside = pl.concat_str(", beside" + against, ignore_nulls=True)
    return (
        pl.when(_reason == "infinite")
        .then(pl.lit(" is, or is compared with, an infinite value"))
        .when(_reason == "no_response")
        .then(" is missing, as the unit has not responded" + last)
        .when(_reason == "blank")
        .then(" is blank" + last)
        .when(_reason == "newcomer")
        .then(pl.lit(" would move the total, and the unit has no earlier value to judge it by"))
        .when(_reason == "large_change")
        .then(blank + " would become " + number(pl.col("expected"), 12) + _FOR_A_REVIEWER)
        .when(_reason == "changed_sign")
        .then(" has the other sign than" + against)
        .when(_reason == "broken_rule")
        .then(pl.lit(" must change"))
        .when(_reason == "unexpected")
        .then(" fails: " + pl.col("demand"))
        .when(~_reason.is_in(list(REASON_NAMES.values())))
        .then(" is flagged as '" + _reason.str.replace_all("_", " ") + "'" + beside)
        .when(_reference.is_null())
        .then(" is too " + _reason)
        .when((_value > 0) & (_reference > 0))
        .then(" is " + _comparison(of_columns=of_columns) + against)
        .otherwise(" compares with" + against)
    )


def _comparison(*, of_columns: bool) -> pl.Expr:
    """A moderate change over time as a percentage, and any other ratio as a factor."""
    ratio = _value / _reference
    times = number(ratio, 3) + " times"
    if of_columns:
        return times
    side = pl.when(ratio < 1).then(pl.lit("% below")).otherwise(pl.lit("% above"))
    change = number(100 * (ratio - 1).abs(), 2) + side
    return pl.when(ratio.is_between(0.02, 3)).then(change).otherwise(times)


def _unit_error(*, of_columns: bool) -> pl.Expr:
    factor = pl.col("unit_error")
    way: pl.Expr = pl.when(factor > 1).then(pl.lit("too large")).otherwise(pl.lit("too small"))
    if of_columns:
        way = pl.lit("off in one of the two")
    return (
        "; probably a unit error, "
        + number(pl.max_horizontal(factor, 1 / factor))
        + " times "
        + way
    )


def _origin() -> pl.Expr:
    """Where an expected value comes from."""
    basis = pl.col("basis")
    movement = 100 * (pl.col("movement") - 1)
    source = ("this period's " + basis + ", at the usual ratio to that").fill_null(
        "the unit's own earlier values"
    )
    sign = pl.when(movement > 0).then(pl.lit("+")).otherwise(pl.lit(""))
    moved = ", with " + sign + number(movement.round(1)) + "% as in similar units"
    usual = ", and is usually within " + number(100 * pl.col("volatility"), 2) + "%"
    parts = [
        ". The expected value comes from " + source,
        pl.when(movement.abs() >= 0.05).then(moved),
        usual,
    ]
    return pl.concat_str(parts, ignore_nulls=True)
