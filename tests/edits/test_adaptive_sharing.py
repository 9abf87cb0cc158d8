"""What a suite's edits have in common is worked out once, and changes no result."""

import gc
import pickle
import weakref
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import dq_hb
from dq_hb.data import history as history_module
from dq_hb.data import matching
from dq_hb.edits.adaptive_hb import expected
from dq_hb.stats import blocks, rivals
from tests.support import history

FIGURES = ["revenue", "sales", "customers"]
EDITS = [
    dq_hb.AdaptiveHB(name, [other for other in FIGURES if other != name], by="region", season=12)
    for name in FIGURES
]


@pytest.fixture
def calls(monkeypatch):
    """The name of each costly function, each time that it is called."""
    names = []

    def note(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: names.append(name) or function(*given))

    note(rivals, "forecast")
    note(rivals, "forecast_with")
    note(history_module, "claims_of")
    return names


@pytest.mark.parametrize("threads", [1, 3])
def test_three_related_edits_make_each_forecast_once(calls, monkeypatch, threads):
    monkeypatch.setattr(blocks, "THREADS", threads)
    monkeypatch.setattr(blocks, "_SHORT", 100)
    together = dq_hb.Suite(EDITS).run(*history(), key="id")
    assert Counter(calls) == {"claims_of": 3, "forecast": 3, "forecast_with": 6}
    for edit in EDITS:
        alone = edit.run(*history(), key="id")
        pd.testing.assert_frame_equal(together[edit.default_name].units, alone.units)


def test_a_large_survey_has_each_series_made_once_and_then_freed(monkeypatch):
    monkeypatch.setattr(history_module, "_MOST_UNITS_KEPT", 0)
    made, make = [], expected._Mirrored.of

    def watched(*given):
        series = make(*given)
        made.append(weakref.ref(series))
        return series

    monkeypatch.setattr(expected._Mirrored, "of", watched)
    result = dq_hb.Suite(EDITS).run(*history(), key="id")
    assert [series() for series in made] == [None] * 3
    monkeypatch.undo()
    pd.testing.assert_frame_equal(result.units, dq_hb.Suite(EDITS).run(*history(), key="id").units)


def test_a_correction_repeats_only_the_work_that_it_bears_on(calls):
    current, prior = history()
    before = EDITS[0].run(current, prior, key="id")
    corrected = current.assign(sales=current.sales.mask(current.index == 3, 5.0))
    calls.clear()
    after = EDITS[0].apply(before.panel.revised(corrected))
    assert Counter(calls) == {"forecast": 1, "forecast_with": 1}
    pd.testing.assert_frame_equal(after.units, EDITS[0].run(corrected, prior, key="id").units)


def test_edits_that_see_a_column_differently_do_not_share_it():
    current, prior = history()
    rng = np.random.default_rng(0)
    prior = {
        lag: table.assign(**{"revenue undecided": rng.random(len(table)) < 0.2}).assign(
            revenue=table.revenue * rng.lognormal(0, 0.3, len(table))
        )
        for lag, table in prior.items()
    }
    changes = [{}, {"by": []}, {"season": 4, "window": 25}, {"window": 6}, {"related": []}]
    edits = [EDITS[0].replace(**change) for change in changes]
    views = [
        lambda panel: panel,
        lambda panel: panel.within(np.arange(len(current)) % 2 == 0),
        lambda panel: panel.with_stand_in(1, 12),
    ]

    def new_panel():
        return dq_hb.Panel(current, prior, "id", prior_names=dict.fromkeys(prior, "earlier"))

    shared = new_panel()
    results = [(edit, view, edit.apply(view(shared))) for edit in edits for view in views]
    for edit, view, result in results:
        alone = edit.apply(view(new_panel()))
        np.testing.assert_array_equal(result.scores()["score"], alone.scores()["score"])


def test_shared_work_goes_with_the_last_result(monkeypatch):
    made, forecast = [], rivals.forecast

    def watched(series, *others):
        result = forecast(series, *others)
        made.append((weakref.ref(series), weakref.ref(result)))
        return result

    monkeypatch.setattr(rivals, "forecast", watched)
    panel = dq_hb.Panel(*history(), key="id")
    result = EDITS[0].apply(panel)
    assert [(series(), bool(kept())) for series, kept in made] == [(None, True)] * 3
    assert len(pickle.loads(pickle.dumps(panel))) == len(panel)
    del result
    gc.collect()
    assert not any(kept() for _, kept in made)


def test_hb_looks_in_its_reserve_only_for_the_units_that_need_it(monkeypatch):
    current, prior = history()
    current = pd.concat([current, current[:1].assign(id=-1)], ignore_index=True)
    sizes, match = [], matching.match
    monkeypatch.setattr(
        matching, "match", lambda keys, *others: sizes.append(len(keys)) or match(keys, *others)
    )
    panel = dq_hb.Panel(current, prior, "id")
    first = dq_hb.HB("revenue").apply(panel)
    assert first.units.reason.iloc[-1] == "new_unit"
    assert sizes.count(len(current)) == 1
    # However many edits follow, each period is matched just once more.
    for _ in range(3):
        pd.testing.assert_frame_equal(dq_hb.HB("revenue").apply(panel).units, first.units)
    assert len(sizes) == 1 + 12 + 12
