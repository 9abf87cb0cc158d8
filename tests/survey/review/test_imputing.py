"""Imputation as part of a survey."""

import json
import shutil

import dagster as dg
import numpy as np
import pytest

import dq_hb
from dq_hb.dagster import build_definitions
from dq_hb.survey import finalise
from dq_hb.survey.review.overview import audit_trail
from tests.support import ROOT
from tests.surveys import HARD, SOFT, Office, responses


def with_a_blank(period, **errors):
    """Responses in which U03 has left its revenue blank."""
    table = responses(period, **errors)
    return table.assign(revenue=table.revenue.mask(table.id == "U03"))


def with_january_final(folder, checks=(HARD, SOFT), imputation="recommended", **settings):
    office = Office(folder, checks, imputation=imputation, **settings)
    office.deliver("2024-01")
    finalise(office.archive, "2024-01")
    return office


def test_it_is_off_unless_configured(tmp_path):
    office = with_january_final(tmp_path, imputation=None)
    office.deliver("2024-02", with_a_blank("2024-02"))
    office.decide("2024-02", "late", "U03")
    finalise(office.archive, "2024-02")
    assert np.isnan(office.final("2024-02").revenue["U03"])
    assert "imputed" not in [
        key.path[-1] for key in build_definitions(office.survey).resolve_all_asset_keys()
    ]


def test_the_final_is_filled_and_the_trail_says_how(tmp_path):
    office = with_january_final(tmp_path)
    table = with_a_blank("2024-02")
    table.loc[60] = ["NEW", "Firm NEW", np.nan, 1.0]
    office.deliver("2024-02", table)
    assert "Imputed 2 values: 1 by adaptive; 1 by nearest." in office.cli("run").err
    office.decide("2024-02", "late", "U03")
    finalise(office.archive, "2024-02", "a reviewer")
    final = office.final("2024-02")
    archive = office.archive
    assert final.revenue["U03"] == pytest.approx(responses("2024-02").revenue[3], rel=0.06)
    assert final.revenue.equals(final.revenue.round(2))
    assert final["revenue imputed"].dropna().to_dict() == {"U03": "adaptive", "NEW": "nearest"}
    assert archive.table(archive.responses("2024-02").version)["revenue"].null_count() == 2
    first, second = audit_trail(archive).filter(event="impute").to_dicts()
    assert first["unit"] == "U03"
    assert first["old"] is None
    assert first["note"] == "adaptive"
    assert final.revenue[second["note"].removeprefix("nearest from ")] == float(second["new"])
    assert "impute by a reviewer: adaptive" in office.cli("history", "U03").out
    [page] = (tmp_path / ".dq-hb").glob("reports/firms/2024-02/*/report.html")
    assert "1 by adaptive" in page.read_text()
    assert "U03,revenue" in page.with_name("imputed.csv").read_text()

    # An imputed value is no history: March goes back to January's.
    office = Office(tmp_path, imputation=["last_value"])
    office.deliver("2024-03", with_a_blank("2024-03"))
    assert list(office.review("2024-03").imputation.cells.new) == [
        str(responses("2024-01").revenue[3])
    ]


def test_a_reviewer_always_wins(tmp_path):
    office = with_january_final(tmp_path, imputation={"fill": "flagged"})
    table = office.deliver("2024-02", U01=1000, U02=1000, U04=1000).set_index("id")
    office.decide("2024-02", "confirm", "U01")
    office.decide("2024-02", "correct", "U02", new="7")
    office.decide("2024-02", "correct", "U05", new="missing", column="revenue")
    office.redefine(finalise="unattended")
    finalise(office.archive, "2024-02")
    final = office.final("2024-02")
    assert list(final.revenue[["U01", "U02"]]) == [table.revenue["U01"], 7]
    assert list(final["revenue imputed"].dropna().index) == ["U04", "U05"]
    assert final.revenue["U04"] == pytest.approx(table.revenue["U04"] / 1000, rel=0.06)


def test_a_real_change_is_not_replaced_for_ever(tmp_path):
    office = with_january_final(tmp_path, imputation={"fill": "flagged"}, finalise="unattended")
    for period in ("2024-02", "2024-03", "2024-04"):
        reported = office.deliver(period, U01=20).revenue[1]
        office.cli("run")
    assert office.final("2024-02").revenue["U01"] < reported / 10
    assert office.final("2024-04").revenue["U01"] == reported


