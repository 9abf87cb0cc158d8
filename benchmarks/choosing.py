"""Every edit on the Swiss and the EIA data, with planted errors."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import dq_hb
from benchmarks.accuracy import ADAPTIVE, MIXES
from benchmarks.agencies import FIGURES, data, eia
from benchmarks.edits import heading, row
from dq_hb.evaluation import Planting, Trial, evaluate

SWISS = ["totexpto", "totexpwp", "totexpwm", "totexpap", "totinvto"]
PARTS = ("wp", "wm", "ap", "np", "ot")


def common(
    columns: list[str], size: str | None, classes: str, **own: object
) -> dict[str, dq_hb.Edit]:
    """The edits that both surveys can have. The first column is the one that is measured."""
    column, *others = columns
    on, lag = [*others, *filter(None, [size])], own.pop("lag", ())
    terms = {"on": [size or others[0]], "lag": lag}
    edits = {
        "Regression": dq_hb.Regression(column, **terms, **own),
        "ForwardSearch": dq_hb.ForwardSearch(column, **terms, **own),
        "Bacon": dq_hb.Bacon([column, *on], **own),
        "TRC": dq_hb.TRC([column, *on], **own),
        "Epidemic": dq_hb.Epidemic([column, *on], **own),
        "WAID, one column": dq_hb.WAID(column, on=on, classes=classes, **own),
        "WAID, several": dq_hb.WAID(
            columns if size else columns[:2], on=on[-1], classes=classes, **own
        ),
        "Neighbours": dq_hb.Neighbours([column, *on], **own),
        "SOM": dq_hb.SOM([column, *on], **own),
        "Quartile": dq_hb.Quartile(column),
        "HB, against a column": dq_hb.HB(column, against=terms["on"][0], **own),
    }
    for target in ("value", "error"):
        for model in ("mlp", "svm", "linear", "trees"):
            edits[f"Learned: {model}, {target}"] = dq_hb.Learned(
                column, on, lag, model=model, target=target, **own
            )
    return edits


def swiss() -> tuple[dict[str, dq_hb.Edit], list[Trial], list[str]]:
    """Records that satisfy the rules count as true. A random half is the earlier period."""
    table = pd.read_csv(data("multivariate/sepe.csv"))
    balances = [
        " + ".join(f"tot{kind}{part}" for part in PARTS) + f" == tot{kind}to"
        for kind in ("exp", "inv")
    ]
    rules = dq_hb.Rules(["totexpto >= 0", *balances])
    table = table[rules.run(table).units.status != "flagged"]
    halves = [np.random.default_rng(seed).random(len(table)) < 0.5 for seed in range(12)]
    trials = [Trial(table[half], None, table[~half], "idnr") for half in halves]
    return common(SWISS, "employ", "activity") | {"Rules": rules}, trials, SWISS


def utilities(folder: Path) -> tuple[dict[str, dq_hb.Edit], list[Trial], list[str]]:
    edits = common(list(FIGURES), None, "State", lag=[1]) | {
        "Rules": dq_hb.Rules(
            ["revenue >= 0.02 * sales", "revenue <= 0.6 * sales", "sales <= 5 * customers"]
        ),
        "HB, against last month": dq_hb.HB("revenue"),
        "AdaptiveHB": ADAPTIVE,
        "RollingRange": dq_hb.RollingRange("revenue"),
        "SigmaGap": dq_hb.SigmaGap("revenue"),
    }
    return edits, eia("residential", folder)[-12:], list(FIGURES)


def choosing(folder: Path) -> None:
    figures: dict[str, list[list[str]]] = {}
    for place, (edits, trials, columns) in enumerate([utilities(folder), swiss()]):
        planting = Planting(columns, kinds=MIXES["All but signs"], seeds=5)
        for name, edit in edits.items():
            start = time.perf_counter()
            found = evaluate([edit], trials, planting)
            own, seconds = (
                found.indicators.iloc[0],
                (time.perf_counter() - start) / (5 * len(trials)),
            )
            cells = [f"{1 - own.alpha:.0%}", f"{own.beta:.1%}", f"{100 * own.left_at_review:.2g}%"]
            figures.setdefault(name, [[""] * 4, [""] * 3])[place] = [
                *cells,
                f"{1000 * seconds:.0f} ms",
            ][: 4 - place]
    titles = ("found", "false alarms", "error left")
    heading(
        "Edit",
        *(f"EIA: {title}" for title in (*titles, "time")),
        *(f"Swiss: {title}" for title in titles),
    )
    for name, (first, second) in figures.items():
        row(name, *first, *second)
