"""An accepted decision reaches the final, or is shown as replaced or lapsed."""

import json
from pathlib import Path

import pandas as pd
import pytest

from dq_hb import ReviewError
from dq_hb.dagster import build_definitions
from dq_hb.survey import Decision, decide
from tests.surveys import HARD, Office, fill, responses

JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"


@pytest.fixture
def office(tmp_path, database):
    """A survey whose January is final, and whose February flags U07."""
    office = Office(tmp_path, database=database)
    office.deliver(JAN)
    office.deliver(FEB, U07=1000)
    assert office.cli("finalise", JAN).code == office.cli("run", FEB).code == 0
    return office


def revenue(office, period, unit="U07"):
    return office.published(period).filter(id=unit)["revenue"].item()


def by_command(office, period, to):
    return office.cli("correct", period, "U07", "--to", to, "--note", "n", "--who", "analyst 1")


def sheet_of(office, period):
    return max(
        office.folder.glob(f".dq-hb/reports/*/{period}/*/flags.xlsx"),
        key=lambda path: path.stat().st_mtime,
    )


def by_sheet(office, period, to):
    sheet = sheet_of(office, period)
    fill(sheet, {"U07": {"new value": to, "note": "n"}})
    return office.cli("review", sheet)


def by_dagster(office, period, to, reviewer="analyst 1"):
    decision = {"unit": "U07", "action": "correct", "new": str(to), "note": "n"}
    config = {"reviewer": reviewer, "period": period, "decisions": [decision]}
    job = build_definitions(office.path).resolve_job_def("firms_decide")
    return job.execute_in_process(
        {"ops": {"firms_record_decisions": {"config": config}}}, raise_on_error=False
    )


def report(office, period):
    said = office.cli("run", period).err
    return Path(said.partition("Report: ")[2].splitlines()[0]).read_text()


@pytest.mark.parametrize("route", [by_command, by_sheet, by_dagster])
@pytest.mark.parametrize("finals", ["source", {"path": "final {period}.csv"}])
def test_a_correction_reaches_a_supplied_final(tmp_path, database, route, finals):
    office = Office(tmp_path, finals=finals, database=database)
    for period in (JAN, FEB):
        responses(period).to_csv(tmp_path / f"final {period}.csv", index=False)
    office.deliver(JAN)
    office.deliver(FEB, U07=1000)
    office.deliver(MAR)
    office.cli("run", FEB)
    route(office, FEB, 4000)
    assert office.review(MAR).result["hb"].units.reference[7] == 4000
    assert revenue(office, FEB) == 4000
    assert office.states()[FEB] == "final"
    assert office.trail(event="final")[-1]["lineage"].endswith("the decisions 1.")

    office.cli("withdraw", FEB, "U07", "--note", "n")
    assert revenue(office, FEB) == responses(FEB, U07=1000 if finals == "source" else 1).revenue[7]


def test_the_agencys_later_revision_overtakes_a_correction(tmp_path):
    office = Office(tmp_path, finals={"path": "final {period}.csv"})
    for period in (JAN, FEB):
        responses(period).to_csv(tmp_path / f"final {period}.csv", index=False)
    office.deliver(FEB, U07=1000)
    by_command(office, FEB, 4000)
    responses(FEB, U08=1.1).to_csv(tmp_path / f"final {FEB}.csv", index=False)
    assert revenue(office, FEB) == 4000
    revised = responses(FEB, U07=1.1)
    revised.to_csv(tmp_path / f"final {FEB}.csv", index=False)
    assert revenue(office, FEB) == revised.revenue[7]
    assert (
        office.trail(event="correct")[0]["state"]
        == f"lapsed, as the supplied final has {revised.revenue[7]}"
    )


def test_a_supplied_final_takes_a_value_by_phone_but_none_that_breaks_a_hard_edit(tmp_path):
    office = Office(tmp_path, finals="source")
    office.deliver(JAN)
    office.deliver(FEB, responses(FEB).drop(index=7))
    assert "would then fail the hard edit positive" in by_command(office, FEB, -5).err
    assert by_command(office, FEB, 4000).code == 0
    assert revenue(office, FEB) == 4000


