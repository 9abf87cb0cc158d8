"""A plain sentence for each flag. These are Polars expressions, so a million take a moment."""

from collections.abc import Collection
from functools import partial

import numpy as np
import polars as pl

from dq_hb.engine.check import Finding, Outcome
from dq_hb.engine.reasons import REASON_NAMES

# Columns that only some edits give, and that their sentences draw on.
DETAILS = (
    *("field", "fields", "broken", "blank", "minimal", "basis", "movement", "volatility"),
    *("minimum", "maximum", "last_reported", "unreviewed"),
)
_value, _reference = pl.col("value"), pl.col("reference")
_lower, _upper, _reason = pl.col("lower"), pl.col("upper"), pl.col("reason")
_expected = pl.col("expected")
# The references that are estimates, and their significant digits. More would be noise.
_ESTIMATES = ["its expected value", "its fitted value"]
_ESTIMATE_DIGITS = 4
# A movement of similar units is mentioned from this percentage on.
_LEAST_MOVEMENT = 0.5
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


def with_sentences(
    flags: pl.LazyFrame, details: Collection[str], *, of_columns: bool
) -> pl.LazyFrame:
    """Flags with an `explanation`: the value, its reference, what would pass and any unit error.

    It reads a flag's figures, its `reference_name`, its edit's `demand`, and the `details`: those
    of `DETAILS` that the edit gives, and `stand_in` for a comparison with an earlier period. With
    `of_columns`, the reference is another column.
    """
    # Polars would spell these again for each wording that has them.
    spelt = {"spelt_value": number(_value), "spelt_reference": _reference_figure()}
    explanation = _sentence(details, of_columns=of_columns)
    return flags.with_columns(**spelt).with_columns(explanation=explanation).drop(*spelt)


def _sentence(details: Collection[str], *, of_columns: bool) -> pl.Expr:
    parts = [
        pl.col("field"),
        _finding(details, of_columns=of_columns),
        pl.when(_reason == "stratum_shift").then(pl.lit(", like most of its stratum")),
        pl.when(_reason == "repeated").then(pl.lit(", and repeats its last figure exactly")),
        _remedy(),
        _unit_error(of_columns=of_columns),
    ]
    if "fields" in details:
        several = pl.col("fields") != pl.col("field")
        parts.append(pl.when(several).then(". The suspect fields are " + pl.col("fields")))
    if "minimal" in details:
        inexact = (pl.col("fields") != pl.col("field")) & ~pl.col("minimal").cast(pl.Boolean)
        parts.append(pl.when(inexact).then(pl.lit(", though fewer may be wrong")))
    if "broken" in details:
        implied = pl.lit(". No values for its gaps would satisfy the rules")
        parts.append((". The record breaks " + pl.col("broken")).fill_null(implied))
    if "stand_in" in details:
        lacking = ". The unit has no trusted value for " + pl.col("reference_name")
        parts.append(pl.when(pl.col("stand_in") & _reference.is_not_null()).then(lacking))
    if "unreviewed" in details:
        parts.append(_unreviewed_run())
    if "basis" in details:
        parts.append(pl.when(_reference > 0).then(_origin()))
    return pl.concat_str(parts, ignore_nulls=True)


def _finding(details: Collection[str], *, of_columns: bool) -> pl.Expr:
    """The value, and what is the matter with it."""
    value = pl.concat_str(" " + pl.col("spelt_value"), ignore_nulls=True)
    against = " " + _reference_name(details) + " (" + pl.col("spelt_reference") + ")"
    last = pl.concat_str("; it was last " + number(_reference), ignore_nulls=True)
    blank = pl.when(_value.is_null()).then(pl.lit(" is blank, and")).otherwise(value)
    is_blank = pl.col("blank").cast(pl.Boolean) if "blank" in details else pl.lit(False)
    is_minimal = pl.col("minimal").cast(pl.Boolean) if "minimal" in details else pl.lit(True)
    beside = pl.concat_str(", beside" + against, ignore_nulls=True)
    return (
        pl.when(_value.is_infinite())
        .then(pl.lit(" is infinite"))
        .when(_reason == "infinite")
        .then(value + " is compared with an infinite value")
        .when(_reason == "no_response")
        .then(" is missing, as the unit has not responded" + last)
        .when(_reason == "blank")
        .then(" is blank" + last)
        .when(_reason == "newcomer")
        .then(value + " would move the total, and the unit has no trusted value to judge it by")
        .when(_reason == "large_change")
        .then(blank + " would become " + number(_expected, 12) + _FOR_A_REVIEWER)
        .when((_reason == "broken_rule") & ~is_minimal)
        .then(value + " may have to change")
        .when((_reason == "broken_rule") & is_blank)
        .then(pl.lit(" is blank, and must be given"))
        .when(_reason == "broken_rule")
        .then(value + " must change")
        .when(_reason == "unexpected")
        .then(value + " fails: " + pl.col("demand"))
        .when(~_reason.is_in(list(REASON_NAMES.values())))
        .then(value + " is flagged as '" + _reason.str.replace_all("_", " ") + "'" + beside)
        .when(_reference.is_null() & _reason.is_in(["low", "high"]))
        .then(value + " is too " + _reason)
        .when(_reference.is_null() | _value.is_null())
        .then(value + " is flagged as '" + _reason.str.replace_all("_", " ") + "'")
        .when((_value > 0) & (_reference > 0))
        .then(
            value + " is " + _ratio(of_columns=of_columns) + against + _why(of_columns=of_columns)
        )
        .otherwise(" is" + value + _contrast(details, against, of_columns=of_columns))
    )