def test_flags_still_wait_for_review_by_default(tmp_path):
    office = with_january_final(tmp_path)
    office.deliver("2024-02", with_a_blank("2024-02", U01=1000))
    with pytest.raises(dq_hb.ReviewError, match="1 flagged value undecided: U01 revenue"):
        finalise(office.archive, "2024-02")


def test_hard_rules_are_made_to_hold_around_a_correction(tmp_path):
    rules = [
        dq_hb.Check(dq_hb.Rules(rule), severity="critical")
        for rule in ("revenue <= sales", "sales >= 0")
    ]
    office = with_january_final(tmp_path, rules, finalise="unattended")
    office.deliver("2024-02", U01=1000)
    office.decide("2024-02", "correct", "U02", new="1e7", column="revenue")
    finalise(office.archive, "2024-02")
    final = office.final("2024-02")
    assert (final.revenue <= final.sales).all()
    assert final.revenue["U02"] == 1e7
    assert final.sales["U02"] == 1e7


def test_a_hole_that_is_left_blocks_the_final(tmp_path):
    office = with_january_final(
        tmp_path, imputation={"ratio": {"on": "sales", "min_units": 99}}, finalise="unattended"
    )
    office.deliver("2024-02", with_a_blank("2024-02"))
    run = office.cli("run")
    assert run.code == 2
    assert "1 value could not be imputed: U03 revenue" in run.err
    assert office.states()["2024-02"] == "blocked"
    office.decide("2024-02", "correct", "U03", new="5", column="revenue")
    assert office.cli("run").code == 0
    assert office.states()["2024-02"] == "final"


def test_a_chain_that_cannot_run_is_no_pass(tmp_path):
    with_january_final(tmp_path)
    office = Office(tmp_path, imputation={"ratio": {"on": "sails"}})
    office.deliver("2024-02", with_a_blank("2024-02"))
    with pytest.raises(dq_hb.ReviewError, match=r"imputation could not run: .*no column 'sails'"):
        finalise(office.archive, "2024-02")


def test_dagster_imputes_before_the_final(tmp_path):
    office = with_january_final(tmp_path, finalise="unattended")
    table = office.deliver("2024-02", with_a_blank("2024-02"))
    job = build_definitions(office.survey).resolve_job_def("firms_check")
    run = job.execute_in_process(partition_key="2024-02")
    events = {event.asset_key.path[-1]: event for event in run.get_asset_materialization_events()}
    assert list(events) == ["responses", "flags", "imputed", "final"]
    metadata = events["imputed"].materialization.metadata
    assert metadata["by adaptive"] == dg.MetadataValue.int(1)
    moved = office.final("2024-02").revenue.sum() / table.revenue.sum() - 1
    assert metadata["change in total revenue"].value == pytest.approx(moved)


def test_a_stored_imputation_of_format_1_opens_whole(tmp_path):
    office = Office(tmp_path, imputation="nearest")
    shutil.copytree(ROOT / "tests/survey/store/format_1_imputed", tmp_path / ".dq-hb")
    assert office.states() == {"2024-01": "final"}
    assert office.final("2024-01")["revenue imputed"].dropna().to_dict() == {"U03": "nearest"}
    [entry] = audit_trail(office.archive).filter(event="impute").to_dicts()
    assert float(entry["new"]) == office.final("2024-01").revenue[entry["note"].split()[-1]]


def test_evaluate_ranks_imputers(tmp_path):
    office = with_january_final(tmp_path, imputation=["trend", "mean"], finalise="unattended")
    for period in ("2024-02", "2024-03"):
        office.deliver(period)
    office.cli("run")
    rows = json.loads(
        office.cli("evaluate", "--imputer", "all", "--seeds", "1", "--format", "json").out
    )
    y2 = [row["imputer"] for row in rows if row["data"] == "Y2"]
    assert {row["data"] for row in rows} == {"Y2", "Y3"}
    assert y2.index("the survey's") < y2.index("mean")
    assert "dL1" in office.cli("evaluate", "--imputer", "[trend, mean]").out
