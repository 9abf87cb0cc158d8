import os
import time
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import dagster as dg
import pandas as pd
import pytest

import dq_hb
from dq_hb.dagster import build_definitions
from dq_hb.survey import Review
from tests.dagster.runs import Sensor, run
from tests.surveys import HARD, SOFT, Office, responses

JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"


def test_a_soft_edit_warns_with_its_flags_and_plot(office):
    table = responses(FEB, U07=1000, U09=0)
    table.loc[7, "name"] = "<script> *=1+1* [a](b)"
    office.deliver(FEB, table)
    result = run(office, FEB)
    assert result.success
    assert set(result.made) == {"responses", "flags"}
    assert [name for name, found in result.checks.items() if not found.passed] == ["hb"]
    check = result.checks["hb"]
    assert check.severity is dg.AssetCheckSeverity.WARN
    assert (check.metadata["flagged"].value, check.metadata["flag rate"].value) == (2, 0.03333)
    top = check.metadata["top flags"].records[0].data
    assert (top["unit"], top["reason"], top["name"]) == ("U07", "high", table.name[7])
    assert " to " in top["accepted"]
    assert "data:image/svg+xml" in check.metadata["plot"].value
    assert check.metadata["baseline"].value.startswith("final 2024-01 (")
    assert Path(check.metadata["report"].value).is_file()
    assert r"\<script\> \*\=1\+1\* \[a\]\(b\)" in result.made["flags"]["callbacks"].value


def test_a_check_turns_green_when_its_flags_are_decided(office):
    office.deliver(FEB, U07=5)
    assert not run(office, FEB, "finalise").success
    decisions = [{"unit": "U07", "action": "confirm", "note": "new plant"}]
    config = {"reviewer": "analyst 1", "period": "Feb 2024", "decisions": decisions}
    job = build_definitions(office.path).resolve_job_def("firms_decide")
    assert job.execute_in_process({"ops": {"firms_record_decisions": {"config": config}}}).success

    result = run(office, FEB)
    assert result.checks["hb"].passed
    assert "final" not in result.made  # that takes a person
    assert "final" in run(office, FEB, "finalise").made
    assert office.states()[FEB] == "final"


def test_a_hard_edit_blocks_the_final_in_this_run_and_in_any_other(tmp_path):
    office = Office(tmp_path, finalise="unattended")
    office.deliver(JAN, U07=-1)
    result = run(office, JAN)
    assert not result.success
    assert result.checks["positive"].severity is dg.AssetCheckSeverity.ERROR
    assert "final" not in result.made
    assert not run(office, JAN, "finalise").success


def test_no_baseline_warns_and_a_missing_one_is_an_error(tmp_path):
    office = Office(tmp_path)
    office.deliver(JAN), office.deliver(FEB)
    first, second = run(office, JAN), run(office, FEB)
    assert (first.success, second.success) == (True, False)
    first, second = first.checks["hb"], second.checks["hb"]
    assert (first.passed, first.severity.value) == (False, "WARN")
    assert "No baseline" in first.description
    assert (second.passed, second.severity.value) == (False, "ERROR")
    assert second.description.startswith("Could not run: the baseline, 2024-01, is not final")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: pd.concat([table, table[:1]]), "more than one row for id U00"),
        (lambda table: table.rename(columns={"revenue": "revenu"}), "Did you mean 'revenu'?"),
        (lambda table: table.assign(revenue="W"), "'W' in row 2"),
        (lambda table: table[:0], "no rows of data"),
    ],
)
def test_unusable_responses_fail_the_structure_check(office, spoil, message):
    office.deliver(FEB, spoil(responses(FEB)))
    result = run(office, FEB)
    assert (result.success, result.made, list(result.checks)) == (False, {}, ["structure"])
    assert message in result.checks["structure"].description
    assert "2024-02.csv" in result.checks["structure"].description


def test_the_table_is_capped_and_says_so(tmp_path):
    office = Office(tmp_path, [dq_hb.Range("revenue", max=0)])
    office.deliver(JAN, responses(JAN, units=432, U01=float("inf")))
    check = run(office, JAN).checks["revenue_range"]
    assert check.description == "432 of 432 units flagged, 0 decided. The table shows the first 25."
    assert check.metadata["top flags"].records[0].data["value"] == "inf"


def test_a_later_pass_does_not_hide_an_earlier_failure(tmp_path, instance):
    office = Office(tmp_path, [HARD])
    office.deliver(JAN, U07=-1), office.deliver(FEB)
    run(office, JAN, instance=instance), run(office, FEB, instance=instance)
    key = dg.AssetCheckKey(dg.AssetKey(["firms", "flags"]), "positive")
    history = instance.event_log_storage.get_asset_check_execution_history(key, limit=10)
    assert {found.partition: found.status.value for found in history} == {
        JAN: "FAILED",
        FEB: "SUCCEEDED",
    }


