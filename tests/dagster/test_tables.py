"""A team's own assets upstream and downstream of a survey."""

import sqlite3
from contextlib import closing

import dagster as dg
import pandas as pd
import polars as pl
import pytest

import dq_hb
from dq_hb import HB
from dq_hb.dagster import build_definitions
from dq_hb.report.warehouse import final_rows
from tests.dagster.runs import QUIET, Sensor, run
from tests.surveys import Office, cli, responses

JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"
MONTHS = dg.MonthlyPartitionsDefinition("2024-01-01")
FINAL, FLAGS = dg.AssetKey(["firms", "final"]), dg.AssetKey(["firms", "flags"])


def numbered(period, **errors):
    """A period whose keys are integers, as a warehouse's often are."""
    table = responses(period, **errors)
    return table.assign(id=range(len(table)))


class Project:
    """A survey merged with some of a team's assets, and one job of them all."""

    def __init__(self, office, instance, *assets, **options):
        self.instance = instance
        job = dg.define_asset_job("all", executor_def=dg.in_process_executor)
        self.defs = dg.Definitions.merge(
            build_definitions(office.path, **options), dg.Definitions(assets, jobs=[job])
        )

    def run(self, key, job="all"):
        job = self.defs.resolve_job_def(job)
        return job.execute_in_process(QUIET, self.instance, partition_key=key, raise_on_error=False)

    def load(self, asset, key, **options):
        return self.defs.load_asset_value(
            asset, partition_key=key, instance=self.instance, **options
        )


def cause(result):
    return result.get_step_failure_events()[0].step_failure_data.error.message


@pytest.mark.parametrize("convert", [lambda table: table, pl.from_pandas], ids=["pandas", "polars"])
def test_from_an_upstream_asset_to_a_downstream_one_in_one_job(tmp_path, instance, convert):
    office = Office(tmp_path, source={"asset": "staging/sales"})

    @dg.asset(key=["staging", "sales"], partitions_def=MONTHS)
    def sales(context):
        period = context.partition_key[:7]
        return convert(numbered(period, U07=1000 if period == FEB else 1))

    @dg.asset(partitions_def=MONTHS, ins={"final": dg.AssetIn(FINAL), "flags": dg.AssetIn(FLAGS)})
    def corrected(final: pl.DataFrame, flags: pd.DataFrame):
        return final.filter(pl.col("id").is_in(flags.id.tolist()))["revenue"].to_list()

    project = Project(office, instance, sales, corrected)
    assert project.defs.resolve_asset_graph().get(
        dg.AssetKey(["firms", "responses"])
    ).parent_keys == {sales.key}
    assert project.run("2024-01-01").output_for_node("corrected") == []

    waiting = project.run("2024-02-01")
    assert waiting.success
    assert corrected.key not in {
        event.asset_key for event in waiting.get_asset_materialization_events()
    }
    assert office.states() == {JAN: "final", FEB: "in review"}
    assert project.load(["firms", "responses"], "2024-02-01").id.tolist()[:2] == [0, 1]
    with pytest.raises(dq_hb.ReviewError, match="firms has no final for 2024-02 yet"):
        project.load(FINAL, "2024-02-01")

    assert office.cli("correct", FEB, 7, "--to", 4000.5, "--note", "dollars").code == 0
    assert project.run("2024-02-01").output_for_node("corrected") == [4000.5]
    assert project.load(FLAGS, "2024-02-01").decision.tolist()[0].endswith("to 4000.5")
    assert isinstance(project.load(FINAL, "2024-02-01", python_type=pl.LazyFrame), pl.LazyFrame)


def test_an_unpartitioned_asset_gives_its_history_and_its_revisions(tmp_path, instance):
    office = Office(
        tmp_path, start=FEB, source={"asset": "sales", "period": "month"}, finalise="unattended"
    )
    months = {JAN: responses(JAN), FEB: responses(FEB), MAR: responses(MAR, U07=1000)}

    @dg.asset
    def sales():
        return pd.concat(
            [table.assign(month=pd.Timestamp(month)) for month, table in months.items()]
        )

    @dg.asset(ins={"finals": dg.AssetIn(FINAL)})
    def history(finals):
        return finals.groupby("period").size().to_dict()

    project = Project(office, instance, sales, history)
    result = project.run("2024-03-01")
    assert result.output_for_node("history") == {FEB: 60, MAR: 60}
    assert project.load(FLAGS, "2024-03-01").id.tolist() == ["U07"]

    months[FEB] = responses(FEB, U09=50)
    project.run("2024-03-01")
    assert office.states()[FEB] == "final"
    assert office.final(FEB).revenue["U09"] == months[FEB].revenue[9]

    del months[MAR]
    assert "2024-03: the asset sales has no rows of it" in cause(project.run("2024-03-01"))


def test_an_asset_with_no_periods_is_refused(tmp_path, instance):
    office = Office(tmp_path, source={"asset": "sales"})
    project = Project(office, instance, dg.asset(name="sales")(lambda: responses(JAN)))
    assert "is not partitioned by time, so its source needs `period`" in cause(
        project.run("2024-01-01")
    )


