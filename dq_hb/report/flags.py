"""The flags of a whole suite as one table, and the callback list that is made from it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dq_hb.data.table import unit_names
from dq_hb.engine.check import Finding
from dq_hb.engine.comparison import Comparison
from dq_hb.engine.result import Result
from dq_hb.report.sentences import DETAILS, sentence
from dq_hb.stats import Floats, Ints
from dq_hb.survey.archive.entries import Entry, describe_entry
from dq_hb.survey.review.review import Review

_FIGURES = ("value", "reference", "expected", "lower", "upper", "score", "unit_error")


def explained(
    result: Result,
    reference_name: str | None = None,
    weights: Floats | None = None,
    rows: Sequence[int] | None = None,
) -> pl.DataFrame:
    """One edit's flags, or some `rows`, each with its `row` in the table and its sentence."""
    chosen, panel = result.flagged_rows if rows is None else np.array(rows), result.panel
    columns = result.columns(chosen)
    figures = {name: columns[name] for name in _FIGURES}
    figures["effect_on_total"] = result.effect_on_total(chosen, columns, weights)
    details = {name: _series(columns[name]) for name in DETAILS if name in columns}
    if isinstance(edit := result.edit, Comparison) and (baselines := panel.baselines(edit.lags)):
        details["stand_in"] = pl.Series(np.isnan(baselines[0].values(edit.column)[chosen]))
    details.setdefault(
        "field", pl.repeat(result.edit.subject, chosen.size, dtype=pl.String, eager=True)
    )
    return (
        pl.DataFrame(
            {
                "row": chosen,
                "unit": unit_names(panel.keys[chosen])
                if panel.key
                else pl.Series(chosen).cast(pl.String),
                "reason": result.judgement.reason_names[result.judgement.reasons[chosen]],
                **figures,
                **details,
                "likely_error": columns.get(
                    "likely_error", pl.repeat(None, chosen.size, dtype=pl.Boolean, eager=True)
                ),
            },
            nan_to_null=True,
        )
        .lazy()
        .with_columns(
            explanation=sentence(result.edit, reference_name or result.reference_name, details)
        )
        .rename({"field": "column"})
        .drop(details.keys() - {"field"})
        .collect()
    )


def _series(values: NDArray[Any]) -> pl.Series:
    text = values.dtype == object
    return (
        pl.Series(values.tolist(), dtype=pl.String) if text else pl.Series(values, nan_to_null=True)
    )


def reference_name(review: Review, finding: Finding) -> str:
    """What an edit compares with, by its name in the calendar if that is one earlier period."""
    edit, calendar = finding.check.edit, review.archive.calendar
    if isinstance(edit, Comparison) and (periods := review.baselines.used_by(edit)):
        return calendar.title(periods[0])
    return finding.result.reference_name if finding.result else edit.reference_name


def flag_table(review: Review) -> pl.DataFrame:
    """A row per flag of every edit, with any decision, in the order of the callback list."""
    survey, table = review.survey, review.units
    weights = review.weights()
    names = (
        table[survey.label]
        if survey.label
        else pl.repeat(None, len(table), dtype=pl.String, eager=True)
    )
    parts, (rank, priority) = [], _priorities(review)
    for name, finding in review.result.findings.items():
        if not (finding.result and finding.result.flagged_rows.size):
            continue
        flags = explained(finding.result, reference_name(review, finding), weights)
        parts.append(
            flags.with_columns(
                **_decisions(review.settled(finding)),
                name=names.gather(flags["row"]),
                rank=rank[finding.result.flagged_rows],
                priority=priority[finding.result.flagged_rows],
                edit=pl.lit(name),
                severity=pl.lit(finding.check.severity.value),
                open=np.isin(finding.result.flagged_rows, review.open_rows(finding)),
            )
        )
    if not parts:
        return pl.DataFrame(schema=_SCHEMA)
    flags = pl.concat(parts).sort(
        "rank", -pl.col("effect_on_total"), -pl.col("score"), nulls_last=True
    )
    return flags.select(*_SCHEMA)


def _priorities(review: Review) -> tuple[Ints, Floats]:
    """Each row's place in the order of selective editing, and its priority there."""
    size = len(review.units)
    rank, priority, flagged = np.full(size, size), np.zeros(size), np.zeros(size, bool)
    for finding in review.result.findings.values():
        if finding.result and finding.check.asks_for_review:
            flagged |= finding.result.is_flagged()
    if flagged.any():
        selection = review.selection(np.flatnonzero(flagged))
        rank[selection.rows[selection.order]] = np.arange(selection.rows.size)
        priority[selection.rows] = selection.priority
    return rank, priority


_SCHEMA: dict[str, type[pl.DataType]] = {
    "row": pl.Int64,
    **dict.fromkeys(("unit", "name", "edit", "severity", "column", "reason"), pl.String),
    **dict.fromkeys((*_FIGURES, "effect_on_total"), pl.Float64),
    "likely_error": pl.Boolean,
    "explanation": pl.String,
    "open": pl.Boolean,
    **dict.fromkeys(("decision", "decided_by", "note"), pl.String),
    "priority": pl.Float64,
}


def _decisions(settled: Mapping[int, Entry]) -> dict[str, pl.Expr]:
    def column(cell: Callable[[Entry], str]) -> pl.Expr:
        cells = {row: cell(entry) for row, entry in settled.items()}
        if not cells:
            return pl.lit(None, pl.String)
        return pl.col("row").replace_strict(cells, default=None)

    return {
        "decision": column(lambda entry: describe_entry(entry._asdict())),
        "decided_by": column(lambda entry: entry.who),
        "note": column(lambda entry: entry.note),
    }


def for_export(review: Review, flags: pl.DataFrame) -> pl.DataFrame:
    """The flag table with the survey's own key columns, and the versions that made it."""
    keys = review.units.select(review.survey.key)[flags["row"]]
    own = flags.drop("row").with_columns(
        period=pl.lit(review.period), inputs=pl.lit(review.inputs.version)
    )
    return keys.rename(
        {name: f"key_{name}" for name in keys.columns if name in own.columns}
    ).hstack(own)


def callbacks(flags: pl.DataFrame, most: int) -> pl.DataFrame:
    """A line per unit with an open flag: the first `most` of them."""
    waiting = flags.filter("open")
    first = waiting["row"].unique(maintain_order=True).head(most)
    return (
        waiting.filter(pl.col("row").is_in(first.implode()))
        .group_by("row", maintain_order=True)
        .agg(
            pl.col("unit", "name", "effect_on_total").first(),
            pl.col("edit", "explanation"),
            hard=(pl.col("severity") == "critical").any(),
            likely_error=pl.col("likely_error").any(),
        )
    )


def selected(review: Review, budget: int | None, error: float | None) -> pl.DataFrame:
    """The units that selective editing chooses, and why. With no cut-off, the flagged ones."""
    chosen = review.selection().table(budget, error)
    units = pl.from_pandas(chosen).with_columns(row=chosen.index.to_numpy())
    if budget is None and error is None:
        units = units.filter("flagged").drop("error_left")
    flags = flag_table(review).filter(pl.col("decision").is_null())
    why = flags.group_by("row").agg(why=pl.col("explanation").first())
    label = review.survey.label
    return units.join(why, on="row", how="left", maintain_order="left").select(
        unit=unit_names(units.select(review.survey.key)),
        **({"name": review.units[label].gather(units["row"])} if label else {}),
        **{name: name for name in ("priority", "error_left") if name in units.columns},
        why=pl.coalesce("why", "not flagged, but a change in " + pl.col("column") + " matters"),
    )
