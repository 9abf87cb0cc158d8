"""The tuning pages in Chromium, used as an analyst would use it."""

import json
import re
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect

import dq_hb
from dq_hb.survey import Archive, Review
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
    with serving("explore", office.path, ready="tune/", cwd=office.folder) as office.address:
        yield office


@contextmanager
def opened(address, query="survey=firms", ready=".units"):
    """The tuning pages in a browser. No script may fail, reach another site or change the title."""
    with browser_page() as page:
        errors = []
        page.on("pageerror", errors.append)
        page.goto(f"{address}/tune/?{query}")
        page.wait_for_selector(ready)
        yield page
        assert page.outside == []
        assert errors == []
        assert page.title() == "dq_hb tuning"


def listed(page):
    """The keys of the units in the table, in its order."""
    return [name.split()[0] for name in page.locator("[data-row]").all_inner_texts()]


def has_flags(page, count):
    expect(page.locator("#heading-text b")).to_contain_text(f"{count} of")
    expect(page.locator("[data-row]")).to_have_count(count)


def download(page, button):
    expect(page.locator(button)).not_to_have_class(re.compile("disabled"))
    with page.expect_download() as waiting:
        page.click(button)
    return waiting.value.path()


def from_dialog(page, button):
    """The download of a dialog, which is then closed."""
    path = download(page, button)
    page.get_by_role("button", name="Close").click()
    expect(page.locator(".modal")).to_have_count(0)
    return path


def saved_suite(page, changes=()):
    page.click("#suite-save")
    if changes:
        expect(page.locator("#suite-changes li")).to_have_text(changes)
    return from_dialog(page, "#suite-download")


def corrected_data(page):
    tab(page, "Decisions")
    page.click("#decisions-corrected")
    return from_dialog(page, "#decisions-download")


def fill_in(page, unit, new):
    tab(page, "Units")
    page.get_by_role("button", name=unit).click()
    page.fill("#unit-new", new)
    page.locator("#unit-note").press_sequentially("rang")
    page.keyboard.press("Tab")


def correct(page, unit, new):
    fill_in(page, unit, new)
    page.click("#unit-correct")
    expect(page.locator(".modal")).to_have_count(0)


def second_tab(page):
    other = page.context.browser.new_page()
    other.goto(page.url)
    other.wait_for_selector(".units")
    return other


def tab(page, name):
    page.get_by_role("tab", name=name).click()


def series(page, plot):
    """The size of each series of a figure, once it is drawn."""
    page.wait_for_selector(f"#{plot} .legend")
    return page.eval_on_selector(
        f"#{plot}", "p => Object.fromEntries(p._fullData.map(t => [t.name, t.x.length]))"
    )


def upload(page, **files):
    page.select_option("#data-source", label="my own files")
    for name, path in files.items():
        page.set_input_files(f"#data-{name}", path)
        expect(page.locator(f"#data-{name}_progress")).to_have_text("Upload complete")


