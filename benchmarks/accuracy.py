"""How much error the edits find in agencies' data, and how well tuning keeps to a budget."""

from pathlib import Path

import numpy as np
import pandas as pd

import dq_hb
from benchmarks.agencies import FIGURES, IPEDS, eia, ipeds
from benchmarks.edits import heading, row
from dq_hb import Check
from dq_hb.evaluation import KINDS, Planting, Trial, evaluate, tune

SECTORS = ("residential", "commercial", "industrial")
# Every edit finds a wrong sign, so those would only dilute the comparison.
MIXES = {
    "All but signs": [kind for kind in KINDS if kind != "wrong_sign"],
    "Moderate": ["slip", "swapped_digits", "repeated", "accumulated"],
    "Slips and digits": ["slip", "swapped_digits", "lost_digit"],
}
ADAPTIVE = dq_hb.AdaptiveHB("revenue", related=["sales", "customers"], by="State", season=12)


def everything(folder: Path) -> None:
    sectors = {sector: eia(sector, folder) for sector in SECTORS}
    for part in (adaptive, other_edits, tuning):
        part(sectors)
        print()
    revisions()


def left(edits: list[dq_hb.Edit], trials: list[Trial], planting: Planting) -> pd.DataFrame:
    return evaluate(edits, trials, planting).indicators[: len(edits)]


def adaptive(sectors: dict[str, list[Trial]]) -> None:
    heading("Data", "Errors", "HB, lag 1", "HB, lag 12", "AdaptiveHB", "Share of the better HB's")
    cases = {
        "Residential, 2018 to 2020 (developed on)": sectors["residential"][:-12],
        "Residential, 2021": sectors["residential"][-12:],
        "Commercial, 2018 to 2021": sectors["commercial"],
        "Industrial, 2018 to 2021": sectors["industrial"],
    }
    edits = [dq_hb.HB("revenue"), dq_hb.HB("revenue", lag=12), ADAPTIVE]
    for name, trials in cases.items():
        for mix, kinds in MIXES.items():
            planting = Planting(FIGURES, kinds=kinds, seeds=480 // len(trials))
            shares = left(edits, trials, planting)["left_at_review"]
            ratio = shares[2] / shares[:2].min()
            row(name, mix, *(f"{share:.2%}" for share in shares), f"{ratio:.2f}")


def other_edits(sectors: dict[str, list[Trial]]) -> None:
    heading("Edit", "Flags", *MIXES)
    revenue = [
        dq_hb.HB("revenue"),
        dq_hb.HB("revenue", against="sales"),
        dq_hb.Regression("revenue", on="sales", lag=[1, 12]),
        dq_hb.Regression("revenue", lag=[1, 12]),
        dq_hb.SigmaGap("revenue"),
        dq_hb.Quartile("revenue"),
        dq_hb.Thousand("revenue"),
        dq_hb.Accumulation("revenue"),
        ADAPTIVE,
    ]
    price = [dq_hb.HB("price"), dq_hb.MeanHB("price", weight="sales")]
    for edits, columns in ((revenue, FIGURES), (price, ("price", "sales"))):
        tables = [
            left(edits, sectors["residential"][-12:], Planting(columns, kinds=kinds, seeds=20))
            for kinds in MIXES.values()
        ]
        for place, edit in enumerate(edits):
            shares = (f"{100 * own.left_at_review[place]:.3g}%" for own in tables)
            row(f"`{edit!r}`", f"{tables[0].flagged[place]:.0f}", *shares)


def tuning(sectors: dict[str, list[Trial]]) -> None:
    heading(
        "Budget",
        "Tunings",
        "Mean callbacks",
        "Mean miss",
        "Worst miss",
    )
    suite = dq_hb.Suite([dq_hb.HB("revenue", by="State")])
    options = {"related": FIGURES, "season": 12, "planting": Planting(FIGURES, seeds=2)}
    for budget in (15, 30, 60):
        summaries = [
            tune(suite, trials[end - 18 : end], budget=budget, **options).summary.query("held_out")
            for trials in sectors.values()
            for end in (22, 34, 46)
        ]
        held_out = pd.concat(summaries).set_index("suite")
        callbacks = held_out.callbacks["tuned"]
        misses = (callbacks / budget - 1).abs()
        row(
            budget,
            len(summaries),
            f"{callbacks.mean():.1f}",
            f"{misses.mean():.0%}",
            f"{misses.max():.0%}",
        )


def revisions() -> None:
    """Every edit's flags in one list by score, as `SuiteResult.flags` has them, is HB's order."""
    heading("Columns", "Revised amount", "HB catches", "Selective editing catches", "Ratio")
    trials = ipeds()
    for name, columns in {"All eight": IPEDS, **{column: [column] for column in IPEDS}}.items():
        suite, amounts = dq_hb.Suite(Check(dq_hb.HB(column)) for column in columns), []
        for trial in trials:
            [draw] = trial.replicates(suite, None, 0)
            found, most = suite.each(draw.panel), round(0.05 * len(draw.panel))
            scores = np.fmax.reduce([own.scores()["score"] for own in found.results.values()])
            orders = (
                np.argsort(-scores, kind="stable")[:most],
                dq_hb.select(found, budget=most).index,
            )
            revised = [draw.errors(column, np.ones(len(draw.panel))) for column in columns]
            units = (
                sum(errors for errors, _ in revised),
                sum(errors / total for errors, total in revised),
            )
            amounts.append([[own.sum(), *(own[order].sum() for order in orders)] for own in units])
        plain, shares = np.sum(amounts, axis=0)
        for label, (total, hb, selective) in [
            (name, plain),
            (f"{name}, as shares of their totals", shares),
        ][: len(columns)]:
            amount = f"{total:,.0f}" if total > 1 else f"{total:.3f}"
            row(
                label,
                amount,
                f"{hb / total:.1%}",
                f"{selective / total:.1%}",
                f"{selective / hb:.2f}",
            )
