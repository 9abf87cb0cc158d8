"""What a report shows of a period's totals: a few of them on the page, and all in a file."""

from dataclasses import dataclass
from typing import Any, Self

import polars as pl

from dq_hb.survey.totals.totals import Totals

MOST_COLUMNS = 20
MOST_UNUSUAL = 10
MOST_DRIVERS = 3


@dataclass(frozen=True)
class TotalsSection:
    """The totals on a page. Each row has the units that drive its change, under `drivers`.

    Attributes:
        overall: The overall totals. If they are too many, those that most need a look.
        columns: How many there are in all.
        parts: The causes that add up to a change.
        unusual: The most unusual totals, overall or of a domain.
        unusual_count: How many of those there are in all.
        notes: Sentences on what is blank, and why.
    """

    overall: list[dict[str, Any]]
    columns: int
    parts: tuple[str, ...]
    unusual: list[dict[str, Any]]
    unusual_count: int
    notes: list[str]

    @classmethod
    def of(cls, totals: Totals, every_total: pl.DataFrame) -> Self:
        """Choose what to show from the table that `all_totals` gave."""
        table = every_total.filter(pl.col("by").is_null())
        if len(table) > MOST_COLUMNS:
            concern = pl.max_horizontal(pl.col("change").abs(), "error_left")
            order = [pl.col("unusual").is_not_null(), concern]
            table = table.sort(order, descending=True, nulls_last=True, maintain_order=True)

        def with_drivers(row: dict[str, Any]) -> dict[str, Any]:
            drivers = totals.drivers(row["column"], row["by"] or (), row["domain"], MOST_DRIVERS)
            return row | {"drivers": drivers.to_dicts()}

        return cls(
            overall=[with_drivers(row) for row in table.head(MOST_COLUMNS).to_dicts()],
            columns=len(table),
            parts=totals.parts,
            unusual=[with_drivers(row) for row in totals.unusual.head(MOST_UNUSUAL).to_dicts()],
            unusual_count=len(totals.unusual),
            notes=totals.notes,
        )


def all_totals(totals: Totals) -> pl.DataFrame:
    """The overall totals and then each breakdown's, whose columns `by` names."""
    overall = totals.table()
    tables = [
        (totals.table(by) if by else overall).select(
            "column",
            pl.lit("/".join(by) or None, pl.String).alias("by"),
            *overall.drop("column").columns,
        )
        for by in [(), *totals.breakdowns]
    ]
    return pl.concat(tables)