def test_upload_tune_sort_decide_and_save_a_suite_that_dagster_agrees_with(office, tmp_path):
    current, prior = panel()
    current.to_excel(tmp_path / "now.xlsx", index=False)
    prior.to_csv(tmp_path / "before.csv", index=False)
    expected = dq_hb.HB("revenue", by="state", c=12).run(current, prior, key="id")
    with opened(office.address) as page:
        upload(page, current=tmp_path / "now.xlsx", prior=tmp_path / "before.csv")
        expect(page.locator("h1")).to_have_text("revenue against the earlier file")
        page.select_option("#edit-by", label="state")
        page.fill("#edit-c", "12")
        has_flags(page, len(expected.flags))
        assert listed(page) == list(expected.flags.id)
        page.get_by_role("button", name="magnitude").click()
        page.wait_for_selector("[aria-sort=ascending]")
        assert listed(page) == list(expected.flags.sort_values("magnitude").id)

        page.get_by_role("button", name="U0000").click()
        expect(page.locator("#unit-verdict")).to_contain_text("probably a unit error")
        page.fill("#unit-note", "=in dollars")
        page.fill("#unit-new", "12.5")
        page.click("#unit-correct")
        expect(page.locator(".units")).to_contain_text("to 12.5")
        suite = saved_suite(page).read_text()
        tab(page, "Decisions")
        expect(page.locator("#decisions-table")).to_contain_text("=in dollars")
        assert list(pd.read_csv(download(page, "#decisions-download_trail")).note) == [
            "'=in dollars"
        ]
        corrected = pd.read_excel(corrected_data(page), engine="openpyxl")
        assert list(corrected.revenue[:2]) == pytest.approx([12.5, current.revenue[1]])

        page.fill("#data-lag", "12")
        eventually(lambda: "lag: 12" in saved_suite(page).read_text(), 30)

        # Another browser sees neither the upload nor its decision.
        other = page.context.browser.new_page()
        other.goto(f"{office.address}/tune/?survey=firms")
        expect(other.locator("#heading-text")).to_contain_text("firms, February 2024")

    pipeline = Office(tmp_path / "pipeline", label=None, finals="source")
    (pipeline.folder / "suite.yaml").write_text(suite)
    pipeline.deliver("2024-01", prior)
    pipeline.deliver("2024-02", current)
    job = dq_hb.dagster.build_definitions(pipeline.path).resolve_job_def("firms_check")
    check = job.execute_in_process(partition_key="2024-02").get_asset_check_evaluations()[1]
    flags = pd.read_parquet(check.metadata["report"].value.replace("report.html", "flags.parquet"))
    assert sorted(flags.id[flags.edit == check.check_name]) == flagged(expected)


def test_a_link_opens_the_edit_and_decisions_by_keyboard_reach_the_audit_trail(office):
    with opened(office.address, "survey=firms&period=2024-02&edit=hb") as page:
        expect(page.locator("#edit-c")).to_have_value("30")
        has_flags(page, 2)
        page.focus("#edit-c")
        page.keyboard.press("Control+a")
        page.keyboard.type("5")
        # The survey's own suite accepts this unit.
        expect(page.locator(".units")).to_contain_text("U02")
        page.get_by_role("button", name="U02").press("Enter")
        page.locator("#unit-confirm").press("Enter")
        expect(page.locator("#unit-problem")).to_contain_text("a note that says why")
        page.locator("#unit-note").press_sequentially("A new contract")
        page.keyboard.press("Tab")
        page.keyboard.type("ada")
        page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        expect(page.locator(".units")).to_contain_text("confirmed revenue")
        expect(page.get_by_role("button", name="U02")).to_be_focused()
        checks = dq_hb.Suite.load(saved_suite(page)).checks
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
        expect(page.locator("#units-paging")).to_have_text("1 to 50 of 60")
        page.get_by_role("button", name="Next").click()
        expect(page.locator("#units-paging")).to_have_text("51 to 60 of 60")

        tab(page, "Scatter plots")
        assert series(page, "scatter-log") == {"accepted": 58, "flagged": 1}
        point = page.locator("#scatter-log .trace:last-child .point").bounding_box()
        page.mouse.move(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2)
        expect(page.locator("#scatter-log .hovertext")).to_contain_text(HOSTILE)
        page.mouse.down()
        page.mouse.up()
        expect(page.locator(".modal-title")).to_have_text(f"U01 {HOSTILE}")
        assert series(page, "unit-history")["value"] == 2
        page.get_by_role("button", name="Close").click()
        image = download(page, "#scatter-log [data-title^=Download]")
        assert image.read_bytes().startswith(b"\x89PNG")

        tab(page, "Boundaries")
        page.select_option("#edit-by", label="size")
        page.select_option("#edit-stratum", label=HOSTILE)
        expect(page.locator("#heading-text b")).to_contain_text("2 of 30")
        page.wait_for_function(
            "document.getElementById('boundaries-symmetric')._fullData?.[0].x.length == 28"
        )
        assert series(page, "boundaries-symmetric")["bounds"] == 2 * 61
        page.select_option("#edit-stratum", label="all units")

        tab(page, "Statistics")
        expect(page.locator("#statistics-flags")).to_contain_text(
            "All units 60", use_inner_text=True
        )
        expect(page.locator("#statistics-fitted tbody")).to_contain_text(HOSTILE)
        tab(page, "Other edits")
        page.fill("#other-tolerance", "20")
        expect(page.locator("#other-cross_table tr").last).to_have_text(
            "flagged 1 2", use_inner_text=True
        )
        tab(page, "Workload")
        for button, budget in (("#workload-set_c", 7), ("#workload-set_all", 9)):
            page.fill("#workload-budget", str(budget))
            page.click(button)
            expect(page.locator("#workload-callbacks")).to_contain_text(f"{budget} callbacks")
        tab(page, "Method")
        expect(page.locator(".method")).to_be_visible()
        expect(page.locator(".shiny-output-error, .problem > :not(:empty)")).to_have_count(0)


