"""The robust detectors against what R's modi 0.1.2 and robustX 1.2-7 answer on the same data."""

import json

import numpy as np
import pandas as pd
import pytest

import dq_hb
from tests.support import multivariate, shared

SETS = ["bushfire", "bushfire_w", "bushfirem", "bushfirem_w", "hbk", "sepe_pos", "sepe_lognz"]


def run(edit, name, data, **settings):
    """The edit's table of units, and R's answers in the reference run of that name."""
    table, columns = multivariate(data)
    weight = None if name.startswith("mvbacon") else "w"
    kept = table
    if parameters(f"{name}_{data}").get("rm.missobs"):
        kept = table.dropna(how="all", subset=columns)
    units = edit(columns, weight=weight, transform="none", **settings).run(kept).units
    units = units.reindex(table.index).fillna({"status": "excluded"})
    return units, pd.read_csv(shared(f"reference/multivariate/{name}_{data}.csv"))


def parameters(name):
    runs = json.loads(shared("reference/multivariate/parameters.json").read_text())["runs"]
    return runs[name]["parameters"]


def assert_same(units, theirs, distances):
    assert list(units.status == "flagged") == list(theirs.outlier == 1)
    np.testing.assert_allclose(units.squared_distance, distances, rtol=1e-8)


@pytest.mark.parametrize("data", SETS)
def test_bem(data):
    given = parameters(f"bem_{data}")
    units, theirs = run(
        dq_hb.Bacon, "bem", data, like="modi", alpha=given["alpha"], collect=given["c0"]
    )
    assert_same(units, theirs, theirs.dist2)


@pytest.mark.parametrize("data", ["bushfire", "hbk", "sepe_pos"])
@pytest.mark.parametrize(("name", "start"), [("v2", "median"), ("mahalanobis", "mahalanobis")])
def test_bacon(data, name, start):
    alpha = 0.05 / len(multivariate(data)[0])
    units, theirs = run(
        dq_hb.Bacon, f"mvbacon_{name}", data, like="robustX", start=start, alpha=alpha
    )
    assert_same(units, theirs, theirs.dist**2)


@pytest.mark.parametrize("data", [*SETS, "sepe_log"])
def test_trc(data):
    quantile = parameters(f"trc_{data}")["prob.quantile"]
    units, theirs = run(dq_hb.TRC, "trc", data, like="modi", alpha=0.05, quantile=quantile)
    assert_same(units, theirs, theirs.dist2)


@pytest.mark.parametrize("data", [*SETS, "sepe_log"])
@pytest.mark.parametrize("shape", ["root", "linear", "power"])
def test_epidemic(data, shape):
    units, theirs = run(dq_hb.Epidemic, f"ea_{shape}", data, like="modi", transmission=shape)
    # modi also "infects" units that have no values, and leaves the uninfected ones' flags empty.
    judged = units.status != "excluded"
    np.testing.assert_array_equal(units.infection_time[judged], theirs.infection_time[judged])
    assert list((units.status == "flagged")[judged]) == list((theirs.outlier != 0)[judged])
