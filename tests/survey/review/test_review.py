"""Checking a period, deciding its flags and finalising it."""

import json

import pandas as pd
import pytest

import dq_hb
from dq_hb import Outcome, ReviewError
from dq_hb.survey import Decision, decide, finalise
from dq_hb.survey.review.finalising import catch_up
from tests.surveys import HARD, SOFT, Office, responses

FEB = "2024-02"


def outcome(office, name="hb", period=FEB):
    return office.review(period).result.findings[name].outcome


def test_a_confirmed_flag_stays_quiet_for_that_value_alone(office):
    office.deliver(FEB, U07=5, U09=5)
    office.decide(FEB, "confirm", "U07")
    assert outcome(office) is Outcome.FAILED
    office.decide(FEB, "confirm", "U09")
    assert outcome(office) is Outcome.PASSED

    office.deliver(FEB, U07=5, U09=5, U11=1.01)
    assert outcome(office) is Outcome.PASSED
    office.deliver(FEB, U07=5.1, U09=5)
    assert list(office.review(FEB).open_cells["revenue"]) == [7]


def test_finalising_applies_the_decisions_and_waits_for_them(office):
    reported = office.deliver(FEB, U07=1000, U09=5)
    with pytest.raises(ReviewError, match="2 flagged values undecided: U07 revenue, U09 revenue"):
        finalise(office.archive, FEB)
    office.decide(FEB, "correct", "U07", new="123.5")
    office.decide(FEB, "confirm", "U09")
    office.decide(FEB, "correct", "U01", column="sales", new="missing")
    assert office.states()[FEB] == "ready"
    first = finalise(office.archive, FEB)
    assert finalise(office.archive, FEB).id == first.id

    expected = reported.set_index("id")
    expected.loc["U07", "revenue"], expected.loc["U01", "sales"] = 123.5, None
    pd.testing.assert_frame_equal(office.final(FEB), expected)
    assert office.states()[FEB] == "final"

    office.decide(FEB, "withdraw", "U09")
    assert office.states()[FEB] == "in review"


def test_a_correction_lapses_when_the_respondent_resubmits(office):
    office.deliver(FEB, U07=1000)
    office.decide(FEB, "correct", "U07", new=1)
    resubmitted = office.deliver(FEB)
    finalise(office.archive, FEB)
    assert office.final(FEB).revenue["U07"] == resubmitted.revenue[7]


def test_a_decision_on_a_replaced_value_is_refused(office):
    first = office.deliver(FEB, U07=5).revenue[7]
    office.review(FEB).record()
    second = office.deliver(FEB, U07=50).revenue[7]
    with pytest.raises(ReviewError, match="in an earlier submission"):
        office.decide(FEB, "confirm", "U07")
    with pytest.raises(ReviewError, match=f"is now {second}, not the {first}"):
        office.decide(FEB, "confirm", "U07", was=first)
    assert office.decide(FEB, "confirm", "U07", was=second)


def test_a_hard_edit_blocks_until_the_value_is_corrected(office):
    office.deliver(FEB, U07=-1)
    assert office.states()[FEB] == "blocked"
    assert office.cli("run", FEB).code == office.cli("finalise", FEB).code == 1
    with pytest.raises(ReviewError, match="must be corrected"):
        office.decide(FEB, "confirm", "U07")
    office.decide(FEB, "correct", "U07", new=-3)
    assert outcome(office, "positive") is Outcome.FAILED
    office.decide(FEB, "correct", "U07", new=3)
    assert office.cli("finalise", FEB).code == 0


