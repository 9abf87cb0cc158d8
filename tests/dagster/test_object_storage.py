"""Two surveys at once: files, store and reports on S3, decisions in PostgreSQL, runs in a queue."""

import io
import json
import urllib.request
from itertools import pairwise
from urllib.parse import urlsplit

import dagster as dg
import fsspec
import pandas as pd
import pytest
from moto.server import ThreadedMotoServer

from tests.surveys import Office, eventually, free_port, responses, serving

PERIODS = ["2024-01", "2024-02", "2024-03"]


@pytest.fixture
def bucket(monkeypatch):
    port = free_port()
    server = ThreadedMotoServer("127.0.0.1", port, verbose=False)
    server.start()
    settings = {"ENDPOINT_URL": f"http://127.0.0.1:{port}", "EC2_METADATA_DISABLED": "true"}
    for name, value in (settings | {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
    files = fsspec.filesystem("s3", skip_instance_cache=True, use_listings_cache=False)
    files.clear_instance_cache()  # of clients that have another test's port
    files.makedirs("surveys", exist_ok=True)  # moto keeps its buckets until the process ends
    yield files
    server.stop()


@pytest.mark.parametrize("role", ["source", "finals", "store"])
def test_a_bucket_that_does_not_exist(tmp_path, bucket, role):
    def office(name):
        place = f"s3://{name}/empty"
        setting = place if role == "store" else {"path": place + "/{period}.csv"}
        office = Office(tmp_path, database="sqlite:///record.db", **{role: setting})
        office.deliver(PERIODS[0])
        return office

    assert office("surveys").cli("status").code == 0
    for command in ("status", "run"):
        run = office("absent").cli(command)
        assert run.code == 2
        assert "s3://absent/empty: the bucket absent does not exist" in run.err


def test_concurrent_runs(tmp_path, bucket, postgres):
    def deliver(name, period, **errors):
        table = responses(period, **errors).to_csv(index=False)
        bucket.pipe(f"surveys/in/{name}/{period}.csv", table.encode())

    offices = {}
    for name in ("mines", "mills"):
        source = {"path": f"s3://surveys/in/{name}/{{period}}.csv"}
        shared = {"store": "s3://surveys/store", "database": postgres, "finalise": "unattended"}
        offices[name] = Office(tmp_path / name, name=name, source=source, watch=True, **shared)
        for period in PERIODS[:2]:
            deliver(name, period)

    def finished(count):
        runs = instance.get_run_records()
        return len(runs) >= count and all(run.dagster_run.is_finished for run in runs) and runs

    with (
        serving("ui", *(office.path for office in offices.values())) as address,
        dg.DagsterInstance.from_config(str(tmp_path / "mines/.dq-hb/dagster")) as instance,
    ):
        eventually(lambda: finished(4))
        deliver("mills", PERIODS[2], U07=1000)
        eventually(lambda: bucket.glob("surveys/store/reports/mills/2024-03/*/report.html"))
        runs = sorted(eventually(lambda: finished(5)), key=lambda run: run.start_time)
        [page] = bucket.glob("surveys/store/reports/mills/2024-03/*/report.html")
        desk = f"http://127.0.0.1:{urlsplit(address).port + 2}"
        with urllib.request.urlopen(desk + page.removeprefix("surveys/store")) as served:
            assert served.read() == bucket.cat(page)

    assert all(run.dagster_run.is_success for run in runs)
    assert any(later.start_time < earlier.end_time for earlier, later in pairwise(runs))
    assert offices["mines"].states() == dict.fromkeys(PERIODS[:2], "final")
    assert offices["mills"].states() == dict.fromkeys(PERIODS, "final")
    [flags] = bucket.glob("surveys/store/reports/mills/2024-03/*/flags.parquet")
    assert list(pd.read_parquet(io.BytesIO(bucket.cat(flags))).id) == ["U07"]

    assert offices["mills"].cli("correct", PERIODS[2], "U07", "--to", 5, "--note", "n").code == 0
    trails = [json.loads(found.cli("audit", "--format", "json").out) for found in offices.values()]
    assert [sum(entry["event"] == "correct" for entry in trail) for trail in trails] == [0, 1]
    assert [sum(entry["event"] == "final" for entry in trail) for trail in trails] == [2, 3]
