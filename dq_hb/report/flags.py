"""The flags of a whole suite as one table, and the callback list that is made from it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dq_hb.data import provenance
from dq_hb.data.table import unit_names
from dq_hb.engine.check import Finding, Severity
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.judgement import Columns
from dq_hb.engine.result import Result
from dq_hb.report.recent import recent_reports
from dq_hb.report.sentences import DETAILS, with_sentences
from dq_hb.stats import Floats, Ints
from dq_hb.survey.archive.entries import describe_entries
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.settling import rows_in

_Columns = dict[str, pl.Series | NDArray[Any]]

_FIGURES = ("value", "reference", "expected", "lower", "upper", "score", "unit_error")
_FLAG_TABLE_SCHEMA: dict[str, type[pl.DataType]] = {
    "row": pl.Int64,
    **dict.fromkeys(("unit", "name", "edit", "severity", "column", "reason"), pl.String),
    **dict.fromkeys((*_FIGURES, "effect_on_total"), pl.Float64),
    "likely_error": pl.Boolean,
    "explanation": pl.String,
    "open": pl.Boolean,
    **dict.fromkeys(("decision", "decided_by", "note"), pl.String),
    "priority": pl.Float64,
}


def explained(
    result: Result,
    reference_name: str | None = None,
    weights: Floats | None = None,
    rows: Sequence[int] | None = None,
) -> pl.DataFrame:
    """One edit's flags, or some `rows`, each with its `row` in the table and its sentence."""
    flags = _with_sentences(_table_of(_unexplained(result, reference_name, weights, rows)))
    panel, chosen = result.panel, flags["row"]
    units = unit_names(panel.keys[chosen]) if panel.key else chosen.cast(pl.String)
    return flags.insert_column(1, units.alias("unit"))


def _unexplained(
    result: Result,
    reference_name: str | None,
    weights: Floats | None,
    rows: Sequence[int] | None = None,
) -> _Columns:
    """The flags with all that their sentences are made from."""
    chosen = result.flagged_rows if rows is None else np.array(rows)
    judgement = result.judgement
    columns = result.columns(chosen)
    columns |= recent_reports(result, chosen, columns)
    details = _sentence_details(result, chosen, columns)
    edit, size = result.edit, chosen.size
    return {
        "row": chosen,
        "reason": judgement.reason_names[judgement.reasons[chosen]],
        **{name: columns[name] for name in _FIGURES},
        "effect_on_total": result.effect_on_total(chosen, columns, weights),
        **details,
        "likely_error": columns.get("likely_error", _repeated(None, size, pl.Boolean)),
        "reference_name": _repeated(reference_name or result.reference_name, size),
        "demand": _repeated(edit.describe(), size),
        "of_columns": np.full(size, isinstance(edit, Comparison) and bool(edit.against)),
    }


def _table_of(columns: _Columns) -> pl.DataFrame:
    return pl.DataFrame(columns, nan_to_null=True)


def _with_sentences(flags: pl.DataFrame) -> pl.DataFrame:
    """Flags of edits whose sentences have one form, with those in place of their makings."""
    details = {*DETAILS, "stand_in"}.intersection(flags.columns)
    return (
        with_sentences(flags.lazy(), details, of_columns=bool(flags["of_columns"].any()))
        .rename({"field": "column"})
        .drop(*details - {"field"}, "reference_name", "demand", "of_columns")
        .collect()
    )


def _sentence_details(result: Result, rows: Ints, columns: Columns) -> dict[str, pl.Series]:
    """What a flag's sentence draws on besides its figures. There is always a `field`."""
    edit = result.edit
    details = {name: _as_series(columns[name]) for name in DETAILS if name in columns}
    if isinstance(edit, Comparison) and (baselines := result.panel.baselines(edit.lags)):
        trusted = provenance.trusted(baselines[0].table, edit.column)
        details["stand_in"] = pl.Series(np.isnan(baselines[0].take(trusted, rows, np.nan)))
    if "field" not in details:
        details["field"] = _repeated(edit.subject, rows.size)
    return details


def _as_series(values: NDArray[Any]) -> pl.Series:
    if values.dtype == object:
        return pl.Series(values.tolist(), dtype=pl.String)
    return pl.Series(values, nan_to_null=True)


def _repeated(value: str | None, size: int, dtype: type[pl.DataType] = pl.String) -> pl.Series:
    """`pl.repeat` would run a query, and each of hundreds of edits needs several such columns."""
    return pl.Series([value], dtype=dtype).new_from_index(0, size)


def reference_name(review: Review, finding: Finding) -> str:
    """What an edit compares with, by its name in the calendar if that is one earlier period."""
    edit = finding.check.edit
    if isinstance(edit, Comparison) and (periods := review.baselines.used_by(edit)):
        return review.archive.calendar.title(periods[0])
    return finding.result.reference_name if finding.result else edit.reference_name


