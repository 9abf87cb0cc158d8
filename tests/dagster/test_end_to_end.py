"""A real Dagster webserver and daemon, and a real browser."""

import json
import re
import urllib.request
from urllib.parse import urldefrag, urlsplit

import dagster as dg
from playwright.sync_api import expect

from dq_hb.cli.serve import dagster_home
from dq_hb.dagster import build_definitions
from tests.surveys import Office, browser_page, eventually, fill, responses, serving

JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"


def launch(address, job, config=None, partition=None):
    """Launch a run with the request that the UI's button sends."""
    query = "mutation($run: ExecutionParams!) { launchRun(executionParams: $run) { __typename } }"
    place = {"repositoryLocationName": "dq_hb.dagster.location", "repositoryName": "__repository__"}
    tags = [{"key": "dagster/partition", "value": partition}] if partition else []
    run = {"selector": place | {"jobName": job}, "runConfigData": config or {}}
    body = {"query": query, "variables": {"run": run | {"executionMetadata": {"tags": tags}}}}
    headers = {"Content-Type": "application/json"}
    request = urllib.request.Request(f"{address}/graphql", json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        assert json.load(response)["data"]["launchRun"]["__typename"] == "LaunchRunSuccess"


def links_in_metadata(home):
    """Every address in the metadata of a Dagster instance's assets and checks."""
    with dg.DagsterInstance.from_config(str(home)) as instance:
        logs = [entry for run in instance.get_runs() for entry in instance.all_logs(run.run_id)]
    events = [entry.dagster_event.event_specific_data for entry in logs if entry.dagster_event]
    described = [getattr(event, "materialization", event) for event in events]
    values = [value for event in described for value in getattr(event, "metadata", {}).values()]
    links = {value.url for value in values if isinstance(value, dg.UrlMetadataValue)}
    markdown = [value.value for value in values if isinstance(value, dg.MarkdownMetadataValue)]
    return links | set(re.findall(r"\]\((http[^)]+)\)", " ".join(markdown)))


def test_three_periods_from_arrival_to_a_late_revision(tmp_path):
    office = Office(tmp_path, watch=True, settle_seconds=1)
    key = dg.AssetCheckKey(dg.AssetKey(["firms", "flags"]), "hb")

    def shown(period, text):
        """Wait until the daemon's latest run of a period says this of the HB edit."""

        def latest():
            history = instance.event_log_storage.get_asset_check_execution_history(key, limit=99)
            found = next((found.evaluation for found in history if found.partition == period), None)
            return found if found and text in (getattr(found, "description", None) or "") else None

        return eventually(latest)

    with (
        serving("ui", office.path) as address,
        dg.DagsterInstance.from_config(str(tmp_path / ".dq-hb/dagster")) as instance,
    ):
        office.deliver(JAN)
        assert not shown(JAN, "No baseline").passed
        assert office.cli("finalise", JAN).code == 0

        office.deliver(FEB, U07=1000, U09=5, U11=6)
        office.deliver(MAR, U09=5, U11=6)
        report = shown(FEB, "3 of 60 units flagged, 0 decided").metadata["report"].value
        assert "2024-01" in shown(MAR, "2 of 60 units flagged").metadata["baseline"].value

        right = responses(FEB).revenue[7]
        assert office.cli("correct", FEB, "U07", "--to", right, "--note", "dollars").code == 0
        sheet = report.replace("report.html", "flags.xlsx")
        fill(sheet, {"U09": {"decision": "confirm", "note": "new plant"}})
        assert office.cli("review", sheet).code == 0
        decisions = [{"unit": "U11", "action": "confirm", "note": "merger"}]
        config = {"reviewer": "analyst 1", "period": FEB, "decisions": decisions}
        launch(address, "firms_decide", {"ops": {"firms_record_decisions": {"config": config}}})
        assert shown(FEB, "3 decided").passed

        launch(address, "firms_finalise", partition=FEB)
        before = shown(MAR, "0 of 60 units flagged").metadata["baseline"].value
        assert office.cli("finalise", MAR).code == 0

        revision = ["U20", "--column", "revenue", "--to", "3", "--note", "late revision"]
        assert office.cli("correct", FEB, *revision).code == office.cli("finalise", FEB).code == 0
        after = shown(MAR, "1 of 60 units flagged")
        assert after.metadata["baseline"].value != before
        assert [row.data["unit"] for row in after.metadata["top flags"].records] == ["U20"]

    trail = json.loads(office.cli("audit", "--format", "json").out)
    assert {entry["route"] for entry in trail} == {None, "command line", "sheet", "dagster"}
    assert office.final(FEB).revenue["U07"] == right
    assert office.states() == {JAN: "final", FEB: "final", MAR: "final"}


def test_the_demo_shows_a_failed_checks_flags_and_plot_and_has_no_dead_link(tmp_path, capfd):
    with browser_page() as page, serving("demo", "--dir", tmp_path) as address:
        expect.set_options(timeout=60_000)
        page.goto(f"{address}/assets/simulated_utilities/flags?view=checks&checkDetail=revenue_hb")
        expect(page.get_by_text("units flagged, 0 decided")).to_be_visible()
        expect(page.get_by_role("cell", name="11,498,676", exact=True)).to_be_visible()
        link = page.get_by_role("link", name="report.html").last.get_attribute("href")
        page.get_by_text("[Show Markdown]").click()
        plot = page.get_by_alt_text("The edit's plots")
        expect(plot).to_be_visible()
        assert plot.evaluate("image => image.naturalWidth") > 800
        page.goto(link)
        expect(page.get_by_text("Not final: in review")).to_be_visible()

        port = urlsplit(address).port
        in_report = page.eval_on_selector_all("a[href]", "all => all.map(link => link.href)")
        links = links_in_metadata(tmp_path / ".dq-hb/dagster") | set(in_report)
        assert {urlsplit(link).port for link in links} == {port + 1, port + 2}
        for link in {urldefrag(link).url for link in links}:
            with urllib.request.urlopen(link) as response:
                assert response.status == 200
    assert f"The review desk is at http://127.0.0.1:{port + 2}." in capfd.readouterr().err


def test_odd_values_and_names_render_in_the_ui(tmp_path):
    office = Office(tmp_path, finals="source")
    table = responses(FEB, U01=float("inf"), U02=0, U03=1000)
    table.loc[1:3, "name"] = [None, "=1+1", "<script>x</script> ![a](http://a.example/a.png)"]
    office.deliver(JAN), office.deliver(FEB, table)
    job = build_definitions(office.path).resolve_job_def("firms_check")
    with dg.DagsterInstance.from_config(str(dagster_home(office.path))) as instance:
        job.execute_in_process(instance=instance, partition_key=FEB, raise_on_error=False)
    with browser_page() as page, serving("ui", office.path) as address:
        expect.set_options(timeout=60_000)
        page.goto(f"{address}/assets/firms/flags?view=checks&checkDetail=hb")
        for unit in ("U01", "U02", "U03"):
            expect(page.get_by_role("cell", name=unit, exact=True)).to_be_visible()
        page.goto(f"{address}/assets/firms/flags?view=partitions&partition={FEB}")
        expect(page.get_by_role("listitem").filter(has_text=table.name[3])).to_be_visible()
        assert not [url for url in page.outside if "a.example" in url]