def test_automation_follows_the_upstream_asset_and_leaves_finalising_to_a_person(
    tmp_path, instance
):
    office = Office(tmp_path, source={"asset": "sales"})
    sales = dg.asset(name="sales", partitions_def=MONTHS)(lambda: responses(JAN))
    project = Project(office, instance, sales)
    idle = dg.evaluate_automation_conditions(project.defs, instance)
    assert idle.total_requested == 0

    dg.materialize([sales], partition_key="2024-01-01", instance=instance)
    due = dg.evaluate_automation_conditions(project.defs, instance, cursor=idle.cursor)
    stages = [dg.AssetKey(["firms", name]) for name in ("responses", "flags", "final")]
    assert [due.get_requested_partitions(key) for key in stages] == [{"2024-01-01"}] * 3

    job = project.defs.resolve_implicit_global_asset_job_def()
    tags = {"dagster/auto_materialize": "true"}
    for selection in (stages, [FINAL]):
        assert job.execute_in_process(
            QUIET, instance, partition_key="2024-01-01", asset_selection=selection, tags=tags
        ).success
    assert office.states() == {JAN: "ready"}


def test_a_teams_own_partitions_for_a_survey_of_files(tmp_path, instance):
    office = Office(tmp_path, finalise="unattended")
    office.deliver(JAN), office.deliver(FEB)

    @dg.asset(partitions_def=MONTHS, ins={"final": dg.AssetIn(FINAL)})
    def total(final):
        return final.revenue.sum()

    project = Project(office, instance, total, partitions_def=MONTHS)
    assert project.run("2024-02-01").output_for_node("total") == pytest.approx(
        responses(FEB).revenue.sum()
    )
    for other in (dg.DailyPartitionsDefinition("2024-01-01"), dg.StaticPartitionsDefinition([JAN])):
        with pytest.raises(dq_hb.DefinitionError, match="a time window for each period"):
            build_definitions(office.path, partitions_def=other)


def test_a_quarter_needs_each_of_its_months(tmp_path, instance):
    office = Office(tmp_path, finalise="unattended")
    quarters = dg.TimeWindowPartitionsDefinition(
        start="2024-01-01", cron_schedule="0 0 1 */3 *", fmt="%Y-%m-%d"
    )

    @dg.asset(partitions_def=quarters, ins={"finals": dg.AssetIn(FINAL)})
    def quarter(finals):
        return sorted(set(finals.period))

    def months():
        assets = [*build_definitions(office.path).assets, quarter]
        return dg.materialize(
            assets, selection=[quarter], partition_key="2024-01-01"
        ).output_for_node("quarter")

    office.deliver(JAN), office.deliver(FEB), office.cli("run")
    with pytest.raises(dq_hb.ReviewError, match="no final for 2024-03"):
        months()
    office.deliver(MAR), office.cli("run")
    assert months() == [JAN, FEB, MAR]


def test_days_in_a_time_zone(tmp_path, instance):
    source = {"asset": "readings", "period": "at"}
    office = Office(
        tmp_path,
        frequency="daily",
        start="2024-03-30",
        timezone="Europe/Paris",
        source=source,
        finalise="unattended",
    )
    # The clocks go forward on the 31st. Each time is half past midnight in Paris.
    times = {
        "2024-03-30": "2024-03-29 23:30Z",
        "2024-03-31": "2024-03-30 23:30Z",
        "2024-04-01": "2024-03-31 22:30Z",
    }
    tables = [responses(day).assign(at=pd.Timestamp(time)) for day, time in times.items()]
    project = Project(office, instance, dg.asset(name="readings")(lambda: pd.concat(tables)))
    assert project.defs.resolve_assets_def(FINAL).partitions_def == dg.DailyPartitionsDefinition(
        "2024-03-30", timezone="Europe/Paris"
    )
    assert project.run("2024-04-01").success
    assert office.states() == dict.fromkeys(times, "final")


def regional(month, region, **errors):
    table = responses(month, **errors)
    return table.assign(id=region + table.id, region=region)


def test_each_region_is_a_partition_with_its_own_review(tmp_path, instance):
    warehouse = {"url": "sqlite:///bi.db"}
    office = Office(
        tmp_path, parts={"region": ["east", "west"]}, finalise="unattended", warehouse=warehouse
    )
    office.deliver(JAN, pd.concat([regional(JAN, "east"), regional(JAN, "west")]))
    office.deliver(FEB, pd.concat([regional(FEB, "east"), regional(FEB, "west", U07=-1)]))
    sensor = Sensor(office, instance)
    assert sorted(sensor.settle()) == [
        "2024-01|east",
        "2024-01|west",
        "2024-02|east",
        "2024-02|west",
    ]

    def states(region):
        return [
            line.split(",")[1]
            for line in cli("status", f"{office.path}#{region}", "--format", "csv").out.split()[1:]
            if line.startswith("2024")
        ]

    assert (states("east"), states("west")) == (["final", "final"], ["final", "blocked"])
    assert "Name one, as in survey.yaml#east" in office.cli("status").err

    decisions = [{"unit": "westU07", "action": "correct", "new": 2800, "note": "sign"}]
    config = {"reviewer": "analyst 1", "period": FEB, "part": "west", "decisions": decisions}
    job = build_definitions(office.path).resolve_job_def("firms_decide")
    assert job.execute_in_process({"ops": {"firms_record_decisions": {"config": config}}}).success
    assert sensor.settle() == ["2024-02|west"]
    assert query(
        tmp_path, "select part, count(*) from firms_final where period = '2024-02' group by 1"
    ) == [("east", 60), ("west", 60)]