def test_a_bad_file_or_parameter_is_said_in_place_and_loses_nothing(office, tmp_path):
    (tmp_path / "cut.xlsx").write_bytes(b"PK\x03\x04 and no more")
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(201 * 2**20)
    with opened(office.address) as page:
        page.fill("#edit-c", "5")
        expect(page.locator(".units")).to_contain_text("U02")
        before = listed(page)
        for control, value, message in (
            ("#edit-u", "7", "less than or equal to 1"),
            ("#edit-u", "", "u needs a number"),
        ):
            page.fill(control, value)
            expect(page.locator("#edit-problem")).to_contain_text(message)
        page.fill("#edit-u", "0.5")
        expect(page.locator("#edit-problem")).to_be_empty()
        upload(page, current=tmp_path / "cut.xlsx")
        expect(page.locator("#data-problem")).to_have_text(
            "cut.xlsx: is cut short, or is not what its name says: File is not a zip file"
        )
        page.set_input_files("#data-current", tmp_path / "huge.csv")
        expect(page.locator("#data-problem")).to_have_text("huge.csv is larger than 200 MiB.")
        assert (listed(page), page.input_value("#edit-c")) == (before, "5")


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """A survey with two HB edits and a file with decimal commas, which is also served by itself."""
    by_sales = dq_hb.Check(dq_hb.HB("sales", c=30), name="by_sales")
    with_c_error = SOFT.replace(edit=SOFT.edit.replace(c_error=60))
    shops = Office(
        tmp_path_factory.mktemp("shops"),
        [HARD, with_c_error, by_sales],
        name="shops",
        start="2024-02",
    )
    shops.deliver("2024-01", responses("2024-01").assign(staff=range(10, 70)))
    table = responses("2024-02", U01=1000, U02=10, U03=20, U04=30).assign(staff=range(10, 70))
    table.sales *= [1] * 50 + [50] * 3 + [1] * 7
    text = table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    shops.file = shops.folder / "in/2024-02.csv"
    shops.file.write_bytes(f"Läden im Februar\r\n{text}* vorläufig\r\n".encode())
    files = [shops.file, shops.folder / "in/2024-01.csv"]
    with serving("explore", shops.path, *files, ready="tune/", cwd=shops.folder) as shops.address:
        yield shops


def changed_lines(before, after):
    """The first three fields of each line that differs between two files."""
    lines = zip(
        *(path.read_bytes().decode().split("\r\n") for path in (before, after)), strict=True
    )
    return [new.rsplit(";", 2)[0] for old, new in lines if old != new]


