"""A simulated monthly survey of electric utilities. None of it is real."""

from collections.abc import Iterator

import numpy as np
import polars as pl

# Each region's typical price in dollars per kWh, and the month in which its sales peak.
_REGIONS = {"North": (0.17, 0), "South": (0.11, 7), "East": (0.14, 6), "West": (0.19, 7)}
_ERRORS = (1000, 0.001, 10, 0.1, 0, 3, 0.4)
_ERROR_RATE = 0.012


def simulate(
    months: int, units: int = 640, seed: int = 1986
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each month's true figures, and the same as reported, with errors planted.

    Sizes are skewed and sales seasonal. Units enter and leave, and some have no sales. Revenue is
    in thousands of dollars and sales in MWh.
    """
    rng = np.random.default_rng(seed)
    region = rng.choice(list(_REGIONS), units)
    price, peak = np.array([_REGIONS[name] for name in region]).T
    price *= rng.lognormal(0, 0.15, units)
    customers = (200 + rng.lognormal(9.3, 1.6, units)) * (rng.random(units) > 0.06)
    use, swing = rng.lognormal(-0.15, 0.2, units), rng.uniform(0.15, 0.3, units)
    enters = np.where(rng.random(units) < 0.12, rng.integers(0, months, units), 0)
    leaves = np.where(rng.random(units) < 0.12, rng.integers(0, months, units), months)
    ids = np.arange(1001, 1001 + units)
    frame = {"utility_id": ids, "name": [f"Simulated utility {n}" for n in ids], "region": region}

    for month in range(months):
        customers *= rng.lognormal(0.001, 0.004, units)
        price *= rng.lognormal(0.002, 0.008, units)
        season = 1 + swing * np.cos(2 * np.pi * (month - peak) / 12)
        sales = customers * use * season * rng.lognormal(0, 0.04, units)
        true = {"revenue": sales * price, "sales": sales, "customers": customers.round()}
        reported = {}
        for name, values in true.items():
            wrong = rng.random(units) < (_ERROR_RATE if name == "revenue" else _ERROR_RATE / 3)
            reported[name] = values * np.where(wrong, rng.choice(_ERRORS, units), 1)
        present = pl.Series((enters <= month) & (month < leaves))
        rounding = pl.col("revenue", "sales").round(3), pl.col("customers").cast(pl.Int64)
        first, second = (pl.DataFrame(frame | own).filter(present) for own in (true, reported))
        yield first.with_columns(rounding), second.with_columns(rounding)
