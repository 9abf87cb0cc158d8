"""The usual anomaly tests: `python anomaly_peer.py METHOD FOLDER [SECONDS]`.

Each method reads `history.parquet`, with a row for each `series` and `lag` that has a `value`. For
the next value of each series it gives the `centre` of the range that it accepts, and the `reach`
from there to either end. It is run again until so many seconds have passed, for its best time.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import duckdb
import numpy as np
import pandas as pd

SEASON = 12
# The default of both dbt packages, and the level in statsforecast's tutorial on anomalies.
SIGMAS, LEVEL = 3, 99

Work = Callable[[], pd.DataFrame]


class Method(NamedTuple):
    """`prepare` loads a history, untimed. With `logs`, the range is one of logarithms."""

    prepare: Callable[[pd.DataFrame], Work]
    logs: bool = False


def in_warehouse(query: str, history: pd.DataFrame) -> Work:
    """dbt's tests are SQL, so these run on a table in DuckDB."""
    warehouse = duckdb.connect()
    warehouse.from_df(history).create("history")
    return lambda: warehouse.sql(query).df()


def elementary(history: pd.DataFrame) -> Work:
    """Elementary's z-score, whose mean and deviation include the value that is tested.

    The reach is the gap from the earlier values' mean at which that score is `SIGMAS`. With
    fewer than ten of them, no gap is wide enough.
    """
    query = f"""
        with moments as (
            select series, avg(value) as centre, var_samp(value) as variance, count(*) as n,
                n * n / (n + 1) - {SIGMAS**2} as room
            from history group by series
        )
        select series, centre,
            case when room > 0 then {SIGMAS} * sqrt(variance * (n * n - 1) / n / room) end as reach
        from moments
    """
    return in_warehouse(query, history)


def moving_stdevs(history: pd.DataFrame, lookback: int = 1, trend: int = 7) -> Work:
    """dbt-expectations' z-score of the change in logarithms, with its defaults.

    As there, the logarithm of zero is 0, and a series whose changes never vary is not judged.
    """
    query = f"""
        with logs as (
            select series, lag, case when value > 0 then ln(value) else 0 end as level
            from history where lag <= {lookback + trend}
        ), changes as (
            select series, avg(later.level - earlier.level) as mean,
                stddev_samp(later.level - earlier.level) as deviation
            from logs as later join logs as earlier using (series)
            where earlier.lag = later.lag + {lookback} group by series
        )
        select series, level + mean as centre, {SIGMAS} * nullif(deviation, 0) as reach
        from changes join logs using (series) where lag = {lookback}
    """
    return in_warehouse(query, history)


def auto_ets(history: pd.DataFrame) -> Work:
    """AutoETS on all cores. It takes no gaps, and leaves series under seven periods to `Naive`."""
    from statsforecast import StatsForecast
    from statsforecast.models import AutoETS, Naive

    wide = history.assign(ds=-history.lag).pivot(index="ds", columns="series", values="value")
    filled = wide.reindex(range(wide.index.min(), 0)).interpolate()
    table = filled.unstack().dropna().rename("y").reset_index()
    models = StatsForecast([AutoETS(SEASON)], freq=1, n_jobs=-1, fallback_model=Naive())

    def work() -> pd.DataFrame:
        found = models.forecast(df=table, h=1, level=[LEVEL], id_col="series")
        reach = (found[f"AutoETS-hi-{LEVEL}"] - found[f"AutoETS-lo-{LEVEL}"]) / 2
        return pd.DataFrame({"series": found.series, "centre": found.AutoETS, "reach": reach})

    return work


def logarithms(values: np.ndarray) -> np.ndarray:
    """As dbt-expectations takes them, with 0 for a value that has none."""
    return np.log(np.where(values <= 0, 1, values))


def auto_ets_of_logs(history: pd.DataFrame) -> Work:
    return auto_ets(history.assign(value=logarithms(history.value.to_numpy())))


METHODS = {
    "Elementary": Method(elementary),
    "dbt-expectations": Method(moving_stdevs, logs=True),
    "dbt-expectations, all months": Method(partial(moving_stdevs, trend=24), logs=True),
    "dbt-expectations, on the year": Method(
        partial(moving_stdevs, lookback=SEASON, trend=13), logs=True
    ),
    "AutoETS": Method(auto_ets),
    "AutoETS, logs": Method(auto_ets_of_logs, logs=True),
}


def main(method: str, folder: Path, seconds: float) -> None:
    work = METHODS[method].prepare(pd.read_parquet(folder / "history.parquet"))
    times: list[float] = []
    while not times or sum(times) < seconds:
        start = time.perf_counter()
        ranges = work()
        times.append(time.perf_counter() - start)
    ranges.to_parquet(folder / "ranges.parquet")
    (folder / "measured.json").write_text(json.dumps({"seconds": min(times)}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), float(sys.argv[3]))