def _reference_name(details: Collection[str]) -> pl.Expr:
    """What the reference is for each unit, which may be more exact than the edit's name for it."""
    name = pl.col("reference_name")
    if "stand_in" in details:
        return pl.when("stand_in").then(pl.lit("its level in other periods")).otherwise(name)
    if "minimum" in details and "maximum" in details:
        return (
            pl.when(pl.col("minimum") == pl.col("maximum"))
            .then(pl.lit("its earlier value"))
            .when(_reference == pl.col("minimum"))
            .then(pl.lit("its lowest earlier value"))
            .when(_reference == pl.col("maximum"))
            .then(pl.lit("its highest earlier value"))
            .otherwise(name)
        )
    return name


def _reference_figure() -> pl.Expr:
    is_estimate = pl.col("reference_name").is_in(_ESTIMATES)
    rounded = _reference.round_sig_figs(_ESTIMATE_DIGITS)
    is_small = _reference.abs() < 10**_ESTIMATE_DIGITS
    estimate = pl.when(is_small).then(rounded).otherwise(_reference.round())
    return number(pl.when(is_estimate).then(estimate).otherwise(_reference))


def _ratio(*, of_columns: bool) -> pl.Expr:
    """A moderate change as a percentage, and any other ratio as a factor or a fraction."""
    ratio = _value / _reference
    if of_columns:
        return number(ratio, 3) + " times"
    side = pl.when(ratio < 1).then(pl.lit("% below")).otherwise(pl.lit("% above"))
    return (
        pl.when(ratio == 1)
        .then(pl.lit("the same as"))
        .when(ratio > 3)
        .then(number(ratio, 3) + " times")
        .when(ratio < 0.05)
        .then("1/" + number(1 / ratio, 2) + " of")
        .otherwise(number(100 * (ratio - 1).abs(), 2) + side)
    )


def _why(*, of_columns: bool) -> pl.Expr:
    """What makes a ratio wrong, where its own size does not tell."""
    if of_columns:
        usual = ", where " + number(_expected / _reference, 3) + " times is expected"
        return usual.fill_null("")
    too_low = (_reason == "low") & (_value >= _reference)
    too_high = (_reason == "high") & (_value <= _reference)
    return pl.when(too_low | too_high).then(", which is too " + _reason).otherwise(pl.lit(""))


def _contrast(details: Collection[str], against: pl.Expr, *, of_columns: bool) -> pl.Expr:
    """The reference of a value that has no ratio to it, as one of the two is zero or negative."""
    name = pl.col("reference_name")
    if of_columns:
        return ", while " + name + " is " + number(_reference)
    contrast = (
        pl.when(_value == _reference)
        .then(", the same as" + against)
        .when(_value < _reference)
        .then(", below" + against)
        .otherwise(", above" + against)
    )
    if "stand_in" not in details:
        return contrast
    period = pl.when(name.str.ends_with(" periods earlier")).then(name).otherwise("in " + name)
    earlier = ", but was " + number(_reference) + " " + period
    return pl.when(pl.col("stand_in") | (_value == _reference)).then(contrast).otherwise(earlier)


def _remedy() -> pl.Expr:
    """The values that would pass, if the value is flagged for lying outside them."""
    is_outside = ((_value < _lower) | (_value > _upper)) & (_lower <= _upper)
    # A detector judges a unit's figures together, so its range for one of them is no promise.
    verb = pl.when(_reason == "outlier").then(pl.lit(" would be usual"))
    remedy = "; " + passing() + verb.otherwise(pl.lit(" would pass"))
    return pl.when((is_outside | _value.is_null()) & (_reason != "infinite")).then(remedy)


def _unit_error(*, of_columns: bool) -> pl.Expr:
    factor = pl.col("unit_error")
    times = pl.max_horizontal(factor, 1 / factor).round()
    # Real tenfold and hundredfold changes are about as common as such slips.
    likelihood = pl.when(times > 100).then(pl.lit("probably")).otherwise(pl.lit("possibly"))
    if of_columns:
        size = ", by a factor of " + number(times)
        return "; " + likelihood + " a unit error in one of the two" + size
    way = pl.when(factor > 1).then(pl.lit("too large")).otherwise(pl.lit("too small"))
    return "; " + likelihood + " a unit error, " + number(times) + " times " + way


def _unreviewed_run() -> pl.Expr:
    """That the flag is not the unit's first, so that the reference may be far from its last."""
    periods = pl.col("unreviewed")
    reported = pl.when(periods > 0).then("last_reported")  # the others need not be spelt
    last = ". It was " + number(reported).fill_null("blank") + " the period before"
    run = ", and has been flagged and not reviewed for the last " + periods.cast(pl.String)
    return (
        pl.when(periods == 1)
        .then(last + ", which was flagged and not reviewed")
        .when(periods > 1)
        .then(last + run + " periods")
    )


def _origin() -> pl.Expr:
    """Where an expected value comes from."""
    movement = 100 * (pl.col("movement") - 1)
    related = "this period's " + pl.col("basis") + " and the usual ratio between the two"
    sign = pl.when(movement > 0).then(pl.lit(", plus ")).otherwise(pl.lit(", less "))
    moved = sign + number(movement.abs(), 2) + "% as in similar units"
    parts = [
        ". The expected value comes from " + related.fill_null("the unit's own earlier values"),
        pl.when(movement.abs() >= _LEAST_MOVEMENT).then(moved),
        ", and is usually right to within " + number(100 * pl.col("volatility"), 2) + "%",
    ]
    return pl.concat_str(parts, ignore_nulls=True)
