"""Simulated panels, and the outside material that tests compare with."""

import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import dq_hb
from dq_hb.survey.simulation import simulate

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# One of each kind of edit, and of each way that it works, on the columns of `panel`.
EDITS = {
    "hb": dq_hb.HB("revenue", by="state", c=6),
    "hb_against": dq_hb.HB("revenue", against="sales", u=0.3),
    "range": dq_hb.Range("revenue", min=20, max=50_000),
    "rolling_range": dq_hb.RollingRange("revenue", window=1, tolerance=0.2),
    "ratio_fixed": dq_hb.Ratio("revenue", against="sales", min=0.07, max=0.14),
    "ratio_fitted": dq_hb.Ratio("revenue", by="state"),
    "adaptive_hb": dq_hb.AdaptiveHB("revenue", related="sales", by="state"),
    "mean_hb": dq_hb.MeanHB("revenue", weight="sales", by="state"),
    "regression": dq_hb.Regression("revenue", on="sales", lag=1, by="state"),
    "sigma_gap": dq_hb.SigmaGap("revenue", by="state", beta_error=3),
    "quartile": dq_hb.Quartile("revenue", by="state", c=20),
    "thousand": dq_hb.Thousand("revenue"),
    "accumulation": dq_hb.Accumulation("revenue", by="state"),
}
# These have one accepted range for each unit. The others blame one of several fields, or give odds.
EDITS["forward_search"] = dq_hb.ForwardSearch("revenue", on="sales", lag=1, by="state")
WITH_LIMITS = dict(EDITS)
BOTH = ["revenue", "sales"]
EDITS |= {
    "rules": dq_hb.Rules(
        ["revenue <= 0.2 * sales", "if state == 'CA' then revenue >= 0.05 * sales"]
    ),
    "bacon": dq_hb.Bacon(BOTH, by="state"),
    "trc": dq_hb.TRC(BOTH),
    "epidemic": dq_hb.Epidemic(BOTH, alpha=0.02),
    "waid": dq_hb.WAID("revenue", on="sales", classes="state", min_leaf=10),
    "neighbours": dq_hb.Neighbours(BOTH, by="state", window=1),
    "som": dq_hb.SOM(BOTH, window=1),
    "learned_value": dq_hb.Learned("revenue", on="sales", by="state", model="svm", window=1),
    "learned_error": dq_hb.Learned("revenue", on="sales", model="linear", target="error", window=1),
}
each_edit = pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)


def shared(path):
    """A file of the agencies' data or of other implementations' answers."""
    if not (folder := os.environ.get("DQ_HB_TEST_DATA")):
        pytest.skip("DQ_HB_TEST_DATA does not name the folder of agency and reference files")
    return Path(folder).resolve() / path


def clean_panel(units=400, seed=0, noise=0.03):
    """Two periods of skewed, positive values with nothing wrong in them."""
    rng = np.random.default_rng(seed)
    prior = pd.DataFrame(
        {
            "id": [f"U{number:04}" for number in range(units)],
            "state": rng.choice(["CA", "NY", "TX"], units),
            "revenue": rng.lognormal(7, 1.5, units),
        }
    )
    current = prior.assign(revenue=prior.revenue * rng.lognormal(0, noise, units))
    for table in (current, prior):
        table["sales"] = table.revenue * rng.lognormal(np.log(10), 0.1, units)
    return current, prior


def panel(units=400, seed=0):
    """Two periods with errors, zeros, gaps, entries and exits, in different row orders."""
    current, prior = clean_panel(units, seed, noise=0.08)
    current.loc[0:2, "revenue"] *= [1000, 0.001, 10]
    current.loc[3:6, "revenue"] = [0, 0, np.nan, -5]
    prior.loc[[4, 7], "revenue"] = 0
    current, prior = current.drop(index=8), prior.drop(index=9)
    return current.reset_index(drop=True), prior.sample(frac=1, random_state=seed)


def flagged(result, key="id"):
    return sorted(result.flags[key])


@cache
def _months(seed):
    return [true.to_pandas() for true, _ in simulate(27, units=300, seed=seed)]


def history(seed=0, back=0):
    """A clean month of the simulated survey, keyed by id, and the 25 before it by lag."""
    months = [table.rename(columns={"utility_id": "id"}) for table in _months(seed)]
    months = months[: len(months) - back]
    return months[-1], dict(enumerate(months[-2::-1][:25], 1))


def multivariate(name):
    """A table as the reference runs of that name had it, with weights in w, and its columns."""
    source, _, form = name.partition("_")
    table = pd.read_csv(shared(f"data/multivariate/{source}.csv"))
    if source != "sepe":
        weights = (
            pd.read_csv(shared("data/multivariate/bushfire_weights.csv")).weight if form else 1
        )
        return table.assign(w=weights), [name for name in table if name.startswith("X")]
    columns = [f"tot{kind}{part}" for kind in ("inv", "exp") for part in ("wp", "wm", "ap", "to")]
    if form == "pos":
        columns = ["totinvto", "totexpto", "employ"]
        table = table[(table[columns] > 0).all(axis=1)].reset_index(drop=True)
    values = table[columns].replace(0, np.nan) if form == "lognz" else table[columns]
    return np.log1p(values).assign(w=table.weight), columns


QUESTIONNAIRE_RULES = [
    "sum(goods, services) == total",
    "for x in (goods, services, staff): x >= 0",
    "if exports then abroad is given",
    "if not exports then abroad is missing",
    "abroad / total <= 1",
    "price * quantity == goods",
    "total / staff <= 500",
    "contact is given",
]


def questionnaire():
    """Simulated answers to `QUESTIONNAIRE_RULES`, some in float32, and the ids that break one."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"U{n:02}" for n in range(40)], "contact": "the office"})
    table["price"] = rng.integers(200, 400, 40) / 100
    table["quantity"] = rng.integers(50, 99, 40)
    table["goods"] = (table.price * table.quantity).round(2)
    table["services"] = np.where(table.index % 3, rng.integers(100, 900, 40) / 10, np.nan)
    table["total"] = (table.goods + table.services.fillna(0)).round(2)
    table["staff"] = rng.integers(1, 5, 40)
    table["exports"] = table.index % 2 == 1
    table["abroad"] = (table.total / 4).round(2).where(table.exports)
    slips = {"abroad": np.nan, "exports": False, "staff": 0, "price": 1, "contact": None}
    for row, (name, slip) in zip([1, 3, 4, 5, 6], slips.items(), strict=True):
        table.loc[row, name] = slip
    table.loc[2, "abroad"] = 10
    table.loc[7, "services"] = np.nan
    return table.astype({"price": "float32", "services": "float32"}), list(table.id[1:8])