def test_a_correction_follows_a_renamed_column(office):
    office.decide(FEB, "correct", "U07", new=4000)
    office.decide(FEB, "correct", "U01", column="sales", new=5)
    office.published(FEB)
    office.redefine(source={"path": "in/{period}.csv", "rename": {"sales": "volume"}})
    assert office.published(FEB)["volume"][1] == 5


def test_a_correction_follows_a_key_that_gains_a_part(office):
    office.decide(FEB, "correct", "U07", new=4000)
    office.redefine(key=["name", "id"])
    assert revenue(office, FEB) == 4000


@pytest.mark.parametrize("finals", [None, "source"])
@pytest.mark.parametrize(
    ("before", "after", "why"),
    [
        ({"rename": {"sales": "x"}}, {"rename": {"sales": "y"}}, "there is no column 'x'"),
        (
            {"rename": {"sales": "x"}},
            {"rename": {"sales": "x"}, "codes": {str(responses(FEB).sales[1]): 7}},
            "x is now 7",
        ),
    ],
)
def test_a_correction_that_a_definition_undoes_stops_finalising(
    tmp_path, database, finals, before, after, why
):
    path = {"path": "in/{period}.csv"}
    office = Office(tmp_path, [HARD], database=database, finals=finals, source=path | before)
    office.deliver(FEB)
    office.decide(FEB, "correct", "U01", column="x", new=5)
    corrected = office.published(FEB)
    office.redefine(source=path | after)
    run = office.cli("finalise", FEB)
    assert run.code == 2
    assert "U01: decision 1" in run.err
    assert f"the definition has changed, and {why}" in run.err
    assert office.states()[FEB] == "blocked"
    assert office.cli("run", FEB).code == 2
    assert office.cli("verify").code == 1
    assert list(office.final(FEB).x) == list(corrected["x"])

    assert office.cli("withdraw", FEB, "U01", "--note", "no longer needed").code == 0
    assert office.cli("finalise", FEB).code == office.cli("verify").code == 0


def test_making_a_lapsed_correction_again_settles_it(tmp_path):
    office = Office(tmp_path, [HARD], source={"path": "in/{period}.csv", "rename": {"sales": "x"}})
    office.deliver(FEB)
    office.decide(FEB, "correct", "U01", column="x", new=5)
    office.redefine(source={"path": "in/{period}.csv"})
    office.decide(FEB, "correct", "U01", column="sales", new=5)
    assert office.published(FEB)["sales"][1] == 5
    assert [row["state"] for row in office.trail(event="correct")] == [
        "replaced by decision 2",
        "stands",
    ]


def test_a_resubmission_lapses_a_decision_wherever_it_is_shown(office):
    by_command(office, FEB, 4000)
    now = office.deliver(FEB).revenue[7]
    why = f"the period was sent again, and revenue is now {now}"
    assert why in report(office, FEB)
    for command in (["run"], ["finalise", FEB], ["audit"], ["history", "U07"]):
        run = office.cli(*command)
        assert run.code == 0
        assert why in run.out + run.err
    assert "1 decision lapsed" in office.cli("status").out

    office.redefine(exclude={"id": "U59"})  # a later change of definition is not to blame
    assert office.cli("finalise", FEB).code == 0


def test_a_command_overrules_no_colleague_unless_told_to(office):
    by_command(office, FEB, 4000)
    confirm = ["confirm", FEB, "U07", "--note", "looks right", "--who", "analyst 2"]
    run = office.cli(*confirm)
    assert run.code == 2
    assert "decision 1, by analyst 1" in run.err
    assert "to 4000" in run.err
    assert revenue(office, FEB) == 4000
    assert "in place of decision 1" in office.cli(*confirm, "--replaces", 1).err
    assert [row["state"] for row in office.trail(unit="U07")] == [
        "replaced by decision 2",
        "stands",
    ]
    assert office.cli("withdraw", FEB, "U07", "--note", "mine", "--who", "analyst 1").code == 2


