"""The callback list, the cut-off under it, and reviews that follow the decisions."""

import json

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import dq_hb
from dq_hb.errors import ReviewError
from dq_hb.report.flags import callbacks, flag_table
from dq_hb.survey import Decision, cut_off, decide
from tests.surveys import HARD, SOFT, Office, responses

FEBRUARY = "2024-02"
ERRORS = {"U01": 1000, "U02": 30, "U03": 8, "U04": 5, "U05": 4}


def listed(office, *options):
    rows = json.loads(office.cli("callbacks", FEBRUARY, "--format", "json", *options).out)
    return [row["unit"] for row in rows]


def cut(office, *options):
    return office.cli("cut-off", FEBRUARY, "--note", "too small to matter", *options)


def test_a_cut_off_lets_the_tail_of_the_list_pass_but_does_not_count_as_review(office):
    table = office.deliver(FEBRUARY, **ERRORS).set_index("id")
    units = listed(office)
    error_left = office.review(FEBRUARY).selection().table().error_left.tolist()
    assert "3 flagged values accepted unreviewed, 2 undecided" in cut(office, "--keep", "2").err
    assert listed(office) == units[:2]
    assert office.review(FEBRUARY).selection().table().error_left.tolist() == error_left
    assert office.cli("finalise", FEBRUARY).code != 0

    for unit in units[:2]:
        office.decide(FEBRUARY, "confirm", unit)
    assert office.states()[FEBRUARY] == "ready"
    assert "finalised with a cut-off" in office.cli("finalise", FEBRUARY).err
    final = office.final(FEBRUARY)
    assert final.revenue.equals(table.revenue)
    assert set(final.index[final["revenue undecided"]]) == set(units[2:])
    rates = {
        row["edit"]: row for row in json.loads(office.cli("hit-rates", "--format", "json").out)
    }
    assert (rates["hb"]["confirmed"], rates["hb"]["open"]) == (2, 0)
    [event] = office.trail(event="cut-off")
    assert (event["new"], event["note"], event["unit"]) == ("3", "too small to matter", None)
    flags = flag_table(office.review(FEBRUARY)).filter(unit=units[-1])
    assert flags["decision"].to_list() == ["accepted below the cut-off, unreviewed"]
    assert office.cli("verify").code == 0


def test_a_cut_off_by_error_keeps_what_callbacks_lists(office):
    office.deliver(FEBRUARY, **ERRORS)
    wanted = listed(office, "--error", "0.2")
    assert 0 < len(wanted) < len(ERRORS)
    assert cut(office, "--error", "0.2").code == 0
    assert listed(office) == wanted


def test_a_cut_off_never_covers_a_hard_failure_a_changed_value_or_a_new_flag(office):
    office.deliver(FEBRUARY, **ERRORS, U06=-1)
    cut(office, "--keep", "0")
    assert listed(office) == ["U06"]
    assert office.states()[FEBRUARY] == "blocked"
    resent = responses(FEBRUARY, **ERRORS | {"U02": 40, "U07": 50})
    office.deliver(FEBRUARY, resent[::-1])
    assert sorted(listed(office)) == ["U02", "U07"]


def test_a_value_below_the_cut_off_can_still_be_corrected_and_the_cut_off_moved_or_lifted(office):
    office.deliver(FEBRUARY, **ERRORS)
    units = listed(office)
    cut(office, "--keep", "0")
    office.decide(FEBRUARY, "correct", units[0], new=1000)
    assert office.published(FEBRUARY).filter(id=units[0])["revenue"].item() == 1000
    cut(office, "--keep", "1")
    assert listed(office) == units[1:2]
    assert cut(office, "--lift").code == 0
    assert listed(office) == units[1:]
    assert office.states()[FEBRUARY] == "in review"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "give either"),
        (["--keep", "1", "--error", "0.1"], "give either"),
        (["--keep", "5"], "no flagged value lies below"),
        (["--lift"], "no value of 2024-02 lies below"),
    ],
)
def test_a_cut_off_that_makes_no_sense_is_refused(office, options, message):
    office.deliver(FEBRUARY, **ERRORS)
    run = cut(office, *options)
    assert run.code == 2
    assert message in run.err
    assert office.trail(event="cut-off") == []


def test_a_cut_off_does_not_replace_a_colleagues_unseen(office):
    office.deliver(FEBRUARY, **ERRORS)
    seen = office.review(FEBRUARY)
    cut(office, "--keep", "4", "--who", "first reviewer")
    with pytest.raises(ReviewError, match="first reviewer has just changed the cut-off"):
        cut_off(seen, "enough", "python", keep=0)


@pytest.mark.parametrize(("mostly", "count"), [(0.9, 0), (0.99, 5)])
def test_the_report_and_the_command_have_one_callback_list(tmp_path, mostly, count):
    office = Office(tmp_path, [SOFT.replace(mostly=mostly)])
    office.deliver("2024-01")
    office.cli("finalise", "2024-01")
    office.deliver(FEBRUARY, **ERRORS)
    in_report = callbacks(flag_table(office.review(FEBRUARY)), 100)["unit"].to_list()
    assert listed(office) == in_report
    assert len(in_report) == count


def test_an_unflagged_value_is_confirmed_only_by_someone_who_names_it(office):
    value = office.deliver(FEBRUARY).revenue[7]
    with pytest.raises(ReviewError, match="give the value that was reviewed"):
        office.decide(FEBRUARY, "confirm", "U07", column="revenue")
    assert "U07" in listed(office, "--budget", "60")
    office.decide(FEBRUARY, "confirm", "U07", column="revenue", was=value)
    assert "U07" not in listed(office, "--budget", "60")


@pytest.mark.parametrize("seed", range(4))
def test_a_review_that_follows_the_decisions_equals_a_new_one(tmp_path, seed):
    price = dq_hb.Check(dq_hb.Ratio("revenue", against="sales", min=0.05, max=0.2), name="price")
    settings = {"imputation": "recommended"} if seed % 2 else {}
    office = Office(tmp_path, [HARD, SOFT, price], **settings)
    office.deliver("2024-01")
    office.cli("finalise", "2024-01")
    office.deliver(FEBRUARY, responses(FEBRUARY, **ERRORS, U06=-1).drop(index=[8, 9]))
    rng = np.random.default_rng(seed)
    review = office.review(FEBRUARY)
    for step in range(12):
        action = rng.choice(["confirm", "correct", "correct", "withdraw", "closed", "late"])
        decision = Decision(
            str(action),
            f"U0{rng.integers(1, 10)}",
            f"step {step}",
            column=None if action == "closed" else str(rng.choice(["revenue", "sales"])),
            new=float(rng.choice([-5, 900, 90_000])) if action == "correct" else None,
        )
        try:
            decide(review, [decision], "test")
        except ReviewError:
            continue
        review = review.with_latest_decisions()
        fresh = office.review(FEBRUARY)
        assert (review.inputs, review.outcomes) == (fresh.inputs, fresh.outcomes)
        assert_frame_equal(flag_table(review), flag_table(fresh))
    assert review.inputs.decision
