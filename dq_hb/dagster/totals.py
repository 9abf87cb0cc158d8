"""A period's totals as Dagster's metadata."""

from typing import Any

import dagster as dg
import polars as pl

from dq_hb.report.addresses import desk_address
from dq_hb.report.sentences import number
from dq_hb.report.text import markdown
from dq_hb.survey.totals.totals import Totals
from dq_hb.survey.totals.unusual import title_of

# Dagster draws a plot for each number, and its tables have no paging.
_MOST_COLUMNS = 25
_MOST_UNUSUAL = 10
_SHARES = {
    "change": "change",
    "change_on_year": "on last year",
    "error_left": "error left",
    "response_share": "responded",
    "edit_share": "edited",
    "imputation_share": "imputed",
}


def totals_metadata(totals: Totals) -> dict[str, Any]:
    """Numbers that Dagster plots across periods, a table, the unusual totals and a link."""
    if not totals.columns:
        return {}
    review = totals.review
    table = totals.table(columns=totals.columns[:_MOST_COLUMNS])
    metadata: dict[str, Any] = {}
    for title, name in (("total of", "total"), ("error left in", "error_left")):
        known = table.filter(pl.col(name).is_finite())
        metadata |= {f"{title} {column}": value for column, value in known["column", name].rows()}
    notes = totals.notes
    if len(totals.columns) > _MOST_COLUMNS:
        notes = [*notes, f"These are the first {_MOST_COLUMNS} of {len(totals.columns):,} columns."]
    metadata |= {"totals": _table(table), "unusual totals": len(totals.unusual)}
    if len(totals.unusual):
        metadata["most unusual"] = dg.MetadataValue.md(_unusual_list(totals))
    if notes:
        metadata["notes on totals"] = " ".join(notes)
    link = desk_address(review.survey, review.period, page="totals")
    return metadata | {"totals link": dg.MetadataValue.url(link)}


def _table(table: pl.DataFrame) -> dg.MetadataValue[Any]:
    shown = table.select(
        "column",
        total=number(pl.col("total")),
        previous=number(pl.col("previous")),
        **{title: number((pl.col(name) * 100).round(1)) + "%" for name, title in _SHARES.items()},
    )
    return dg.MetadataValue.table([dg.TableRecord(row) for row in shown.fill_null("").to_dicts()])


def _unusual_list(totals: Totals) -> str:
    return "\n".join(
        f"1. **{markdown(title_of(row))}**: {markdown(row['unusual'])}"
        for row in totals.unusual.head(_MOST_UNUSUAL).iter_rows(named=True)
    )
