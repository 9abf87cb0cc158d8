"""The units that were in the nearest earlier period, and have sent nothing for this one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from dq_hb.data.panel import Baseline
from dq_hb.data.table import unit_names
from dq_hb.engine.result import Result
from dq_hb.stats import Floats
from dq_hb.survey.review.review import Review

_SCHEMA = {
    **dict.fromkeys(("unit", "name", "column"), pl.String),
    **dict.fromkeys(("value", "share"), pl.Float64),
}


@dataclass(frozen=True)
class Exits:
    """A period's exits.

    Attributes:
        since: The title of the period that they were last in, or None if no edit reads one.
        units: A row per unit, largest first: its `unit` and `name`, the `column` in whose total it
            had its largest `share`, and its `value` there.
        shares: By column, the share of the total that has gone, largest first.
    """

    since: str | None
    units: pl.DataFrame
    shares: dict[str, float]

    @classmethod
    def of(cls, review: Review) -> Self:
        """Find the exits, and weigh them in each column that is compared over time."""
        results = [
            result
            for result in review.result.results.values()
            if result.edit.matches_units and result.panel.lags
        ]
        if not results:
            return cls(None, pl.DataFrame(schema=_SCHEMA), {})
        nearest = min(results, key=lambda result: result.panel.lags[0]).panel
        lag = nearest.lags[0]
        [baseline] = nearest.baselines([lag])
        columns = _compared_columns(results, baseline)
        values = np.array([baseline.table.numbers(name)[baseline.exits] for name in columns])
        shares = np.array([_shares(review, baseline, name) for name in columns])
        gone = dict(zip(columns, np.nansum(shares, axis=-1).tolist(), strict=False))
        by_size = sorted(gone, key=lambda name: -abs(gone[name]))

        units = {
            "unit": unit_names(baseline.keys[baseline.exits]),
            "name": _names(review, baseline),
        }
        table = pl.DataFrame(units, schema_overrides={"name": pl.String})
        if columns:
            largest = np.nan_to_num(np.abs(shares), nan=-1).argmax(axis=0), np.arange(len(table))
            table = table.with_columns(
                column=pl.Series(columns).gather(largest[0]),
                value=pl.Series(values[largest], nan_to_null=True),
                share=pl.Series(shares[largest], nan_to_null=True),
            )
        table = pl.concat([pl.DataFrame(schema=_SCHEMA), table], how="diagonal")
        table = table.sort(-pl.col("share").abs(), "unit", nulls_last=True)
        return cls(nearest.title(lag), table, {name: gone[name] for name in by_size if gone[name]})


def _compared_columns(results: list[Result], baseline: Baseline) -> list[str]:
    subjects = dict.fromkeys(name for result in results for name in result.edit.subjects)
    return [name for name in subjects if baseline.has_numbers(name)]


def _shares(review: Review, baseline: Baseline, column: str) -> Floats:
    """Each exit's share of a column's weighted total in the earlier period."""
    values = baseline.table.numbers(column)
    weight = review.survey.weight
    if weight and baseline.has_numbers(weight):
        values = values * np.nan_to_num(baseline.table.numbers(weight), nan=1)
    total = values[np.isfinite(values)].sum() or np.nan
    return np.divide(values[baseline.exits], total)


def _names(review: Review, baseline: Baseline) -> pl.Series:
    label = review.survey.label
    if label and baseline.table.has(label):
        return baseline.table.labels((label,))[baseline.exits].to_series().cast(pl.String)
    return pl.repeat(None, baseline.exits.size, dtype=pl.String, eager=True)
