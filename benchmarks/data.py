"""Simulated periods for the benchmarks."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl


class Case(NamedTuple):
    units: int
    strata: int = 50
    key: str = "string"
    edits: int = 1

    def __str__(self) -> str:
        edits = f", {self.edits} edits" if self.edits > 1 else ""
        return f"{self.units:,} units, {self.strata:,} strata, {self.key} key{edits}"


def simulate(case: Case, seed: int = 0) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Two shuffled periods of skewed values: 1% of units are replaced, and 1% of values wrong."""
    rng = np.random.default_rng(seed)
    churn = case.units // 100
    total = case.units + churn
    number = pl.Series(np.arange(total))
    keys = {
        "integer": {"id": number * 7 + 1000},
        "string": {"id": "U" + number.cast(pl.String).str.zfill(8)},
        "composite": {"id": number // 4, "site": "site " + (number % 4).cast(pl.String)},
    }[case.key]
    prior = pl.DataFrame(keys | {"stratum": "S" + (number % case.strata).cast(pl.String)})
    current = prior.clone()
    for edit in range(case.edits):
        before = rng.lognormal(7, 1.5, total)
        slip = np.where(rng.random(total) < 0.01, rng.choice([1000, 10, 0.1], total), 1)
        after = before * rng.lognormal(0.02, 0.1, total) * slip
        prior = prior.with_columns(pl.Series(f"x{edit}", before))
        current = current.with_columns(pl.Series(f"x{edit}", after))
    return (
        current[churn:].sample(fraction=1, shuffle=True, seed=seed),
        prior[: case.units].sample(fraction=1, shuffle=True, seed=seed + 1),
    )


def write(case: Case, folder: Path) -> None:
    for name, table in zip(("current", "prior"), simulate(case), strict=True):
        table.write_parquet(folder / f"{name}.parquet")
