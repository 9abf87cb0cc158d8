"""The flags of a whole suite as one table, and the callback list that is made from it."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from dq_hb.edits.check import Finding
from dq_hb.edits.judgement import REASON_NAMES
from dq_hb.edits.result import Result
from dq_hb.edits.table import joined
from dq_hb.report.sentences import sentence
from dq_hb.stats import Floats
from dq_hb.survey.review import Entry, Review, describe_entry

_FIGURES = ("value", "reference", "expected", "lower", "upper", "score", "unit_error")


def explained(
    result: Result, reference_name: str | None = None, weights: Floats | None = None
) -> pl.DataFrame:
    """One edit's flags in the order of the table, each with its `row` there and its sentence."""
    rows, panel = result.flagged_rows, result.panel
    columns = result.columns(rows)
    figures = {name: columns[name] for name in _FIGURES}
    figures["effect_on_total"] = result.effect_on_total(rows, columns["expected"], weights)
    return (
        pl.DataFrame(
            {
                "row": rows,
                "unit": joined(panel.keys[rows]) if panel.key else pl.Series(rows).cast(pl.String),
                "reason": REASON_NAMES[result.judgement.reasons[rows]],
                **figures,
                "likely_error": columns.get(
                    "likely_error", pl.repeat(None, rows.size, dtype=pl.Boolean, eager=True)
                ),
            },
            nan_to_null=True,
        )
        .lazy()
        .with_columns(
            explanation=sentence(result.edit, reference_name or result.edit.reference_name)
        )
        .collect()
    )


def reference_name(review: Review, finding: Finding) -> str:
    """What an edit compares with, by its name in the calendar if that is one earlier period."""
    edit, calendar = finding.check.edit, review.archive.calendar
    if len(edit.lags) == 1:
        return calendar.title(review.earlier[edit.lags[0]])
    return edit.reference_name


def flag_table(review: Review) -> pl.DataFrame:
    """A row per flag of every edit, with any decision, largest effect on a total first."""
    survey, table = review.survey, review.reported
    weights = review.weights()
    names = (
        table[survey.label]
        if survey.label
        else pl.repeat(None, len(table), dtype=pl.String, eager=True)
    )
    parts = []
    for name, finding in review.result.findings.items():
        if not finding.result:
            continue
        flags = explained(finding.result, reference_name(review, finding), weights)
        parts.append(
            flags.with_columns(
                **_decisions(review.settled(finding)),
                name=names.gather(flags["row"]),
                edit=pl.lit(name),
                severity=pl.lit(finding.check.severity),
                column=pl.lit(finding.check.edit.subject),
                open=np.isin(finding.result.flagged_rows, review.open_rows(finding)),
            )
        )
    flags = pl.concat(parts) if parts else pl.DataFrame(schema=_SCHEMA)
    return flags.select(*_SCHEMA).sort("effect_on_total", "score", descending=True, nulls_last=True)


_SCHEMA: dict[str, type[pl.DataType]] = {
    "row": pl.Int64,
    **dict.fromkeys(("unit", "name", "edit", "severity", "column", "reason"), pl.String),
    **dict.fromkeys((*_FIGURES, "effect_on_total"), pl.Float64),
    "likely_error": pl.Boolean,
    "explanation": pl.String,
    "open": pl.Boolean,
    **dict.fromkeys(("decision", "decided_by", "note"), pl.String),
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
    keys = review.reported.select(review.survey.key)[flags["row"]]
    own = flags.drop("row").with_columns(
        period=pl.lit(review.period), inputs=pl.lit(review.inputs.version)
    )
    return keys.rename(
        {name: f"key_{name}" for name in keys.columns if name in own.columns}
    ).hstack(own)


def callbacks(flags: pl.DataFrame, most: int) -> pl.DataFrame:
    """A line per unit with an open flag: the `most` with the largest likely effect on a total."""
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
