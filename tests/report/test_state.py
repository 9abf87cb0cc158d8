"""A report leads with whether its period can be published, and goes on telling the truth."""

import html
import re
from pathlib import Path

import dq_hb
from dq_hb.dagster import build_definitions
from tests.surveys import Office, responses

JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"


def run(office, period=FEB, command="run"):
    """The page that the command names."""
    return Path(re.search("Report: (.*)", office.cli(command, period).err)[1])


def lead(page):
    """The words between the title and the links."""
    top = re.search("</h1>(.*?)<nav", page.read_text(), re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", top)).split())


def test_the_page_follows_a_period_from_review_to_final_and_back(office):
    office.deliver(FEB, U07=1000)
    first = run(office)
    assert lead(first).startswith("Not final: in review. Do not publish it yet.")
    assert "1 of 60 units has an open flag, which nobody has reviewed" in lead(first)

    office.cli("confirm", FEB, "U07", "--note", "a merger")
    assert lead(first).startswith("Not final: ready to be finalised.")
    second = run(office, command="finalise")
    assert lead(second).startswith("Final: it can be published. It was finalised by")
    assert "out of date" not in lead(second)
    # The link that was sent round before the decision leads on to the page that has it.
    assert lead(first).startswith("Final: it can be published.")
    assert "The rest of this page is out of date" in lead(first)
    link = re.search(r'href="([^"]*)">Open the latest', first.read_text())[1]
    assert (first.parent / link).resolve() == second

    office.cli("correct", FEB, "U07", "--to", "5", "--note", "no merger")
    for page in (first, second, run(office)):
        assert lead(page).startswith("Not final: ready to be finalised.")
        assert "Its earlier final is out of date" in lead(page)


def test_finalising_changes_the_page_and_no_other_file(office):
    office.deliver(FEB)
    page = run(office)
    assert lead(page).startswith("Not final: ready to be finalised.")
    (page.parent / "flags.xlsx").write_bytes(b"half filled in")
    assert run(office, command="finalise") == page
    assert lead(page).startswith("Final: it can be published.")
    assert (page.parent / "flags.xlsx").read_bytes() == b"half filled in"


def test_an_unattended_final_says_that_its_flags_were_not_reviewed(tmp_path):
    office = Office(tmp_path, finalise="unattended")
    office.deliver(JAN)
    office.deliver(FEB, U07=1000)
    text = lead(run(office))
    assert text.startswith("Final, with unreviewed flags.")
    assert "await" not in text


def test_flags_below_a_cut_off_are_not_said_to_be_reviewed(office):
    office.deliver(FEB, U07=5, U08=6)
    first = run(office)
    office.cli("cut-off", FEB, "--keep", "0", "--note", "too small to matter")
    assert lead(first).startswith("Not final: ready to be finalised.")
    text = lead(run(office, command="finalise"))
    assert "It was finalised with a cut-off" in text
    assert "2 units have flags below a cut-off, which were accepted without review" in text


def test_a_run_that_finalises_an_earlier_period_tells_its_page(tmp_path):
    office = Office(tmp_path, finalise="unattended")
    office.deliver(JAN)
    office.deliver(FEB, U07=-1)
    page = run(office)
    assert lead(page).startswith("Blocked: it cannot be published.")
    assert "What fails: hard edit positive fails" in lead(page)
    office.deliver(FEB)
    office.deliver(MAR)
    run(office, MAR)
    assert lead(page).startswith("Final: it can be published.")


def test_a_supplied_final_and_a_stop_that_holds_one_back(tmp_path):
    office = Office(tmp_path, finals="source")
    office.deliver(JAN)
    office.deliver(FEB, U07=1000)
    assert lead(run(office)).startswith("Final: it can be published. The final table was supplied.")
    office.deliver(FEB, responses(FEB).eval("revenue = revenue * 1000"))
    text = lead(run(office))
    assert text.startswith("Blocked: it cannot be published.")
    assert "the delivery is stopped" in text


def test_a_final_that_edits_could_not_check_says_so(office):
    text = lead(run(office, JAN))
    assert text.startswith("Final: it can be published.")
    assert "Not checked, with nothing to judge by: hb" in text


def test_a_delivery_that_cannot_be_read_takes_the_word_final_off_the_page(office):
    office.deliver(FEB)
    run(office)
    page = run(office, command="finalise")
    office.deliver(FEB, responses(FEB).drop(columns="id"))
    office.cli("run", FEB)
    assert lead(page).startswith("Unreadable: it cannot be published.")


def test_a_suite_of_patterns_has_a_page_that_is_up_to_date(tmp_path):
    office = Office(tmp_path, [dq_hb.HB.across("rev*", c=30)], finalise="unattended")
    office.deliver(JAN)
    office.deliver(FEB)
    text = lead(run(office))
    assert text.startswith("Final: it can be published.")
    assert "out of date" not in text


def test_the_page_that_dagster_links_to_says_final(tmp_path):
    office = Office(tmp_path, finalise="unattended")
    office.deliver(JAN)
    office.deliver(FEB)
    job = build_definitions(office.path).resolve_job_def("firms_check")
    result = job.execute_in_process(partition_key=FEB)
    [check] = [one for one in result.get_asset_check_evaluations() if one.check_name == "hb"]
    page = check.metadata["report"].value
    assert lead(Path(page)).startswith("Final: it can be published.")