def test_correcting_the_other_side_of_a_ratio_settles_its_flag(tmp_path):
    office = Office(tmp_path, [dq_hb.Ratio("revenue", against="sales", max=1)])
    table = responses(FEB)
    table.loc[3, "sales"] = 1
    office.deliver(FEB, table)
    [entry] = office.decide(FEB, "correct", "U03", column="Sales", new=9000)
    assert entry["edits"] == ["revenue_ratio_sales"]
    assert outcome(office, "revenue_ratio_sales") is Outcome.PASSED


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"unit": "U99"}, "no unit with id 'U99'"),
        ({"unit": "U01"}, "name the column: none is flagged"),
        ({"unit": "U01", "column": "revenue"}, "not flagged"),
        ({"column": "revenu"}, "Did you mean 'revenue'"),
        ({"action": "correct", "new": "1,200"}, "no plain number"),
        ({"action": "correct", "new": "inf"}, "finite"),
        ({"action": "correct", "new": "x", "column": "id"}, "id_map"),
        ({"action": "correct", "unit": "U09", "new": 5}, "decided twice"),
    ],
)
def test_one_bad_decision_records_none(office, fields, message):
    office.deliver(FEB, U07=5, U09=5)
    bad = Decision(**{"action": "confirm", "unit": "U07", "note": "n"} | fields)
    with pytest.raises(ReviewError, match=message):
        decide(office.review(FEB), [Decision("confirm", "U09", "n"), bad], "test")
    assert not office.review(FEB).decisions


def test_preliminary_data_is_no_baseline(tmp_path):
    office = Office(tmp_path)
    office.deliver("2024-01")
    office.deliver(FEB)
    finding = office.review(FEB).result.findings["hb"]
    assert finding.outcome is Outcome.COULD_NOT_RUN
    assert "2024-01, is not final" in finding.error
    assert office.cli("run", FEB).code == office.cli("finalise", FEB).code == 2


def test_the_first_period_has_no_baseline(tmp_path):
    office = Office(tmp_path)
    office.deliver("2024-01")
    assert outcome(office, period="2024-01") is Outcome.UNCHECKED
    assert "No baseline" in office.cli("run", "2024-01").err


def test_a_period_after_a_gap_is_judged_by_the_one_before_it(office):
    office.deliver("2024-03", U07=1000)
    assert "2024-02 is not final" in office.cli("run", "2024-03").err
    office = Office(office.folder, gaps=FEB)
    assert "is not final" not in office.cli("run", "2024-03").err
    assert list(office.review("2024-03").result["hb"].flags.id) == ["U07"]


def test_unattended_finals_keep_undecided_values_out_of_the_next_baseline(tmp_path):
    office = Office(tmp_path, finalise="unattended")
    office.deliver("2024-01")
    office.deliver(FEB, U07=1000)
    office.deliver("2024-03")
    assert office.cli("run", "2024-03").code == 0  # out of order
    assert set(office.states().values()) == {"final"}
    assert list(office.final(FEB).query("`revenue undecided`").index) == ["U07"]
    assert office.review("2024-03").result["hb"].units.reference[7] == pytest.approx(
        responses("2024-01").revenue[7], rel=0.02
    )

    office.decide(FEB, "correct", "U07", new=2000)
    office.cli("run", "2024-03")
    assert office.review("2024-03").result["hb"].units.reference[7] == 2000


def test_a_hard_failure_stops_an_unattended_survey(tmp_path):
    office = Office(tmp_path, finalise="unattended")
    office.deliver("2024-01", U07=-1)
    office.deliver(FEB)
    run = office.cli("run", FEB)
    assert run.code == 2
    assert "2024-01 cannot be finalised: hard edit positive fails" in run.err


def test_supplied_finals_count_only_once_they_are_marked_final(tmp_path):
    office = Office(tmp_path, finals="source", final_if={"status": "Final"})
    office.deliver("2024-01", responses("2024-01").assign(status="Preliminary"))
    office.deliver(FEB, responses(FEB).assign(status="Preliminary"))
    assert outcome(office) is Outcome.COULD_NOT_RUN
    office.deliver("2024-01", responses("2024-01").assign(status="Final"))
    assert outcome(office) is Outcome.PASSED


def test_the_id_map_renumbers_and_merges(tmp_path):
    office = Office(tmp_path, id_map="ids.csv", finals="source")
    (tmp_path / "ids.csv").write_text("period,old,new\nFeb 2024,U01,U02\nFeb 2024,U03,V03\n")
    january = responses("2024-01")
    february = responses(FEB)
    january.loc[1:2, "revenue"] = [100, 400]
    february.loc[2, "revenue"] = 505
    office.deliver("2024-01", january)
    office.deliver(FEB, february.drop(index=[1, 4]).replace({"U03": "V03"}))
    result = office.review(FEB).result["hb"]
    units = result.units.set_index("id")
    assert units.reference["U02"] == 500
    assert units.reference["V03"] == january.revenue[3]
    assert result.flags.empty
    assert list(result.exits.id) == ["U04"]


