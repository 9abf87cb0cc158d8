import json
import re
from pathlib import Path

import pandas as pd
import pytest

import dq_hb
from benchmarks import agencies
from benchmarks.accuracy import ADAPTIVE, MIXES
from dq_hb.engine.builtin import BuiltIn
from dq_hb.evaluation import Planting, Trial, evaluate
from tests.support import clean_panel, shared
from tests.surveys import HARD, SOFT, Office, browser_page, responses


def test_real_errors_by_hand():
    truth = pd.DataFrame({"id": range(10), "x": 10.0})
    reported = truth.assign(x=[110, 40, 5, None, *[10] * 6])
    edits = [
        dq_hb.Check(dq_hb.Range("x", max=50), name="a"),
        dq_hb.Check(dq_hb.Range("x", min=8, max=20), name="b"),
    ]
    evaluation = evaluate(edits, [Trial(reported, truth[::-1], key="id")], None, review=0.2)
    a, b, selective = evaluation.indicators.to_dict("records")
    assert (a["flagged"], a["left"], a["alpha"], a["RAE"]) == pytest.approx(
        (1, 35 / 135, 2 / 3, 25 / 90)
    )
    assert (b["left"], b["left_at_review"], selective["left_at_review"]) == pytest.approx(
        (0, 5 / 135, 5 / 135)
    )
    curve = evaluation.curves.query("edit == 'b'").set_index("reviewed").left
    assert list(curve[[0, 0.1, 0.2]]) == pytest.approx([1, 35 / 135, 5 / 135])
    crossed = {
        tuple(row[:2]): tuple(row[2:])
        for row in evaluation.cross_table("b", "a").to_numpy()
        if row[2]
    }
    assert crossed == {
        ("accepted", "accepted"): (6, 0),
        ("flagged", "accepted"): (2, 2),
        ("flagged", "flagged"): (1, 1),
        ("excluded", "excluded"): (1, 0),
    }


def test_weights_count_but_are_not_spoilt():
    current, prior = clean_panel()
    trial = Trial(current.assign(w=3), None, prior, "id")
    plain, weighted = (
        evaluate([dq_hb.HB("revenue", weight="w")], [trial], weight=w).runs for w in (None, "w")
    )
    assert list(weighted.error) == pytest.approx(list(3 * plain.error))


def test_wrong_categories():
    current, _ = clean_panel()
    edit = BuiltIn(
        "expect_column_values_to_be_in_set", {"column": "state", "value_set": ["CA", "NY"]}
    )
    row = evaluate(
        [edit],
        [Trial(current.assign(state=["CA", "NY"] * 199 + ["CA", "TX"]))],
        Planting("state", rate=0.5),
    ).indicators.iloc[0]
    assert (row.alpha, row.DCAT) == pytest.approx((0.5, 0.25), abs=0.06)


def test_what_cannot_be_evaluated_is_refused():
    current, prior = clean_panel()
    with pytest.raises(dq_hb.DataError, match="May: revenue_hb had nothing to judge by"):
        evaluate([dq_hb.HB("revenue")], [Trial(current, key="id", period="May")])
    with pytest.raises(dq_hb.DataError, match="there is no error"):
        evaluate([dq_hb.HB("revenue")], [Trial(current, current, prior, "id")], None)


def test_the_command_on_planted_errors_and_on_reviewers_corrections(tmp_path):
    office = Office(
        tmp_path, [HARD, SOFT, dq_hb.Check(dq_hb.Thousand("revenue"), description="<b>big</b>")]
    )
    office.deliver("2024-01")
    assert "no period is final" in office.cli("evaluate").err
    office.cli("finalise", "2024-01")
    office.deliver("2024-02", U01=10)
    office.decide("2024-02", "correct", "U01", new=responses("2024-02").revenue[1])
    office.cli("finalise", "2024-02")

    real = office.cli("evaluate", "--errors", "real", "--format", "json")
    assert {row["edit"]: row["left"] for row in json.loads(real.out)} == {
        "positive": 1,
        "hb": 0,
        "revenue_thousand": 1,
        "selective editing": None,
    }
    assert "Real errors" in real.err
    planted = office.cli("evaluate", "--kind", "thousand", "--seeds", 2, "--format", "json")
    assert [row["alpha"] for row in json.loads(planted.out)][:3] == [0, 0, 1]
    with browser_page() as page:
        page.goto(Path(re.search(r"\S+report\.html", planted.err)[0]).as_uri())
        assert page.locator("img").evaluate("image => image.naturalWidth") > 500
        for text in (
            "Planted errors: in 5% of values",
            "hb against revenue_thousand",
            "<b>big</b>",
        ):
            assert text in page.inner_text("body")
        assert not page.outside


def test_adaptive_hb_halves_the_error_left_in_the_eia_data(tmp_path):
    shared("data")
    edits = [dq_hb.HB("revenue"), dq_hb.HB("revenue", lag=12), ADAPTIVE]
    planting = Planting(agencies.FIGURES, kinds=MIXES["Moderate"])
    left = evaluate(
        edits, agencies.eia("residential", tmp_path)[-12:], planting
    ).indicators.left_at_review
    assert left[2] <= left[:2].min() / 2
