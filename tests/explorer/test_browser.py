"""The explorer in Chromium, used as an analyst would use it."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect
from websockets.exceptions import InvalidStatus
from websockets.sync.client import connect

import dq_hb
from tests.support import flagged, panel
from tests.surveys import HARD, SOFT, Office, browser_page, eventually, responses, serving

pytestmark = pytest.mark.xdist_group("explorer")
expect.set_options(timeout=30_000)
HOSTILE = "<img src=x onerror=document.title='run'>"


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    office = Office(
        tmp_path_factory.mktemp("explorer"), [HARD, SOFT], finals={"path": "final/{period}.csv"}
    )
    (office.folder / "final").mkdir()
    for period, errors in {"2024-01": {}, "2024-02": {"U01": 10, "U02": 1.3, "U03": -1}}.items():
        office.deliver(
            period,
            responses(period, **errors)
            .assign(size=["small", HOSTILE] * 30)
            .replace("Firm U01", HOSTILE),
        )
    responses("2024-01").to_csv(office.folder / "final/2024-01.csv", index=False)
    with serving("explore", office.path, ready="", cwd=office.folder) as office.address:
        yield office


@contextmanager
def opened(address):
    """The explorer in a browser. No script may fail, reach another site or change the title."""
    with browser_page() as page:
        errors = []
        page.on("pageerror", errors.append)
        page.goto(address)
        page.wait_for_selector(".units")
        yield page
        assert page.outside == []
        assert errors == []
        assert page.title() == "dq_hb explorer"


def listed(page):
    """The keys of the units in the table, in its order."""
    return [name.split()[0] for name in page.locator("[data-row]").all_inner_texts()]


def has_flags(page, count):
    expect(page.locator("#heading b")).to_contain_text(f"{count} of")
    expect(page.locator("[data-row]")).to_have_count(count)


def download(page, button):
    with page.expect_download() as waiting:
        page.click(button)
    return waiting.value.path()


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def series(page, plot):
    """The size of each series of a figure, once it is drawn."""
    page.wait_for_selector(f"#{plot} .legend")
    return page.eval_on_selector(
        f"#{plot}", "p => Object.fromEntries(p._fullData.map(t => [t.name, t.x.length]))"
    )


def upload(page, **files):
    page.select_option("#source", label="my own files")
    for name, path in files.items():
        page.set_input_files(f"#{name}", path)
        expect(page.locator(f"#{name}_progress")).to_have_text("Upload complete")


def test_upload_tune_sort_decide_and_save_a_suite_that_dagster_agrees_with(office, tmp_path):
    current, prior = panel()
    current.to_excel(tmp_path / "now.xlsx", index=False)
    prior.to_csv(tmp_path / "before.csv", index=False)
    expected = dq_hb.HB("revenue", by="state", c=12).run(current, prior, key="id")
    with opened(office.address) as page:
        upload(page, current=tmp_path / "now.xlsx", prior=tmp_path / "before.csv")
        expect(page.locator("h1")).to_have_text("revenue against the earlier file")
        page.select_option("#by", label="state")
        page.fill("#c", "12")
        has_flags(page, len(expected.flags))
        assert listed(page) == list(expected.flags.id)
        page.get_by_role("button", name="magnitude").click()
        page.wait_for_selector("[aria-sort=ascending]")
        assert listed(page) == list(expected.flags.sort_values("magnitude").id)

        page.get_by_role("button", name="U0000").click()
        expect(page.locator("#verdict")).to_contain_text("probably a unit error")
        page.fill("#note", "=in dollars")
        page.fill("#new", "12.5")
        page.click("#correct")
        expect(page.locator(".units")).to_contain_text("to 12.5")
        suite = download(page, "#save_suite").read_text()
        tab(page, "Decisions")
        expect(page.locator("#decisions")).to_contain_text("=in dollars")
        assert list(pd.read_csv(download(page, "#save_decisions")).note) == ["'=in dollars"]
        assert list(pd.read_csv(download(page, "#save_corrected")).revenue[:2]) == pytest.approx(
            [12.5, current.revenue[1]]
        )

        page.fill("#lag", "12")
        eventually(lambda: "lag: 12" in download(page, "#save_suite").read_text(), 30)

        # Another browser sees neither the upload nor its decision.
        other = page.context.browser.new_page()
        other.goto(office.address)
        expect(other.locator("#heading")).to_contain_text("firms, February 2024")

    pipeline = Office(tmp_path / "pipeline", label=None, finals="source")
    (pipeline.folder / "suite.yaml").write_text(suite)
    pipeline.deliver("2024-01", prior)
    pipeline.deliver("2024-02", current)
    job = dq_hb.dagster.build_definitions(pipeline.path).resolve_job_def("firms_check")
    check = job.execute_in_process(partition_key="2024-02").get_asset_check_evaluations()[1]
    flags = pd.read_parquet(check.metadata["report"].value.replace("report.html", "flags.parquet"))
    assert sorted(flags.id[flags.edit == check.check_name]) == flagged(expected)


def test_dagsters_link_opens_the_edit_and_decisions_by_keyboard_reach_the_audit_trail(office):
    survey = office.survey.replace(explorer_url=office.address)
    run = (
        dq_hb.dagster.build_definitions(survey)
        .resolve_job_def("firms_check")
        .execute_in_process(partition_key="2024-02", raise_on_error=False)
    )
    link = run.get_asset_check_evaluations()[2].metadata["explore"].value
    with opened(link) as page:
        expect(page.locator("#c")).to_have_value("30")
        has_flags(page, 2)
        page.focus("#c")
        page.keyboard.press("Control+a")
        page.keyboard.type("5")
        # The survey's own suite accepts this unit.
        expect(page.locator(".units")).to_contain_text("U02")
        page.get_by_role("button", name="U02").press("Enter")
        page.locator("#confirm").press("Enter")
        expect(page.locator("#unit_problem")).to_contain_text("a note that says why")
        page.locator("#note").press_sequentially("A new contract")
        page.keyboard.press("Tab")
        page.keyboard.type("ada")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(".units")).to_contain_text("confirmed revenue")
        expect(page.get_by_role("button", name="U02")).to_be_focused()
        checks = dq_hb.Suite.load(download(page, "#save_suite")).checks
    assert checks == {"positive": HARD, "hb": SOFT.replace(edit=SOFT.edit.replace(c=5))}
    last = json.loads(office.cli("audit", "--format", "json").out)[-1]
    assert [last[name] for name in ("unit", "event", "who", "note", "route")] == [
        "U02",
        "confirm",
        "ada",
        "A new contract",
        "explorer",
    ]


def test_every_page(office):
    with opened(office.address) as page:
        page.get_by_label("Full data").check()
        expect(page.locator("#paging")).to_have_text("1 to 50 of 60")
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#paging")).to_have_text("51 to 60 of 60")

        tab(page, "Scatter plots")
        assert series(page, "scatter_log") == {"accepted": 58, "flagged": 1}
        point = page.locator("#scatter_log .trace:last-child .point").bounding_box()
        page.mouse.move(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2)
        expect(page.locator("#scatter_log .hovertext")).to_contain_text(HOSTILE)
        page.mouse.down()
        page.mouse.up()
        expect(page.locator(".modal-title")).to_have_text(f"U01 {HOSTILE}")
        assert series(page, "history")["value"] == 2
        page.get_by_role("button", name="Close").click()
        image = download(page, "#scatter_log [data-title^=Download]")
        assert image.read_bytes().startswith(b"\x89PNG")

        tab(page, "Boundaries")
        page.select_option("#by", label="size")
        page.select_option("#stratum", label=HOSTILE)
        expect(page.locator("#heading b")).to_contain_text("2 of 30")
        page.wait_for_function(
            "document.getElementById('boundary_symmetric')._fullData?.[0].x.length == 28"
        )
        assert series(page, "boundary_symmetric")["bounds"] == 2 * 61
        page.select_option("#stratum", label="all units")

        tab(page, "Statistics")
        expect(page.locator("#flag_summary")).to_contain_text("All units 60", use_inner_text=True)
        tab(page, "Other edits")
        page.fill("#tolerance", "20")
        expect(page.locator("#cross_table tr").last).to_have_text(
            "flagged 1 2", use_inner_text=True
        )
        tab(page, "Workload")
        for button, budget in (("#set_c", 7), ("#set_all", 9)):
            page.fill("#budget", str(budget))
            page.click(button)
            expect(page.locator("#heading b")).to_contain_text(f"{budget} of")
        tab(page, "Method")
        expect(page.locator(".method")).to_be_visible()
        expect(page.locator(".shiny-output-error, .problem > :not(:empty)")).to_have_count(0)


def test_a_bad_file_or_parameter_is_said_in_place_and_loses_nothing(office, tmp_path):
    (tmp_path / "cut.xlsx").write_bytes(b"PK\x03\x04 and no more")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(201 * 2**20)
    with opened(office.address) as page:
        page.fill("#c", "5")
        expect(page.locator(".units")).to_contain_text("U02")
        before = listed(page)
        for control, value, message in (
            ("#u", "7", "less than or equal to 1"),
            ("#u", "", "u needs a number"),
        ):
            page.fill(control, value)
            expect(page.locator("#edit_problem")).to_contain_text(message)
        page.fill("#u", "0.5")
        expect(page.locator("#edit_problem")).to_be_empty()
        upload(page, current=tmp_path / "cut.xlsx")
        expect(page.locator("#data_problem")).to_have_text(
            "cut.xlsx: is cut short, or is not what its name says: File is not a zip file"
        )
        page.set_input_files("#current", tmp_path / "huge.csv")
        expect(page.locator("#data_problem")).to_have_text("huge.csv is larger than 200 MiB.")
        assert (listed(page), page.input_value("#c")) == (before, "5")


@pytest.mark.parametrize(
    ("headers", "data", "status"),
    [
        ({"Host": "elsewhere.example"}, None, 403),
        ({"Origin": "http://elsewhere.example"}, b"", 403),
        ({"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "iframe"}, None, 403),
        ({"Content-Length": str(2**30)}, b"", 413),
    ],
)
def test_other_sites_and_large_bodies_are_refused(office, headers, data, status):
    with pytest.raises(urllib.error.HTTPError) as refusal:
        urllib.request.urlopen(urllib.request.Request(office.address, data, headers))
    assert refusal.value.code == status


def test_another_sites_page_cannot_open_a_session(office):
    with pytest.raises(InvalidStatus, match="403"):
        connect(
            office.address.replace("http", "ws") + "/websocket/",
            origin="http://127.0.0.1:1",
            proxy=None,
        )


def test_with_nothing_given_it_opens_the_simulated_survey(tmp_path):
    with serving("explore", ready="", cwd=tmp_path) as address, opened(address) as page:
        assert listed(page)[0] == "1247"
    assert not list(tmp_path.iterdir())


def test_without_its_extra_the_command_names_it():
    code = "import sys; sys.modules['shiny'] = None; from dq_hb.cli import main; main()"
    run = subprocess.run([sys.executable, "-c", code, "explore"], capture_output=True, text=True)
    assert run.returncode == 2
    assert "dq-hb[explorer]" in run.stderr
