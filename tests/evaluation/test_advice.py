"""`dq-hb evaluate` says what it planted, and which edit or imputer to prefer."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from scipy.stats import binomtest

import dq_hb
from dq_hb.evaluation import KINDS, Planting, Trial, evaluate
from dq_hb.evaluation.survey_setup import describe_planted
from dq_hb.report.advice import on_edits
from tests.support import clean_panel
from tests.surveys import HARD, SOFT, Office, browser_page


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    checks = [HARD, dq_hb.Thousand("revenue"), SOFT, dq_hb.Range("sales", min=0)]
    office = Office(tmp_path_factory.mktemp("survey"), checks)
    for month in ("2024-01", "2024-02", "2024-03"):
        office.deliver(month)
        office.published(month)
    return office


def page_text(run):
    with browser_page() as page:
        page.goto(Path(re.search(r"\S+report\.html", run.err)[0]).as_uri())
        names = page.locator("table").first.locator("td:first-child").all_inner_texts()
        return page.inner_text("body"), names


def test_edits_are_sorted_with_the_reason_to_prefer_the_first(office):
    options = ["--kind", "slip", "--plant", "revenue", "--rate", 0.1, "--seeds", 5]
    run = office.cli("evaluate", *options, "--format", "json")
    rows = [row for row in json.loads(run.out) if row["column"] == "revenue"]
    names = [row["edit"] for row in rows]
    left = [row["left_at_review"] for row in rows]
    assert (names[0], names[-1]) == ("hb", "selective editing")
    assert left[:-1] == sorted(left[:-1])

    text, listed = page_text(run)
    assert listed == names
    for said in (run.err, text):
        # A tenth of 60 units, in two periods with five seeds.
        assert "Values of revenue that were spoilt, over 10 runs: 60 out by a factor of 1.1" in said
        assert f"revenue: prefer hb. It leaves {100 * left[0]:.2g}%, against" in said
        assert "for revenue_thousand, and did better in 10 of 10 runs" in said
        assert "sales:" not in said  # it had no errors to go by


def test_imputers_get_the_same_account_and_a_page(office):
    run = office.cli("evaluate", "--imputer", "mean", "--imputer", "trend", "--kind", "tenfold")
    text, listed = page_text(run)
    assert listed == ["trend", "mean"]
    for said in (run.err, text):
        assert re.search(r"over 6 runs: 72 blanked; \d+ out by a factor of 10\.", said)
        assert "With gaps (Y2): prefer trend." in said
        assert "for mean, and did better in 6 of 6 runs" in said
        assert "With gaps and errors (Y3): " in said


def test_a_lone_imputer_is_not_called_the_best(office):
    run = office.cli("evaluate", "--imputer", "mean", "--seeds", 1)
    assert "mean is the only one tried" in run.err


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (4, 0), (5, 0), (6, 1), (7, 1), (9, 4)])
def test_a_lead_that_may_be_chance_is_no_preference(wins, losses):
    truth = pd.DataFrame({"id": list("abcd"), "x": [50, 50, 50, 50]})
    high, low = (Trial(truth.assign(x=[50, 50, 50, x]), truth, key="id") for x in (99, 1))
    edits = [
        dq_hb.Check(dq_hb.Range("x", min=10), name="floor"),
        dq_hb.Check(dq_hb.Range("x", max=90), name="ceiling"),
    ]
    evaluation = evaluate(edits, [high] * wins + [low] * losses, planting=None, review=0.25)
    advice = on_edits(evaluation)["x"]
    is_clear = binomtest(wins, wins + losses, alternative="greater").pvalue <= 0.05
    assert advice.startswith("prefer ceiling" if is_clear else "ceiling is ahead, but")
    assert f"did better in {wins} of {wins + losses} run" in advice


def test_neither_of_two_like_edits_is_preferred_and_a_hard_one_is_no_rival():
    current, prior = clean_panel()
    trials = [Trial(current, prior=prior, key="id")]
    twins = [dq_hb.Check(dq_hb.HB("revenue"), name=name) for name in "ab"]
    assert on_edits(evaluate(twins, trials))["revenue"].startswith("a does no better than b")
    assert on_edits(evaluate([HARD, SOFT], trials))["revenue"].startswith("hb is its only soft")


def test_every_kind_of_error_can_be_described():
    current, prior = clean_panel()
    planting = Planting(["revenue", "sales", "state"], rate=0.3, missing=0.1, shared=0.5)
    trials = [Trial(current, prior=prior, key="id")]
    sentence = describe_planted(trials, planting, dq_hb.Suite([SOFT]))
    assert len(sentence.split("; ")) == len([*KINDS, "missing", "shared"])
