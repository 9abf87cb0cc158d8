"""A delivery that is wrong as a whole gets no final until someone accepts it."""

import json

import numpy as np
import pytest

import dq_hb
from dq_hb import Outcome
from dq_hb.dagster import build_definitions
from tests.surveys import HARD, SOFT, Office, responses

JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"


def doubled(period):
    table = responses(period)
    return table.assign(revenue=table.revenue * 2)


@pytest.mark.parametrize("finalise", ["reviewed", "unattended"])
def test_a_stop_blocks_the_final_until_that_very_delivery_is_accepted(office, finalise):
    office = Office(office.folder, finalise=finalise)
    office.deliver(FEB, doubled(FEB))
    run = office.cli("run")
    assert run.code == office.cli("finalise", FEB).code == 1
    assert "delivery: stopped." in run.err
    assert "The typical unit's revenue is" in run.err
    assert office.states()[FEB] == "blocked"
    assert office.archive.final(FEB) is None

    assert office.cli("accept", FEB, "--note", "A new tariff", "--who", "analyst 1").code == 0
    run = office.cli("run")
    assert run.code == office.cli("finalise", FEB).code == 0
    assert "analyst 1 accepted this delivery" in run.err
    trail = json.loads(office.cli("audit", "--format", "json").out)
    assert [entry["note"] for entry in trail if entry["event"] == "accept"] == ["A new tariff"]

    accepted = office.archive.final(FEB).version
    office.deliver(FEB, doubled(FEB)[:30])
    assert office.cli("run").code == 1
    assert office.archive.final(FEB).version == accepted


def test_an_accepted_shock_is_the_next_periods_baseline(office):
    office = Office(office.folder, finalise="unattended")
    office.deliver(FEB, doubled(FEB))
    office.deliver(MAR, doubled(MAR))
    office.cli("accept", FEB, "--note", "A new tariff")
    assert office.cli("run", MAR).code == 0
    assert set(office.states().values()) == {"final"}


def test_a_stopped_period_holds_up_no_later_one(office):
    office = Office(office.folder, finalise="unattended")
    office.deliver(FEB, responses(FEB)[:20])
    office.deliver(MAR, U07=1000)
    run = office.cli("run", MAR)
    assert run.code == 0
    assert run.out.count("U07") == 1
    assert "2024-02 is not final" in run.err
    assert office.states() == {JAN: "final", FEB: "blocked", MAR: "final"}


def test_only_a_stopped_delivery_can_be_accepted(office):
    office.deliver(FEB)
    assert "is not stopped" in office.cli("accept", FEB, "--note", "n").err
    office.deliver(FEB, doubled(FEB))
    assert "give a note" in office.cli("accept", FEB, "--note", " ").err


def test_accepting_waives_no_hard_edit(office):
    table = doubled(FEB)
    table.loc[3, "revenue"] = -1
    office.deliver(FEB, table)
    assert "still blocked: hard edit positive" in office.cli("accept", FEB, "--note", "n").err
    assert office.cli("finalise", FEB).code == 1


def test_a_stopped_file_is_no_supplied_final(tmp_path):
    office = Office(tmp_path, finals="source")
    office.deliver(JAN)
    office.deliver(FEB, doubled(FEB))
    office.deliver(MAR)
    assert office.cli("run", FEB).code == office.cli("finalise", FEB).code == 1
    assert office.archive.final(FEB) is None
    assert office.cli("run", MAR).code == 0


@pytest.mark.parametrize("delivery", [True, False])
def test_an_emptied_column_never_replaces_a_good_final(tmp_path, delivery):
    office = Office(tmp_path, [HARD], finalise="unattended", delivery=delivery)
    good = office.deliver(JAN)
    assert office.cli("run").code == 0
    office.deliver(JAN, good.assign(revenue=np.nan))
    assert office.cli("run").code == 1
    assert list(office.final(JAN).revenue) == list(good.revenue)


def test_a_definition_may_decline_it_or_have_its_own(office):
    office.deliver(FEB, doubled(FEB))
    assert Office(office.folder, delivery=False).cli("run").code == 0
    soft = dq_hb.Check(dq_hb.Delivery("revenue"), severity="warning")
    findings = Office(office.folder, [SOFT, soft]).review(FEB).result.findings
    assert list(findings) == ["hb", "delivery", "response"]
    assert findings["delivery"].outcome == Outcome.FAILED
    assert not findings["delivery"].blocks


def test_dagster_fails_the_run_and_has_a_job_to_accept(office):
    office = Office(office.folder, finalise="unattended")
    office.deliver(FEB, doubled(FEB))
    defs = build_definitions(office.path)

    def check():
        job = defs.resolve_job_def("firms_check")
        run = job.execute_in_process(partition_key=FEB, raise_on_error=False)
        evaluations = run.get_asset_check_evaluations()
        return run.success, {evaluation.check_name: evaluation for evaluation in evaluations}

    success, checks = check()
    assert not success
    assert checks["delivery"].severity.value == "ERROR"
    assert "times that of January 2024" in checks["delivery"].description
    assert office.archive.final(FEB) is None

    config = {"reviewer": "analyst 1", "period": FEB, "note": "A new tariff"}
    accept = defs.resolve_job_def("firms_accept")
    assert accept.execute_in_process({"ops": {"firms_accept_delivery": {"config": config}}}).success
    success, checks = check()
    assert success
    assert checks["delivery"].passed
    assert office.states()[FEB] == "final"