def test_an_older_sheet_or_tab_overrules_nobody(office):
    tab = office.review(FEB)
    sheet = sheet_of(office, FEB)
    by_command(office, FEB, 4000)
    for reviewer in ("analyst 1", "analyst 2"):
        fill(sheet, {"U07": {"decision": "confirm", "note": "fine", "reviewer": reviewer}})
        assert "decision 1, by analyst 1" in office.cli("review", sheet).err
        with pytest.raises(ReviewError, match="decision 1, by analyst 1"):
            decide(tab, [Decision("confirm", "U07", "fine", who=reviewer, replaces=0)], "explorer")
    assert revenue(office, FEB) == 4000
    fill(sheet, {"U07": {"replaces": 1}})
    assert office.cli("review", sheet).code == 0
    assert revenue(office, FEB) == responses(FEB, U07=1000).revenue[7]


@pytest.mark.parametrize("route", [by_command, by_dagster])
def test_the_same_decision_twice_is_recorded_once(office, route):
    route(office, FEB, 4000)
    route(office, FEB, 4000)
    assert len(office.trail(unit="U07")) == 1


def test_a_sheet_that_goes_back_to_an_earlier_value_says_what_stands(office):
    sheet = sheet_of(office, FEB)
    for value in (40000, 41000, 40000):
        fill(sheet, {"U07": {"new value": value, "note": "n"}})
        run = office.cli("review", sheet)
    assert "What stands is decision 2" in run.err
    assert "to 41000" in run.err
    assert revenue(office, FEB) == 41000


def test_a_new_sheet_can_repeat_a_withdrawn_decision(office):
    by_sheet(office, FEB, 4000)
    office.cli("withdraw", FEB, "U07", "--note", "n")
    office.cli("run", FEB)
    assert "recorded 1 decision" in by_sheet(office, FEB, 4000).err


def test_keys_that_read_alike_can_each_be_named(tmp_path):
    office = Office(tmp_path, [HARD], key=["id", "part"], label=None)
    office.deliver(
        JAN, pd.DataFrame({"id": ["a/b", "a", "x/y"], "part": ["c", "b/c", "z"], "revenue": -1})
    )
    units = [row["unit"] for row in json.loads(office.cli("run", "--format", "json").out)]
    assert sorted(units) == ['"a/b"/c', '"x/y"/z', 'a/"b/c"']
    assert (
        "Write the quotes too" in office.cli("correct", JAN, "a/b/c", "--to", 9, "--note", "n").err
    )
    for value, unit in enumerate(['"a/b"/c', 'a/"b/c"', "x/y/z"]):
        assert office.cli("correct", JAN, unit, "--to", value, "--note", "n").code == 0
    assert office.published(JAN)["revenue"].to_list() == [0, 1, 2]
    assert "correct by" in office.cli("history", 'a/"b/c"').out


def test_dagster_names_a_person_or_itself(office, monkeypatch):
    monkeypatch.setenv("DQ_HB_USER", "the server's login")
    assert not by_dagster(office, FEB, 4000, reviewer=" ").success
    assert by_dagster(office, FEB, 4000).success
    office.deliver(MAR)
    defs = build_definitions(office.path)
    defs.resolve_job_def("firms_finalise").execute_in_process(partition_key=FEB)
    defs.resolve_job_def("firms_check").execute_in_process(partition_key=MAR)
    events = [(row["event"], row["who"]) for row in office.trail()[-3:]]
    assert events == [("correct", "analyst 1"), ("final", "dagster"), ("responses", "dagster")]


def test_a_final_says_what_made_it(office):
    office.redefine(imputation="recommended")
    office.decide(FEB, "correct", "U07", new=4000)
    office.decide(FEB, "correct", "U01", column="revenue", new="missing")
    office.published(FEB)
    [delivery] = office.trail(period=FEB, event="responses")
    [imputed] = office.trail(period=FEB, event="impute")
    [final] = office.trail(period=FEB, event="final")
    assert final["lineage"] == (
        f"Made from the responses {delivery['version']}; the decisions 1, 2; the imputed values {imputed['version']}."
    )