def flag_table(review: Review) -> pl.DataFrame:
    """A row per flag of every edit, with any decision, in the order of the callback list."""
    findings, weights = review.result.findings, review.weights()
    # Making sentences takes long to start, so those of one form are made together.
    by_form: dict[object, list[pl.DataFrame]] = defaultdict(list)
    for place, finding in enumerate(findings.values()):
        if not finding.result or not finding.result.flagged_rows.size:
            continue
        rows = finding.result.flagged_rows
        columns = _unexplained(finding.result, reference_name(review, finding), weights)
        columns |= {
            "answered_by": review.answered_by(finding),
            "place": np.full(rows.size, place, np.uint32),
            "open": np.isin(rows, review.open_rows(finding)),
        }
        flags = _table_of(columns)
        by_form[flags["of_columns"][0], *flags.schema.items()].append(flags)
    if not by_form:
        return pl.DataFrame(schema=_FLAG_TABLE_SCHEMA)
    flags = pl.concat(_with_sentences(pl.concat(alike)) for alike in by_form.values())

    rank, priority = _priorities(review)
    order = [pl.Series(rank[flags["row"].to_numpy()]), -flags["effect_on_total"], -flags["score"]]
    flags = flags.sort([*order, flags["place"]], nulls_last=True)
    # What is the same for a whole unit or edit is added last, so that it need not be sorted.
    rows, places, label = flags["row"].to_numpy(), flags["place"], review.survey.label
    return flags.with_columns(
        *_answers(review, flags["answered_by"]),
        unit=unit_names(review.units.select(review.survey.key)[rows]),
        name=review.units[label][rows] if label else _repeated(None, rows.size),
        edit=pl.Series(list(findings))[places],
        severity=pl.Series([one.check.severity.value for one in findings.values()])[places],
        priority=priority[rows],
    ).select(*_FLAG_TABLE_SCHEMA)


def _priorities(review: Review) -> tuple[Ints, Floats]:
    """Each row's place in the order of selective editing, and its priority there."""
    size = len(review.units)
    rows, priorities = review.ranked_flagged_units()
    rank = np.full(size, size)  # a unit that nobody asks to review comes last
    rank[rows] = np.arange(rows.size)
    priority = np.zeros(size)
    priority[rows] = priorities
    return rank, priority


def _answers(review: Review, answered_by: pl.Series) -> pl.DataFrame:
    """For each flag, what the decision or cut-off that has closed it says, by whom and why."""
    entries = review.entries.numbered(answered_by.unique().to_numpy())
    decisions = describe_entries(entries)
    answers = entries.table.select("note", answered_by="id", decision=decisions, decided_by="who")
    return answered_by.to_frame().join(answers, "answered_by", "left", maintain_order="left")


def for_export(review: Review, flags: pl.DataFrame) -> pl.DataFrame:
    """The flag table with the survey's key columns, and the version of the inputs that made it."""
    keys = review.units.select(review.survey.key)[flags["row"]]
    exported = flags.drop("row").with_columns(
        period=pl.lit(review.period), inputs=pl.lit(review.inputs.version)
    )
    clashing = {name: f"key_{name}" for name in keys.columns if name in exported.columns}
    return keys.rename(clashing).hstack(exported)


def callbacks(flags: pl.DataFrame, most: int) -> pl.DataFrame:
    """A line for each of the first `most` units that have an open flag in a flag table."""
    open_flags = flags.filter("open")
    first_rows = open_flags["row"].unique(maintain_order=True).head(most)
    return (
        open_flags.filter(pl.col("row").is_in(first_rows.implode()))
        .group_by("row", maintain_order=True)
        .agg(
            pl.col("unit", "name", "effect_on_total", "priority").first(),
            pl.col("edit", "explanation"),
            hard=(pl.col("severity") == Severity.CRITICAL.value).any(),
            likely_error=pl.col("likely_error").any(),
        )
    )


def units_to_call_back(
    review: Review, budget: int | None, error: float | None, flags: pl.DataFrame | None = None
) -> pl.DataFrame:
    """The units that selective editing chooses, and why. With no limit, the callback list.

    `flags` is the review's `flag_table`, if that has been made already.
    """
    if flags is None:
        flags = flag_table(review)
    if budget is None and error is None:
        names = ["unit", "name"] if review.survey.label else ["unit"]
        why = pl.col("explanation").list.first()
        return callbacks(flags, len(flags)).select(*names, "priority", why=why)

    chosen = review.selection().table(budget, error)
    units = pl.from_pandas(chosen).with_columns(row=chosen.index.to_numpy())
    undecided = flags.filter(
        pl.col("decision").is_null() | pl.col("row").is_in(rows_in(review.below_cut_off))
    )
    reasons = undecided.group_by("row").agg(why=pl.col("explanation").first())

    columns: dict[str, pl.Series | pl.Expr] = {"unit": unit_names(units.select(review.survey.key))}
    if review.survey.label:
        columns["name"] = review.units[review.survey.label].gather(units["row"])
    columns |= {name: pl.col(name) for name in ("priority", "error_left")}
    unflagged = "not flagged, but a change in " + pl.col("column") + " matters"
    columns["why"] = pl.coalesce("why", unflagged)
    return units.join(reasons, on="row", how="left", maintain_order="left").select(**columns)