def test_tuning_loses_nothing_of_the_suite_and_outlasts_a_reload(shops):
    original = shops.survey.load_suite().checks
    with opened(shops.address, "survey=shops") as page:
        tab(page, "Workload")
        expect(page.locator("#workload-callbacks")).to_contain_text("asks for 7 callbacks")
        page.fill("#workload-budget", "2")
        page.click("#workload-set_c")
        expect(page.locator("#workload-problem")).to_contain_text("3 by other checks")
        page.fill("#workload-budget", "30")
        page.click("#workload-set_c")
        expect(page.locator("#workload-callbacks")).to_contain_text("asks for 30 callbacks")

        page.select_option("#edit-column", "sales")
        expect(page.locator("#edit-check")).to_have_value("by_sales")
        expect(page.locator("#edit-c")).to_have_value("30")
        page.select_option("#edit-column", "staff")
        expect(page.locator("#edit-check")).to_have_value("staff_hb")
        page.fill("#edit-u", "0.25")
        page.wait_for_url(re.compile("0.25"))

        page.reload()
        expect(page.locator("h1")).to_have_text("staff against January 2024")
        expect(page.locator("#edit-u")).to_have_value("0.25")
        expect(page.locator("#workload-callbacks")).to_contain_text("asks for 30 callbacks")
        changes = [re.compile(r"hb: c goes from 30 to [\d.]+$"), re.compile("Added: staff against")]
        suite = saved_suite(page, changes).read_text()

        page.click("#suite-discard")
        expect(page.locator("#edit-check")).to_have_value("hb")
        page.click("#suite-discard")
        assert dq_hb.Suite.load(saved_suite(page)).checks == original

    (shops.folder / "tuned.yaml").write_text(suite)
    survey = shops.survey.replace(suites=["tuned.yaml"])
    checks = survey.load_suite().checks
    assert checks.pop("staff_hb").edit == dq_hb.HB("staff", c=30, u=0.25)
    assert checks.pop("hb").edit.replace(c=30) == original.pop("hb").edit
    assert checks == original
    queue = Review(Archive(survey), "2024-02").open_cells
    assert len({row for rows in queue.values() for row in rows}) == 30


def test_an_edit_that_cannot_be_tuned_is_named_and_links_lead_to_the_desk(shops):
    with opened(shops.address, "survey=shops&edit=positive") as page:
        expect(page.locator("#heading-text")).to_contain_text(
            "positive cannot be tuned here: its edit is Range, not plain HB. This page shows hb"
        )
        desk = "../?survey=shops&period=2024-02"
        expect(page.locator("#way_back a")).to_have_attribute("href", desk)
        page.get_by_role("button", name="U01").click()
        expect(page.locator(".modal a", has_text="desk")).to_have_attribute(
            "href", f"{desk}&unit=U01"
        )
        for query, place, message in (
            ("survey=shops&edit=by_sale", "#heading-text", "no such edit.*by_sales"),
            ("survey=shop", "#data-problem", "no survey 'shop'"),
            ("survey=shops&tuned={", "#data-problem", "address is damaged"),
        ):
            page.goto(f"{shops.address}/tune/?{query}")
            expect(page.locator(place)).to_contain_text(re.compile(message))


@pytest.mark.parametrize("query", ["survey=shops", ""], ids=["survey", "files"])
def test_two_tabs_decide_by_the_files_conventions_and_download_the_whole_file(shops, query):
    with opened(shops.address, query) as page:
        other = second_tab(page)
        fill_in(page, "U01", "11,498")
        page.click("#unit-correct")
        expect(page.locator("#unit-problem")).to_contain_text("could be 11498 or 11.498")
        page.fill("#unit-new", "5143,33")
        page.dblclick("#unit-correct")
        expect(page.locator(".shiny-notification")).to_contain_text("Caution: U01")
        expect(other.locator(".units")).to_contain_text("to 5143.33")

        # The second reviewer to press is shown the first one's decision before replacing it.
        fill_in(other, "U02", "8.200")
        correct(page, "U02", "11,498.676")
        other.click("#unit-correct")
        expect(other.locator("#unit-problem")).to_contain_text("to 11498.676 (rang)")
        other.click("#unit-correct")
        expect(page.locator(".units")).to_contain_text("to 8200")

        for one in (page, other):
            changed = changed_lines(shops.file, corrected_data(one))
            assert changed == ["U01;Firm U01;5143,33", "U02;Firm U02;8200"]
            expect(one.locator("#decisions-table tr[data-index]")).to_have_count(3)
            trail = pd.read_csv(download(one, "#decisions-download_trail"))
            assert list(trail.new) == [5143.33, 11498.676, 8200]