def test_remap_with_a_composite_key():
    prior = pd.DataFrame({"id": [1, 2, 2], "state": ["CA", "CA", None], "x": [1, None, 4]})
    merged = dq_hb.remap(prior, {(1, "CA"): (2, None), "2/CA": "3/NY"}, key=["id", "state"])
    assert sorted(merged.rows()) == [("2", None, 5), ("3", "NY", None)]


def test_the_audit_trail_history_and_hit_rates(office, monkeypatch):
    monkeypatch.setenv("DQ_HB_USER", "analyst 1")
    reported = office.deliver(FEB, U07=1000, U09=5, U11=5, U12=5).revenue
    office.cli("correct", FEB, "U07", "--to", "12", "--note", "dollars")
    office.cli("confirm", "Feb 2024", "U09", "--note", "new plant", "--who", "analyst 2")
    assert "1 flagged value undecided" in office.cli("confirm", FEB, "U11", "--note", "x").err

    def rows(*args):
        return json.loads(office.cli(*args, "--format", "json").out)

    assert rows("hit-rates")[1] == pytest.approx(
        {"edit": "hb", "open": 1, "confirmed": 2, "corrected": 1, "hit_rate": 1 / 3}
    )
    [entry] = [row for row in rows("audit") if row["unit"] == "U07"]
    assert entry | {"at": None} == {
        **{"at": None, "who": "analyst 1", "period": FEB, "event": "correct", "unit": "U07"},
        **{"column": "revenue", "old": str(reported[7]), "new": "12", "note": "dollars"},
        **{"edits": "hb", "route": "command line", "version": None},
        **{"decision": "1", "state": "stands", "lineage": None},
    }
    office.cli("confirm", FEB, "U12", "--note", "x")
    office.cli("finalise", FEB)
    assert rows("history", "U07")[1] == {
        **{"period": FEB, "column": "revenue", "reported": reported[7], "final": 12},
        "decisions": "correct by analyst 1: dollars",
    }
    for command in (["status"], ["audit"], ["hit-rates"], ["history", "U07"]):
        assert office.cli(*command).out.count("\n") >= 3


def test_flags_that_are_tolerated_or_only_inform_do_not_hold_up_a_final(tmp_path):
    checks = [HARD, SOFT.replace(mostly=0.9), SOFT.replace(name="fyi", severity="info")]
    office = Office(tmp_path, checks)
    office.deliver("2024-01")
    office.deliver(FEB, U07=5)
    assert [office.cli("finalise", period).code for period in ("2024-01", FEB)] == [0, 0]


def test_a_review_does_not_follow_later_decisions(office):
    office.deliver(FEB, U07=1000)
    review = office.review(FEB)
    office.decide(FEB, "correct", "U07", new=2000)
    assert not review.decisions
    assert list(review.open_cells["revenue"]) == [7]


def test_a_final_has_a_decision_that_was_made_after_its_review(office):
    office.deliver(FEB)
    review = office.review(FEB)
    office.decide(FEB, "correct", "U07", column="revenue", new=2000)
    finalise(review.archive, FEB, review=lambda: review)
    assert office.final(FEB).revenue["U07"] == 2000


def test_a_baseline_that_cannot_be_finalised_is_named_without_its_edits_errors(tmp_path):
    office = Office(tmp_path, finalise="unattended")
    office.deliver("2024-01", U07=-1)
    office.deliver(FEB)
    office.deliver("2024-03")
    archive = office.archive
    catch_up(archive, "2024-03")
    assert archive.unreadable == {
        "2024-01": "2024-01 cannot be finalised: hard edit positive fails",
        FEB: "2024-02 cannot be finalised: hb could not run",
    }