def test_a_row_of_an_unknown_region_is_not_passed_over(tmp_path):
    office = Office(tmp_path, parts={"region": ["east", "west"]})
    office.deliver(JAN, pd.concat([regional(JAN, "east"), regional(JAN, "East")]))
    assert "row 62 has the region 'East', which is not among" in cause(run(office, "2024-01|east"))


def test_an_upstream_asset_of_months_and_regions(tmp_path, instance):
    office = Office(
        tmp_path,
        source={"asset": "sales"},
        parts={"region": ["east", "west"]},
        finalise="unattended",
    )
    both = dg.MultiPartitionsDefinition(
        {"month": MONTHS, "area": dg.StaticPartitionsDefinition(["east", "west"])}
    )

    @dg.asset(partitions_def=both)
    def sales(context):
        keys = context.partition_key.keys_by_dimension
        return regional(
            keys["month"][:7], keys["area"], U07=9 if keys["month"] > JAN + "-01" else 1
        ).drop(columns="region")

    project = Project(office, instance, sales, partitions_def=both)
    assert all(
        project.run(key).success
        for key in ("east|2024-01-01", "west|2024-01-01", "west|2024-02-01")
    )
    assert project.load(
        FLAGS, dg.MultiPartitionKey({"area": "west", "month": "2024-02-01"})
    ).id.tolist() == ["westU07"]


def query(folder, statement):
    with closing(sqlite3.connect(folder / "bi.db")) as database:
        return database.execute(statement).fetchall()


@pytest.mark.parametrize("route", ["dagster", "command line"])
def test_the_warehouse_follows_a_period_from_blocked_to_final(tmp_path, route):
    office = Office(tmp_path, warehouse={"url": "sqlite:///bi.db"})

    def step(name, period):
        if route == "dagster":
            return run(office, period, name).success
        return office.cli({"check": "run"}.get(name, name), period).code == 0

    office.deliver(JAN, responses(JAN).assign(Period="as reported"))
    assert step("finalise", JAN)
    office.deliver(FEB, responses(FEB, U07=-1, U09=5).assign(Period="as reported"))
    assert not step("check", FEB)
    outcomes = (
        "select edit, outcome, undecided from firms_checks where period = '2024-02' and blocks"
    )
    assert query(tmp_path, outcomes) == [("positive", "failed", 1)]
    assert query(tmp_path, "select distinct period, source_Period from firms_final") == [
        (JAN, "as reported")
    ]

    office.decide(FEB, "correct", "U07", new=2800.5), office.decide(FEB, "confirm", "U09")
    assert step("finalise", FEB)
    assert step("check", FEB)
    assert query(tmp_path, outcomes) == []
    assert query(tmp_path, "select id, edit, decision is not null from firms_flags order by 1") == [
        ("U07", "hb", 1),
        ("U09", "hb", 1),
    ]
    statuses = "select revenue_status, count(*) from firms_final where period_start = '2024-02-01' group by 1"
    assert query(tmp_path, statuses) == [("confirmed", 1), ("corrected", 1), ("reported", 58)]
    assert query(
        tmp_path, "select revenue from firms_final where revenue_status = 'corrected'"
    ) == [(2800.5,)]


def test_each_column_of_a_pattern_has_a_status_in_the_warehouse(tmp_path, instance):
    settings = {"finalise": "unattended", "warehouse": {"url": "sqlite:///bi.db"}}
    office = Office(tmp_path, [HB.across("rev*", c=30)], **settings)
    office.deliver(JAN), office.deliver(FEB, U07=1000)
    assert all(run(office, month, instance=instance).success for month in (JAN, FEB))
    statement = "SELECT id, revenue_status FROM firms_final WHERE revenue_status != 'reported'"
    assert query(tmp_path, statement) == [("U07", "undecided")]


def test_the_order_of_a_sources_columns_does_not_reach_the_warehouse(tmp_path):
    office = Office(tmp_path)
    office.deliver(JAN), office.deliver(FEB, responses(FEB).iloc[:, ::-1])
    office.published(JAN), office.published(FEB)
    archive = office.archive
    january, february = (final_rows(archive, archive.final(month)) for month in (JAN, FEB))
    assert january.columns[:3] == ["period", "period_start", "id"]
    assert january.columns == february.columns
