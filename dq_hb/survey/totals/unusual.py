"""Totals that have moved more than their history, the season and the other domains explain."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from dq_hb.stats import Floats
from dq_hb.stats.movements import surprises
from dq_hb.survey.totals.domains import Domains

SCHEMA = pl.Schema(
    {
        "column": pl.String(),
        "by": pl.List(pl.String),
        **dict.fromkeys(("domain", "unusual"), pl.String()),
        **dict.fromkeys(("total", "expected", "score"), pl.Float64()),
    }
)
# From this factor on, a multiple is easier to read than a percentage.
_MANY_TIMES = 3


def unusual(
    totals: Floats, columns: list[str], domains: Domains, season: int | None
) -> pl.DataFrame:
    """A row for each unusual one of some totals, which are by column, lag from 0, and domain."""
    rows = []
    found = surprises(totals, season)
    for place, domain in np.argwhere(found.score > 1).tolist():
        total, previous = totals[place, :2, domain]
        expected, score, partner = (figures[place, domain] for figures in found)
        if partner >= 0:
            basis = f"the change in {columns[partner]}"
        else:
            basis = "its history and the other domains" if domains.by else "its history"
        sentence = _sentence(total, previous, expected, basis)
        name = domains.names[domain]
        rows.append((columns[place], list(domains.by), name, sentence, total, expected, score))
    return pl.DataFrame(rows, SCHEMA, orient="row")


def title_of(row: Mapping[str, Any]) -> str:
    """Which total a row is about, such as "revenue in state CA"."""
    place = f" in {'/'.join(row['by'])} {row['domain']}" if row["by"] else ""
    return f"{row['column']}{place}"


def _sentence(total: float, previous: float, expected: float, basis: str) -> str:
    if total == 0:
        return "The total has gone to zero."
    if previous == 0:
        return "The total was zero in the last period."
    if total * previous < 0:
        return "The total has changed sign."
    ratio = total / expected
    if ratio >= _MANY_TIMES:
        gap = f"{ratio:,.0f} times"
    elif ratio <= 1 / _MANY_TIMES:
        gap = f"1/{1 / ratio:,.0f} of"
    else:
        gap = f"{abs(ratio - 1):.0%} {'above' if total > expected else 'below'}"
    return f"The total is {gap} what was expected from {basis}."
