"""A simulated monthly survey of electric utilities. None of it is real."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from dq_hb.stats import Mask

# Each region's typical price in dollars per kWh, and the month in which its sales peak.
_REGIONS = {"North": (0.17, 0), "South": (0.11, 7), "East": (0.14, 6), "West": (0.19, 7)}
# What a planted error multiplies a value by, and how often each figure has one.
_ERROR_FACTORS = (1000, 0.001, 10, 0.1, 0, 3, 0.4)
_ERROR_RATES = {"revenue": 0.012, "sales": 0.004, "customers": 0.004}
# The share of units that have no customers, and the share that enter late, or leave early.
_IDLE_SHARE = 0.06
_TURNOVER = 0.12


def simulate(
    months: int, units: int = 640, seed: int = 1986
) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """Each month's true figures, and the same as reported, with errors planted.

    Sizes are skewed and sales seasonal. Units enter and leave, and some have no sales. Revenue is
    in thousands of dollars and sales in MWh.
    """
    rng = np.random.default_rng(seed)
    regions = rng.choice(list(_REGIONS), units)
    price, peak_month = np.array([_REGIONS[name] for name in regions]).T
    price *= rng.lognormal(0, 0.15, units)
    customers = 200 + rng.lognormal(9.3, 1.6, units)
    customers[rng.random(units) <= _IDLE_SHARE] = 0
    use_per_customer = rng.lognormal(-0.15, 0.2, units)
    seasonal_swing = rng.uniform(0.15, 0.3, units)
    enters = np.where(rng.random(units) < _TURNOVER, rng.integers(0, months, units), 0)
    leaves = np.where(rng.random(units) < _TURNOVER, rng.integers(0, months, units), months)
    ids = np.arange(1001, 1001 + units)
    names = [f"Simulated utility {number}" for number in ids]
    labels = {"utility_id": ids, "name": names, "region": regions}

    for month in range(months):
        customers *= rng.lognormal(0.001, 0.004, units)
        price *= rng.lognormal(0.002, 0.008, units)
        season = 1 + seasonal_swing * np.cos(2 * np.pi * (month - peak_month) / 12)
        sales = customers * use_per_customer * season * rng.lognormal(0, 0.04, units)
        true = {"revenue": sales * price, "sales": sales, "customers": customers.round()}
        reported = {}
        for name, values in true.items():
            is_wrong = rng.random(units) < _ERROR_RATES[name]
            reported[name] = values * np.where(is_wrong, rng.choice(_ERROR_FACTORS, units), 1)
        present = (enters <= month) & (month < leaves)
        yield _table(labels | true, present), _table(labels | reported, present)


def _table(columns: Mapping[str, object], present: Mask) -> pl.DataFrame:
    table = pl.DataFrame(columns).filter(present)
    return table.with_columns(
        pl.col("revenue", "sales").round(3), pl.col("customers").cast(pl.Int64)
    )
