"""Error localisation beside Banff, and the detectors at scale."""

import json
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd

import dq_hb
from benchmarks import firms
from benchmarks.edits import HERE, duration, heading, peers_python, row


def banff(
    procedure: str, table: pd.DataFrame, rules: list[str], folder: Path
) -> tuple[float, pd.Series]:
    """Its time, and how many cells it names in each record."""
    ids = [f"{number:07}" for number in range(len(table))]
    table.assign(id=ids).to_parquet(folder / "firms.parquet")
    (folder / "rules.txt").write_text("\n".join(rules))
    subprocess.run(
        [peers_python(), HERE / "banff_peer.py", procedure, folder], check=True, capture_output=True
    )
    found = json.loads((folder / "measured.json").read_text())
    return found["seconds"], pd.Series(found["cells"], dtype=int).reindex(ids, fill_value=0)


def localisation(folder: Path) -> None:
    heading("Variables", "Failing records", "dq_hb", "`banff.errorloc`", "Ratio")
    for sites in (1, 3):
        table, rules = firms.spoilt(firms.clean(100_000, sites)), firms.rules(sites)
        start = time.perf_counter()
        ours = dq_hb.Rules(rules).locate(table).sum(axis=1)
        seconds = time.perf_counter() - start
        theirs, counts = banff("errorloc", table, rules, folder)
        if differ := int((ours.to_numpy() != counts.to_numpy()).sum()):
            sys.exit(f"Banff changes another number of fields in {differ} records.")
        row(
            table.shape[1],
            f"{(ours > 0).sum():,}",
            duration(seconds),
            duration(theirs),
            f"{theirs / seconds:.1f}x as fast",
        )


def detectors(folder: Path) -> None:
    heading("Edit", "Units", "Complete", "A tenth missing", "Peak memory")
    sizes = {dq_hb.TRC: (10**5, 10**6), dq_hb.Bacon: (10**5, 10**6), dq_hb.Epidemic: (5000, 50_000)}
    for kind, own in sizes.items():
        for units in own:
            rng, times = np.random.default_rng(0), []
            values = np.exp(rng.normal(6, 1.5, (units, 1)) + rng.normal(0, 0.3, (units, 8)))
            values[: units // 50, 0] *= 10
            for share in (0, 0.1):
                table = pd.DataFrame(
                    np.where(rng.random(values.shape) < share, np.nan, values)
                ).add_prefix("x")
                tracemalloc.start()
                start = time.perf_counter()
                kind(list(table)).run(table).flags  # noqa: B018
                times.append(duration(time.perf_counter() - start))
                peak = tracemalloc.get_traced_memory()[1]
                tracemalloc.stop()
            row(kind.__name__, f"{units:,}", *times, f"{peak / 1e6:,.0f} MB")