def test_the_command_line_a_resubmission_and_stopping_the_server_all_show(tmp_path):
    office = Office(tmp_path, start="2024-02")
    for period in ("2024-01", "2024-02", "2024-03"):
        office.deliver(period, **({"U01": 10} if period == "2024-02" else {}))
    with ExitStack() as server:
        address = server.enter_context(serving("explore", office.path, ready="tune/"))
        with opened(address, "survey=firms&period=2024-02") as page:
            run = office.cli("confirm", "2024-02", "U01", "--note", "a new plant")
            assert run.code == 0, run.err
            expect(page.locator(".units")).to_contain_text("confirmed revenue")
            assert "confirmed revenue" in download(page, "#units-download").read_text()

            page.fill("#edit-c", "25")
            page.wait_for_url(re.compile(":25"))
            office.deliver("2024-02", U01=20, U02=10)
            has_flags(page, 2)
            tab(page, "Decisions")
            expect(page.locator("#decisions-table")).to_contain_text("lapsed")
            page.wait_for_url(re.compile("tab=Decisions"))
            page.reload()
            expect(page.locator("#decisions-table")).to_be_visible()
            expect(page.locator("#data-period")).to_have_value("2024-02")
            expect(page.locator("#edit-c")).to_have_value("25")

            server.close()
            expect(page.locator("#disconnected")).to_be_visible()


def test_a_key_chosen_by_hand_stays_and_so_do_decisions_and_settings(office, tmp_path):
    for name, period, errors in (("now", "2024-02", {"U01": 10}), ("before", "2024-01", {})):
        table = responses(period, **errors).assign(code=[f"c{n}" for n in range(60)])
        table.to_excel(tmp_path / f"{name}.xlsx", index=False, startrow=2)
    files = {"current": tmp_path / "now.xlsx", "prior": tmp_path / "before.xlsx"}
    with opened(office.address, "", ".no-data") as page:
        upload(page, **files)
        expect(page.locator("h1")).to_have_text("revenue against the earlier file")
        correct(page, "U01", "1,000")
        page.evaluate("document.getElementById('data-key').selectize.setValue(['code'])")
        expect(page.locator("[data-row]").first).to_contain_text("c1")
        page.fill("#edit-c", "12")
        page.wait_for_url(re.compile(":12"))
        page.fill("#data-lag", "3")
        page.wait_for_url(re.compile("lag=3"))
        assert listed(page) == ["c1"]

        page.reload()
        expect(page.locator("#heading-text")).to_contain_text("Choose now.xlsx")
        upload(page, **files)
        expect(page.locator(".units")).to_contain_text("to 1000")
        assert listed(page) == ["c1"]
        [check] = dq_hb.Suite.load(saved_suite(page)).checks.values()
        assert check.edit == dq_hb.HB("revenue", lag=3, c=12)
        with corrected_data(page).open("rb") as file:
            assert openpyxl.load_workbook(file).active["C5"].value == 1000


def test_a_letter_is_refused_by_name(office, tmp_path):
    (tmp_path / "letter.csv").write_text("Dear Sir,\nplease find the figures attached.\nYours\n")
    responses("2024-01").to_csv(tmp_path / "good.csv", index=False)
    for current, prior in (("letter", "good"), ("good", "letter")):
        with opened(office.address, "", ".no-data") as page:
            upload(page, current=tmp_path / f"{current}.csv", prior=tmp_path / f"{prior}.csv")
            expect(page.locator("#data-problem")).to_contain_text(re.compile(r"^letter\.csv: "))


def test_no_page_is_wider_than_a_phone(shops):
    with opened(shops.address, "survey=shops") as page:
        page.set_viewport_size({"width": 390, "height": 800})
        for one in page.get_by_role("tab").all():
            one.click()
            expect(page.locator("html.shiny-busy, .tab-pane.active .recalculating")).to_have_count(
                0
            )
            page.wait_for_function(
                "[document.documentElement, document.querySelector('.main')]"
                ".every(one => one.scrollWidth <= 390)"
            )


def test_with_nothing_given_it_opens_the_simulated_survey(tmp_path):
    with (
        serving("explore", ready="tune/", cwd=tmp_path) as address,
        opened(address, "", ".no-data") as page,
    ):
        page.select_option("#data-source", index=0)
        page.wait_for_selector(".units")
        assert listed(page)[0] == "1247"
    assert not list(tmp_path.iterdir())


def test_without_its_extra_the_command_names_it():
    code = "import sys; sys.modules['shiny'] = None; from dq_hb.cli import main; main()"
    run = subprocess.run([sys.executable, "-c", code, "explore"], capture_output=True, text=True)
    assert run.returncode == 2
    assert "dq-hb[explorer]" in run.stderr
