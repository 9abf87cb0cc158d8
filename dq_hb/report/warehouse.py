"""A period's flags, checks and final for a database, with the same columns in every period."""

import datetime
from collections.abc import Mapping
from enum import StrEnum

import polars as pl

from dq_hb.data import provenance
from dq_hb.data.exact import fits_float
from dq_hb.engine.reasons import Status
from dq_hb.report.export import stated
from dq_hb.report.period import Report
from dq_hb.report.stored import report_flags
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.definition import Survey
from dq_hb.survey.paths import expand
from dq_hb.survey.review.review import Review

PERIOD, PERIOD_START, PART = "period", "period_start", "part"
_CHECK_SCHEMA = {
    **dict.fromkeys(("edit", "severity", "outcome"), pl.String),
    "blocks": pl.Boolean,
    **dict.fromkeys(("accepted", "flagged", "excluded", "undecided"), pl.Int64),
    **dict.fromkeys(("notes", "inputs"), pl.String),
}


class WarehouseTable(StrEnum):
    FLAGS = "flags"
    CHECKS = "checks"
    FINAL = "final"

    def name_in(self, survey: Survey) -> str:
        """The table's name in the database. A survey's parts share their tables."""
        return f"{survey.whole_name}_{self.value}"


def publish(report: Report) -> None:
    """Write a checked period, and any final of it, if the survey's warehouse has a URL."""
    review = report.review
    survey, period = review.survey, review.period
    if not (survey.warehouse and survey.warehouse.url):
        return
    write(survey, WarehouseTable.FLAGS, period, flag_rows(report))
    write(survey, WarehouseTable.CHECKS, period, check_rows(review))
    if final := review.archive.final(period):
        write(survey, WarehouseTable.FINAL, period, final_rows(review.archive, final))


def write(survey: Survey, table: WarehouseTable, period: str, rows: pl.DataFrame) -> None:
    """Replace a period's rows in the database that the survey's warehouse names."""
    # SQLAlchemy's dialects are slow to import.
    from dq_hb.reading.database import database_url
    from dq_hb.reading.sql_writing import replace_rows

    assert survey.warehouse
    url = database_url(expand(str(survey.warehouse.url)), survey.folder)
    replace_rows(
        url, table.name_in(survey), survey.warehouse.dataset, rows, _labels(survey, period)
    )


def flag_rows(report: Report) -> pl.DataFrame:
    flags = report_flags(report).drop(PERIOD)
    return _of_period(with_sql_names(flags), report.review.survey, report.review.period)


def with_sql_names(flags: pl.DataFrame) -> pl.DataFrame:
    """A table of flags without the column name that SQL reserves."""
    return flags.rename({"column": "column_name"})


def check_rows(review: Review) -> pl.DataFrame:
    rows = []
    for name, outcome in review.outcomes.items():
        row = {"edit": name, "outcome": outcome["outcome"], "blocks": outcome["blocks"]}
        row |= {"undecided": outcome["open"], "inputs": review.inputs.version}
        finding = review.result.findings.get(name)
        if not finding:
            row["notes"] = review.faults[name]
        else:
            row |= {"severity": finding.check.severity.value, "notes": finding.error}
        if finding and finding.result:
            row |= {status.value: finding.result.count(status) for status in Status}
            row["notes"] = " ".join(finding.result.summary.notes) or None
        rows.append(row)
    return _of_period(pl.DataFrame(rows, _CHECK_SCHEMA), review.survey, review.period)


def final_rows(archive: Archive, final: Version) -> pl.DataFrame:
    """The final with a status for each figure, in place of marks that only some periods have."""
    rows, statuses, absent = stated(archive, final)
    excluded = provenance.exclusion_marker()
    rows = rows.drop(excluded, strict=False).with_columns(
        # A database would round a later period's corrected value to fit a column of integers.
        *(rows[name].cast(pl.Float64) for name in statuses if _is_safe_as_float(rows[name])),
        *(words.alias(f"{name}_status") for name, words in statuses.items()),
        unit_absent=absent,
        unit_excluded=rows[excluded] if excluded in rows else pl.lit(None, pl.String),
    )
    rows = _of_period(rows, archive.survey, final.period)
    # DuckDB's IO manager inserts by position, and a source's order may differ between periods.
    first = [name for name in (PERIOD, PART, PERIOD_START, *archive.survey.key) if name in rows]
    return rows[list(dict.fromkeys([*first, *sorted(rows.columns)]))]


def _is_safe_as_float(column: pl.Series) -> bool:
    return column.dtype.is_integer() and fits_float(column)


def _labels(survey: Survey, period: str) -> dict[str, str]:
    return {PERIOD: period, PART: survey.part} if survey.part else {PERIOD: period}


def _of_period(rows: pl.DataFrame, survey: Survey, period: str) -> pl.DataFrame:
    start = survey.calendar.first_day(period)
    return with_labels(rows, _labels(survey, period) | {PERIOD_START: start})


def with_labels(rows: pl.DataFrame, labels: Mapping[str, str | datetime.date]) -> pl.DataFrame:
    """Some constant columns, and then the rows' own, with no two names that SQL takes for one."""
    taken = set(labels)
    renaming = {}
    # From the right, so that it is the source's columns that give way to ours.
    for name in reversed(rows.columns):
        renaming[name] = name
        while renaming[name].casefold() in taken:
            renaming[name] = f"source_{renaming[name]}"
        taken.add(renaming[name].casefold())
    rows = rows.rename(renaming)
    return rows.with_columns(**{name: pl.lit(value) for name, value in labels.items()}).select(
        *labels, *map(pl.selectors.by_name, rows.columns)
    )