@pytest.mark.parametrize(
    ("frequency", "periods", "key"),
    [
        ("weekly", ["2024-01-05", "2024-01-12"], "2024-01-12"),
        ("quarterly", ["2023Q4", "2024Q1"], "2024-01"),
        ("annual", ["2023", "2024"], "2024"),
    ],
)
def test_each_frequency_through_its_schedule(tmp_path, frequency, periods, key):
    office = Office(tmp_path, frequency=frequency, start=periods[0], finalise="unattended")
    office.deliver(periods[0]), office.deliver(periods[1], U07=1000)
    defs = build_definitions(office.path)
    context = dg.build_schedule_context(repository_def=defs.get_repository_def())
    [request] = defs.resolve_schedule_def("firms_latest").evaluate_tick(context).run_requests
    assert request.partition_key == key
    result = run(office, key)
    assert result.checks["hb"].metadata["flagged"].value == 1
    assert result.made["final"]["origin"].value == "finalised unattended"


def test_a_periods_edits_and_imputation_run_once_for_all_of_its_assets(office):
    office.redefine(finalise="unattended", imputation="recommended")
    office.deliver(FEB, responses(FEB).drop(index=7))
    with patch.object(Review, "__init__", autospec=True, side_effect=Review.__init__) as reviews:
        result = run(office, FEB)
    assert list(result.made) == ["responses", "flags", "imputed", "final"]
    assert "the imputed values" in result.made["final"]["lineage"].value
    assert reviews.call_count == 1


@pytest.mark.parametrize("name", ["flags", "imputed", "final"])
def test_each_asset_can_be_made_by_itself(office, name):
    office.redefine(imputation="recommended")
    office.deliver(FEB)
    assets, key = build_definitions(office.path).assets, dg.AssetKey(["firms", name])
    result = dg.materialize(assets, selection=[key], partition_key=FEB)
    assert [event.asset_key for event in result.get_asset_materialization_events()] == [key]
    assert len(result.get_asset_check_evaluations()) == (5 if name == "flags" else 0)


def test_backfills_agree_in_any_order(tmp_path):
    finals = []
    for order in ([JAN, FEB, MAR], [MAR, JAN, FEB]):
        office = Office(tmp_path / order[0], finalise="unattended")
        office.deliver(JAN), office.deliver(FEB, U07=1000), office.deliver(MAR, U09=1000)
        assert all(run(office, period).success for period in order)
        finals.append([office.archive.final(period).version for period in sorted(order)])
    assert finals[0] == finals[1]


def test_the_sensor_follows_changes_and_nothing_else(tmp_path, instance):
    office = Office(tmp_path, finals={"path": "final {period}.csv"})
    sensor = Sensor(office, instance)
    assert sensor.settle() == []
    responses(JAN).to_csv(tmp_path / "final 2024-01.csv", index=False)
    office.deliver(FEB)
    run(office, FEB, instance=instance)  # as a person might
    office.deliver(MAR)
    assert sensor.settle() == [MAR]

    office.deliver(FEB)  # the same again
    assert sensor.settle() == []
    office.cli("finalise", FEB)
    assert sensor.settle() == [FEB, MAR]
    responses(JAN, U07=1000).to_csv(tmp_path / "final 2024-01.csv", index=False)
    assert sensor.settle() == [FEB, MAR]
    for errors in ({"U03": 5}, {}):  # there and back
        office.deliver(MAR, **errors)
        assert sensor.settle() == [MAR]
    dq_hb.Suite([HARD, SOFT.replace(edit=dq_hb.HB("revenue", c=50))]).save(tmp_path / "suite.yaml")
    assert sensor.settle() == [MAR]  # February is final


def test_the_sensor_waits_out_a_half_written_file(tmp_path, instance):
    office = Office(tmp_path, settle_seconds=3600)
    office.deliver(JAN, responses(JAN)[:20])
    os.utime(tmp_path / "in" / f"{JAN}.csv", (0, 0))  # as a copy that keeps its times would
    sensor = Sensor(office, instance)
    assert sensor.tick() == []
    assert "may still be being written" in sensor.last.skip_message
    with patch("dq_hb.survey.inbox.time", SimpleNamespace(time=lambda: time.time() + 3601)):
        assert sensor.tick() == [JAN]


def test_the_sensor_fails_on_a_file_whose_periods_are_unknown(tmp_path, instance):
    office = Office(tmp_path, source={"path": "in/*.xlsx", "period": "period"})
    (tmp_path / "in" / "2024.xlsx").write_text("not a workbook")
    with pytest.raises(dq_hb.DataError, match=r"2024\.xlsx: cannot be read"):
        Sensor(office, instance).tick()
