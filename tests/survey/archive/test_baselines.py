"""Which earlier periods a period is judged by."""

import pytest

import dq_hb
from dq_hb.survey import finalise
from tests.surveys import Office, responses

JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"


def test_the_latest_final_serves_until_the_prior_period_is_final(office):
    office.deliver(FEB, U07=5)
    office.deliver(MAR, U07=5)
    run = office.cli("run", MAR)
    assert run.code == 0
    assert "2024-02 is not final, so 2024-01 serves in its place" in run.err
    assert "times January 2024" in run.out

    office.decide(FEB, "confirm", "U07")
    finalise(office.archive, FEB)
    assert office.states()[MAR] == "ready"


def test_a_final_made_in_the_meantime_is_checked_again(office):
    office.deliver(MAR)
    finalise(office.archive, MAR)
    office.deliver(FEB, U07=5)
    assert office.states()[MAR] == "final"
    office.decide(FEB, "confirm", "U07")
    finalise(office.archive, FEB)
    assert office.states()[MAR] == "in review"


def test_periods_before_the_start_are_unreviewed_history(tmp_path):
    office = Office(tmp_path, start=FEB)
    office.deliver(JAN)
    office.deliver(FEB, U07=1000)
    run = office.cli("run")
    assert "U07" in run.out
    assert "The history from before the start, 2024-01, is unreviewed." in run.err
    assert list(office.states()) == [FEB]


def test_a_bad_file_before_the_start_is_named_and_left_out(tmp_path):
    office = Office(tmp_path, start=MAR)
    office.deliver(JAN)
    office.deliver(FEB, responses(FEB).assign(id="U01"))
    office.deliver(MAR, U07=1000)
    run = office.cli("run")
    assert run.code == 0
    assert run.out.count("U07") == 1
    assert "2024-02 is left out of the history" in run.err


def test_status_calls_nothing_blocked_that_a_run_would_finish(tmp_path):
    office = Office(tmp_path, finalise="unattended")
    office.deliver(JAN)
    office.deliver(FEB, U07=1000)
    office.deliver(MAR)
    assert office.states() == {JAN: "ready", FEB: "not run", MAR: "not run"}
    assert office.cli("run").code == 0
    assert set(office.states().values()) == {"final"}


def test_a_file_that_is_not_read_is_named(office):
    responses(FEB).to_csv(office.folder / "in" / "late returns.csv")
    assert "late returns.csv" in office.cli("status").err
    assert "late returns.csv" in office.cli("run").err


def test_a_flag_stays_open_until_each_suspect_field_is_decided(tmp_path):
    office = Office(tmp_path, [dq_hb.Rules(["revenue >= 0", "sales >= 0"])])
    table = responses(JAN)
    table.loc[3, ["revenue", "sales"]] = -5, -7
    office.deliver(JAN, table)
    office.decide(JAN, "correct", "U03", column="revenue", new=5)
    with pytest.raises(dq_hb.ReviewError, match="1 flagged value undecided: U03 sales"):
        finalise(office.archive, JAN)
    office.decide(JAN, "correct", "U03", column="sales", new=7)
    finalise(office.archive, JAN)
    assert list(office.final(JAN).loc["U03", ["revenue", "sales"]]) == [5, 7]
