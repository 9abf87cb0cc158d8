"""HB on tables in memory: the same data for each contender, and a check that the flags agree."""

import json
import subprocess
import sys
import timeit
import venv
from functools import partial
from pathlib import Path

import dq_hb
from benchmarks.data import Case, write
from dq_hb.survey.simulation import simulate

HERE = Path(__file__).parent
# Banff is GPL and pins old pandas and PyArrow, so the peers have an environment of their own.
PEERS = HERE.parent / ".venv-peers"
PINS = ["banff==3.1.3", "ssb-vaskify==0.0.5", "statsforecast==2.1.1", "duckdb==1.5.6"]
MILLION = Case(1_000_000)


def peers_python() -> Path:
    """The peers' interpreter. Their environment is made anew whenever the pins change."""
    python, installed = PEERS / "bin" / "python", PEERS / "ready"
    if not installed.exists() or installed.read_text().split() != PINS:
        venv.create(PEERS.resolve(), clear=True, with_pip=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *PINS], check=True)
        installed.write_text("\n".join(PINS))
    return python


def measure(name: str, folder: Path) -> dict[str, float]:
    python = peers_python() if name in ("banff", "vaskify") else sys.executable
    run = subprocess.run([python, HERE / "contenders.py", name, folder], capture_output=True)
    if run.returncode:
        sys.exit(f"{name} failed:\n{run.stderr.decode()[-2000:]}")
    return json.loads((folder / "measured.json").read_text())


def race(case: Case, names: list[str], folder: Path) -> dict[str, dict[str, float]]:
    """Measure us and the others, and stop if any of them flags other units."""
    write(case, folder)
    results = {name: measure(name, folder) for name in ["ours", *names]}
    # The others are the textbook's HB, and Banff has quantiles of its own.
    matching = {"banff": "ours_as_banff", "pandera": "ours", "gx": "ours", "gx_built_in": None}
    matching |= {"ours_from_polars": "ours", "ours_unexplained": "ours"}
    for name in names:
        if reference := matching.get(name, "ours_as_textbook"):
            results[reference] = results.get(reference) or measure(reference, folder)
            if results[name]["digest"] != results[reference]["digest"]:
                sys.exit(f"{case}: {name} flags other units than we do: {results}")
    return results


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def compare(case: str, ours: float, base: str, theirs: float) -> None:
    row(case, duration(ours), base, duration(theirs), f"{ours / theirs:.2f}x the time")


def targets(folder: Path) -> None:
    heading("Case", "dq_hb", "Compared with", "Its time", "Ratio")

    def faster(case: str, results: dict[str, dict[str, float]], *names: str) -> None:
        ours = results["ours"]["seconds"]
        for name in names:
            theirs = results[name]["seconds"]
            row(case, duration(ours), name, duration(theirs), f"{theirs / ours:.2f}x as fast")

    peers = ["banff", "vaskify", "polars", "pandas"]
    one = race(MILLION, [*peers, "pandera", "gx", "gx_built_in"], folder)
    direct = one["ours"]["seconds"]
    faster("One edit", one, *peers)
    compare("Through Pandera", one["pandera"]["seconds"], "our direct call", direct)
    allowance = direct + one["gx_built_in"]["seconds"]
    compare("Through GX", one["gx"]["seconds"], "our direct call and a built-in", allowance)
    ten = race(MILLION._replace(edits=10), ["banff", "polars", "ours_unexplained"], folder)
    faster("Ten edits", ten, "banff", "polars")
    faster("Ten edits, unexplained", ten | {"ours": ten["ours_unexplained"]}, "banff", "polars")
    faster("500 units", race(Case(500, strata=1), ["pandas"], folder), "pandas")
    large = race(Case(10_000_000), [], folder)["ours"]
    compare("10M units", large["seconds"], "1M units", direct)
    sizes = (f"{large[name] / 1e6:,.0f} MB" for name in ("peak", "inputs"))
    row(
        "10M units, memory",
        next(sizes),
        "the inputs",
        next(sizes),
        f"{large['peak'] / large['inputs']:.2f}x",
    )


def middling(folder: Path) -> None:
    """One edit on tables of a middling size, and how many times as fast as the query we are."""
    ways = {"ours": "From pandas", "ours_from_polars": "From Polars"}
    ways["ours_unexplained"] = "Unexplained"
    heading("Units", "Polars", *ways.values())
    for units in (10_000, 30_000, 80_000, 100_000):
        results = race(Case(units), ["polars", *list(ways)[1:]], folder)
        theirs, *ours = (results[name]["seconds"] for name in ["polars", *ways])
        cells = (f"{duration(own)} ({theirs / own:.2f}x)" for own in ours)
        row(f"{units:,}", duration(theirs), *cells)


def grid(folder: Path) -> None:
    """Time, peak memory beyond the inputs, and how many times as fast we are."""
    peers = ["polars", "pandas", "banff", "vaskify"]
    heading("Units", "Strata", "Key", "dq_hb", *peers)
    for units in (500, 100_000, 1_000_000, 10_000_000):
        shapes = [(strata, "string") for strata in (1, 50, 10_000) if units >= 10 * strata]
        shapes += [(50, "integer"), (50, "composite")]
        names = peers
        if units > 1_000_000:  # Banff takes minutes for each shape, and vaskify longer
            shapes, names = [(50, "string")], peers[:3]
        for strata, key in shapes:
            results = race(Case(units, strata, key), names, folder)
            ours = results["ours"]["seconds"]
            cells = [
                f"{duration(own['seconds'])}, {own['peak'] / 1e6:,.0f} MB"
                + (f" ({own['seconds'] / ours:.1f}x)" if name != "ours" else "")
                if (own := results.get(name))
                else "not run"
                for name in ["ours", *peers]
            ]
            row(f"{units:,}", f"{strata:,}", key, *cells)


def others(folder: Path) -> None:
    """The edits that have no peer here, on 26 months of the simulated survey."""
    sizes, strata = (600, 100_000, 1_000_000), {"by": "region"}
    edits = [
        dq_hb.HB("revenue", **strata),
        dq_hb.AdaptiveHB("revenue", ["sales", "customers"], season=12, **strata),
        dq_hb.Regression("revenue", "sales", [1, 12], **strata),
        dq_hb.MeanHB("revenue", weight="sales", **strata),
        dq_hb.SigmaGap("revenue", **strata),
        dq_hb.Quartile("revenue", **strata),
    ]
    times: list[list[str]] = [[] for _ in edits]
    for units in sizes:
        months = [pair[n == 25].drop("name") for n, pair in enumerate(simulate(26, units))]
        tables = months[-1], dict(enumerate(months[-2::-1], 1)), "utility_id"
        for edit, own in zip(edits, times, strict=True):
            work = partial(lambda edit, *given: edit.run(*given).flags, edit, *tables)
            own.append(duration(min(timeit.repeat(work, number=1, repeat=2))))
    heading("Edit", *(f"{units:,} units" for units in sizes))
    for edit, own in zip(edits, times, strict=True):
        row(type(edit).__name__, *own)
