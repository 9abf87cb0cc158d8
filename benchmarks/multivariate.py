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
) -> tuple[float, pd.DataFrame]:
    """Its time, and a table that is true in the cells that it names."""
    ids = [f"{number:07}" for number in range(len(table))]
    table.assign(id=ids).to_parquet(folder / "firms.parquet")
    (folder / "rules.txt").write_text("\n".join(rules))
    subprocess.run(
        [peers_python(), HERE / "banff_peer.py", procedure, folder], check=True, capture_output=True
    )
    found = json.loads((folder / "measured.json").read_text())
    named = np.zeros(table.shape, bool)
    for cell in found["cells"]:
        named[int(cell["id"]), table.columns.get_loc(cell["FIELDID"])] = True
    return found["seconds"], pd.DataFrame(named, columns=table.columns)


def localisation(folder: Path) -> None:
    heading(
        "Variables",
        "Failing records",
        "dq_hb",
        "`banff.errorloc`",
        "Ratio",
        "Right cells",
        "Banff's",
    )
    for sites in (1, 3):
        clean, rules = firms.clean(100_000, sites), firms.rules(sites)
        table = firms.spoilt(clean)
        start = time.perf_counter()
        ours = dq_hb.Rules(rules).locate(table)
        seconds = time.perf_counter() - start
        their_seconds, theirs = banff("errorloc", table, rules, folder)
        if differ := int((ours.sum(axis=1) != theirs.sum(axis=1)).sum()):
            sys.exit(f"Banff changes another number of fields in {differ} records.")
        right = [
            (cells & (table != clean)).sum().sum() / cells.sum().sum() for cells in (ours, theirs)
        ]
        row(
            table.shape[1],
            f"{ours.any(axis=1).sum():,}",
            duration(seconds),
            duration(their_seconds),
            f"{their_seconds / seconds:.1f}x as fast",
            *(f"{share:.0%}" for share in right),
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
