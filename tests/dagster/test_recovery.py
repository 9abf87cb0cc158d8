"""What Dagster shows and does when a period fails, and when it recovers."""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import dagster as dg
import pandas as pd
import pytest
from dagster._core.storage.partition_status_cache import AssetPartitionStatus

from dq_hb.dagster import build_definitions
from dq_hb.errors import OutageError
from dq_hb.survey.demo import write_demo
from tests.dagster.runs import Sensor, run
from tests.docs import examples
from tests.support import ROOT
from tests.surveys import Office, cli, eventually, responses

JAN, FEB = "2024-01", "2024-02"


def status(instance, office, asset, period):
    key = dg.AssetKey(["firms", asset])
    partitions = build_definitions(office.path).resolve_assets_def(key).partitions_def
    return instance.get_status_by_partition(key, [period], partitions)[period]


@contextmanager
def webhook():
    """A server on loopback, with its address and the JSON that is posted to it."""
    posts = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", posts
        server.shutdown()


@contextmanager
def daemon(folder, code, **environment):
    """Dagster's own daemon on some definitions, with run retries switched on."""
    (folder / "home").mkdir()
    settings = "telemetry: {enabled: false}\nrun_retries: {enabled: true, max_retries: 2}\n"
    (folder / "home/dagster.yaml").write_text(settings)
    (folder / "team.py").write_text(code)
    environment = os.environ | environment | {"DAGSTER_HOME": str(folder / "home")}
    command = [Path(sys.executable).with_name("dagster-daemon"), "run", "-f", "team.py"]
    with (
        dg.DagsterInstance.from_config(str(folder / "home")) as instance,
        subprocess.Popen(command, cwd=folder, env=environment) as process,
    ):
        try:
            yield instance
        finally:
            process.terminate()


def test_under_the_daemon_a_bad_file_alerts_once_and_its_mending_turns_green(tmp_path):
    office = Office(tmp_path, watch=True, finalise="unattended")
    [alerts] = [
        code
        for code in examples(ROOT / "docs/dagster.md", "python")
        if "run_failure_sensor" in code
    ]
    code = alerts.replace("dq-hb-demo/survey.yaml", "survey.yaml").replace(
        "RUNNING)", "RUNNING, minimum_interval_seconds=1)"
    )
    table = office.deliver(JAN)

    def runs_are(*statuses):
        eventually(
            lambda: [run.status.value for run in reversed(instance.get_runs())] == [*statuses], 300
        )

    with webhook() as (address, posts), daemon(tmp_path, code, ALERT_URL=address) as instance:
        runs_are("SUCCESS")
        office.deliver(JAN, pd.concat([table, table[:1]]))
        runs_are("SUCCESS", "FAILURE")
        [post] = eventually(lambda: posts)
        assert "2024-01.csv: the period has more than one row for id U00" in post["text"]
        assert instance.get_runs()[0].tags["dagster/will_retry"] == "false"

        office.deliver(JAN, table)
        runs_are("SUCCESS", "FAILURE", "SUCCESS")
        assert status(instance, office, "responses", JAN) is AssetPartitionStatus.MATERIALIZED


@pytest.mark.parametrize(
    ("fault", "retried"), [("hard edit", "false"), ("bad file", "false"), ("outage", "true")]
)
def test_only_an_outage_is_retried(tmp_path, fault, retried):
    office = Office(tmp_path)
    office.deliver(JAN, U07=-1)
    if fault == "bad file":
        office.deliver(JAN, responses(JAN).assign(revenue="W"))
    if fault == "outage":  # nothing listens in an empty folder
        office.redefine(
            source={"url": f"postgresql://@/none?host={tmp_path}", "table": "t", "period": "p"}
        )
    settings = {"telemetry": {"enabled": False}, "run_retries": {"enabled": True, "max_retries": 2}}
    with dg.instance_for_test(settings) as instance:
        assert not run(office, JAN, instance=instance).success
        assert instance.get_runs()[0].tags["dagster/will_retry"] == retried


def test_an_outage_fails_the_tick_and_makes_no_period_due(tmp_path, instance):
    office = Office(tmp_path)
    office.deliver(JAN)
    assert run(office, JAN, instance=instance).success
    office.redefine(
        source={"url": f"postgresql://@/none?host={tmp_path}", "table": "t", "period": "p"}
    )
    with pytest.raises(OutageError, match="table t: connection"):
        Sensor(office, instance).tick()


def test_a_final_that_waits_is_not_failed_and_says_what_for(tmp_path, instance):
    office = Office(tmp_path)
    office.deliver(JAN), office.deliver(FEB, U07=1000)

    def said():
        chosen = dg.AssetRecordsFilter(dg.AssetKey(["firms", "final"]), asset_partitions=[FEB])
        [record] = instance.fetch_observations(chosen, limit=1).records
        return record.asset_observation.metadata["not final"].value

    assert not run(office, FEB, instance=instance).success
    assert status(instance, office, "final", FEB) is AssetPartitionStatus.FAILED
    assert "the baseline, 2024-01, is not final" in said()

    office.cli("finalise", JAN)
    assert run(office, FEB, instance=instance).success
    assert status(instance, office, "final", FEB) is None
    assert "1 flagged value undecided: U07 revenue" in said()


def test_a_period_that_has_no_partition_yet_is_named(tmp_path, instance):
    office = Office(tmp_path, frequency="annual", start="2024")
    office.deliver("FY2199")
    sensor = Sensor(office, instance)
    assert sensor.tick() == []
    assert "There are responses for 2199" in sensor.last.skip_message


def test_the_demo_goes_on_if_a_period_is_blocked(tmp_path):
    write_demo(tmp_path)
    table = pd.read_csv(tmp_path / "responses/2025-12.csv")
    table.assign(revenue=table.revenue.mask(table.index == 0, -1)).to_csv(
        tmp_path / "responses/2025-12.csv", index=False
    )
    demo = cli("demo", "--dir", tmp_path, "--no-ui")
    assert demo.code == 0
    assert "2025-12: hard edit revenue_range fails" in demo.err
    assert "Traceback" not in demo.err


def test_the_launchpad_has_an_example_and_takes_numbers(tmp_path):
    office = Office(tmp_path, frequency="annual", start="2024")
    office.deliver("2024", responses("2024").assign(id=range(1240, 1300)))
    job = build_definitions(office.path).resolve_job_def("firms_decide")
    example = job.run_config["ops"]["firms_record_decisions"]["config"]
    assert not job.execute_in_process(raise_on_error=False).success
    assert office.trail(event="correct") == []

    def filled(**decision):
        decisions = [example["decisions"][0] | {"note": "rang", "column": "revenue"} | decision]
        config = {"reviewer": "analyst 1", "period": 2024, "decisions": decisions}
        return {"ops": {"firms_record_decisions": {"config": config}}}

    assert job.execute_in_process(filled(unit=1247, new=11498.676, action="Correct")).success
    [entry] = office.trail(event="correct")
    assert (entry["unit"], entry["new"], entry["who"]) == ("1247", "11498.676", "analyst 1")
    with pytest.raises(dg.DagsterInvalidConfigError, match="Corect"):
        dg.validate_run_config(job, filled(action="Corect"))
