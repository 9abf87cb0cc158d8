"""A period that arrives in several files, and files that are not read."""

import os
from unittest.mock import patch

import pandas as pd
import pytest
from upath import UPath

import dq_hb
from dq_hb.survey import Layout, Survey, read_table, source
from dq_hb.survey.calendar import Calendar
from dq_hb.survey.drafting.guess import guess_survey
from dq_hb.survey.drafting.periods import guess_periods
from dq_hb.survey.store.folder import Store
from dq_hb.survey.templates import period_text
from tests.surveys import Office, cli, responses

FEBRUARY = responses("2024-02")
LATE = FEBRUARY[7:9].assign(revenue=[1.0, 2.0])


def send(office, name, table, minute=0):
    """Write a file to the inbox, dated so many minutes after a fixed time."""
    path = office.folder / "in" / name
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, index=False)
    modified = 1.7e9 + 60 * minute
    os.utime(path, (modified, modified))
    return path


def received(office, period="2024-02"):
    archive = office.archive
    return archive.store.get(archive.responses(period).version).to_pandas().set_index("id")


def notes(office):
    return " ".join(office.archive.notes("2024-02"))


@pytest.fixture
def office(tmp_path):
    return Office(tmp_path, source={"path": "in/{period}*.csv"})


@pytest.mark.parametrize(
    ("path", "first", "second"),
    [
        ("{period}*.csv", "2024-02.csv", "2024-02 late.csv"),
        ("{period}*.csv", "2024-02.csv", "2024-02_part2.csv"),
        ("{period}*.csv", "2024-02.csv", "2024-02 (2).csv"),
        ("{period}*.csv", "2024-02 part 9.csv", "2024-02 part 10.csv"),
        ("{period}/*.csv", "2024-02/east.csv", "2024-02/west.csv"),
        ("*.csv", "all.csv", "late.csv"),
    ],
)
def test_the_latest_submission_of_a_unit_wins(tmp_path, path, first, second):
    told_apart = {} if "{period}" in path else {"period": "month"}
    office = Office(tmp_path, source={"path": f"in/{path}", **told_apart})
    send(office, first, FEBRUARY[:8].assign(month="2024-02"))
    send(office, second, LATE.assign(month="2024-02"))  # at the same time, so the names decide
    assert list(received(office).revenue) == [*FEBRUARY.revenue[:7], 1, 2]
    first_name, second_name = (name.split("/")[-1] for name in (first, second))
    assert notes(office) == (
        f"Made of 2 files, oldest first: {first_name}, {second_name}. "
        f"{second_name} replaced 1 unit and added 1."
    )
    assert office.archive.inbox.unread == []

    send(office, first, FEBRUARY[:8].assign(month="2024-02"), minute=1)
    assert list(received(office).revenue) == [*FEBRUARY.revenue[:8], 2]


@pytest.mark.parametrize(
    ("frequency", "template", "name", "period"),
    [
        ("monthly", "{period}*", "2024-12 late", "2024-12"),
        ("monthly", "{period}*", "202412_2", "2024-12"),
        ("monthly", "{period}*", "Feb 05 2024 late", "2024-02"),
        ("monthly", "{period}*", "2024-02 sent 2024-03-05", "2024-02"),
        ("monthly", "{period}*", "2024-13 late", None),
        ("monthly", "{period}*", "2024 marketing", None),
        ("monthly", "sales{period}*", "salesFeb2024v2", "2024-02"),
        ("monthly", "*{period}*", "form 11 2024-02 late", "2024-02"),
        ("monthly", "*_{period}", "region_1_02-2024", "2024-02"),
        ("monthly", "{period}/{period}*", "2024/11 late", "2024-11"),
        ("quarterly", "{period}*", "2024Q1 (2)", "2024Q1"),
        ("weekly", "{period}*", "2024-02-12 (2)", "2024-02-12"),
        ("annual", "{period}*", "2024 (2)", "2024"),
    ],
)
def test_where_the_period_in_a_name_ends(frequency, template, name, period):
    calendar = Calendar(frequency)
    text = period_text(template, name, calendar)
    assert (text and calendar.parse(text)) == period


def test_files_at_a_url(tmp_path):
    folder = UPath(f"memory://{tmp_path.name}/in")
    for name, table in {"2024-02.csv": FEBRUARY, "2024-02 b.csv": LATE, "x.csv": LATE}.items():
        (folder / name).write_text(table.to_csv(index=False))
    office = Office(tmp_path, source={"path": f"{folder}/{{period}}*.csv"})
    assert list(received(office).revenue[6:9]) == [FEBRUARY.revenue[6], 1, 2]
    assert [path.name for path in office.archive.inbox.unread] == ["x.csv"]


def test_a_late_file_is_checked(office):
    office.deliver("2024-01")
    assert office.cli("finalise", "2024-01").code == 0
    send(office, "2024-02.csv", responses("2024-02", U03=1000))
    send(office, "2024-02 late.csv", responses("2024-02", U07=1000)[3:8], minute=1)
    assert list(office.review("2024-02").result["hb"].flags.id) == ["U07"]


def test_a_lone_file_is_stored_as_it_is_read(office):
    path = send(office, "2024-02.csv", FEBRUARY[::-1])
    archive = office.archive
    table = read_table(path, key=["id"], labels=["name"]).table
    assert archive.responses("2024-02").version == archive.store.put(table)
    assert notes(office) == ""


def test_a_merged_period_is_worked_out_once(office):
    send(office, "2024-02 a.csv", FEBRUARY[:30])
    send(office, "2024-02 b.csv", FEBRUARY[30:])
    office.cli("run")
    before = office.archive.inputs("2024-02")
    with (
        patch.object(source, "read_table", wraps=source.read_table) as read,
        patch.object(Store, "put", autospec=True, side_effect=Store.put) as put,
    ):
        assert office.archive.inputs("2024-02") == before
    assert (read.call_count, put.call_count) == (0, 0)
    assert "No unit is in more than one" in notes(office)
    send(office, "2024-02 a.csv", FEBRUARY[:30], minute=1)
    assert office.archive.inputs("2024-02") == before


def test_a_repeat_within_one_file_is_refused(office):
    send(office, "2024-02.csv", pd.concat([FEBRUARY, FEBRUARY[7:8]]))
    send(office, "2024-02 late.csv", LATE, minute=1)
    with pytest.raises(dq_hb.DataError, match=r"2024-02\.csv has more than one row for id U07"):
        received(office)


def test_ids_that_lost_their_leading_zeros_are_pointed_out(office):
    send(office, "2024-02.csv", FEBRUARY.assign(id=FEBRUARY.id.str.replace("U", "0")))
    send(office, "2024-02 late.csv", LATE.assign(id=[7, 8]))
    assert "2 keys would match but for leading zeros" in notes(office)


def test_a_blank_part_of_a_key_is_a_value(tmp_path):
    settings = {"key": ["id", "part"], "exclude": {"name": "gone"}}
    office = Office(tmp_path, source={"path": "in/{period}*.csv"}, **settings)
    first = pd.DataFrame({"id": ["a", "a", "b"], "part": ["x", None, None], "name": "n"})
    send(office, "2024-02.csv", first.assign(revenue=1))
    send(office, "2024-02 b.csv", first[1:].assign(revenue=2, name=["n", "gone"]))
    assert received(office).fillna("").set_index("part").revenue.to_dict() == {"": 2, "x": 1}


def test_an_unreadable_file_stops_its_period(office):
    office.deliver("2024-01")
    send(office, "2024-02.csv", FEBRUARY)
    (office.folder / "in/2024-02 late.csv").touch()
    with pytest.raises(dq_hb.DataError, match=r"late\.csv: is empty"):
        received(office)
    assert len(received(office, "2024-01")) == 60


def test_an_unreadable_file_with_a_period_column_stops_the_periods_that_it_held(tmp_path):
    office = Office(tmp_path, source={"path": "in/*.csv", "period": "month"})
    send(
        office,
        "all.csv",
        pd.concat(FEBRUARY.assign(month=month) for month in ("2024-01", "2024-02")),
    )
    late = send(office, "late.csv", LATE.assign(month="2024-02"))
    assert received(office).revenue["U07"] == 1
    office.cli("run")
    late.write_text("")
    with pytest.raises(dq_hb.DataError, match=r"late\.csv: is empty"):
        received(office)
    assert "late.csv: is empty" in office.archive.notes("2024-01")[0]
    assert len(office.archive.inbox.errors) == 1


def test_columns_line_up_and_one_that_is_lacking_keeps_its_values(office):
    send(office, "2024-02.csv", FEBRUARY[:8].assign(net_cost=5))
    late = LATE.drop(columns="sales").assign(net_cost=None)
    send(
        office, "2024-02 late.csv", late.rename(columns=lambda name: name.upper().replace("_", " "))
    )
    table = received(office).fillna(-1)
    assert list(table.columns) == ["name", "revenue", "sales", "net_cost"]
    assert list(table.loc["U07"][1:]) == [1, FEBRUARY.sales[7], -1]
    assert list(table.loc["U08"][1:]) == [2, -1, -1]
    assert "2024-02 late.csv has no column 'sales'" in notes(office)


def test_text_among_numbers_names_its_file_until_it_is_replaced(office):
    first = FEBRUARY.astype({"revenue": object}).assign(postcode="01234")
    first.loc[7, "revenue"] = "W"
    send(office, "2024-02.csv", first)
    send(office, "2024-02 b.csv", LATE[1:].assign(postcode=98765))
    run = office.cli("run", "2024-02")
    assert run.code == 2
    assert "in 2024-02.csv, column 'revenue' should hold numbers, but has 'W' in row 9" in run.err
    send(office, "2024-02 c.csv", LATE[:1])
    table = received(office)
    assert list(table.revenue[6:9]) == [FEBRUARY.revenue[6], 1, 2]
    assert list(table.postcode[7:9]) == ["01234", "98765"]


def test_a_later_file_can_exclude_a_unit_or_make_the_period_final(tmp_path):
    settings = {"exclude": {"status": "closed"}, "finals": "source", "final_if": {"status": "F"}}
    office = Office(tmp_path, source={"path": "in/{period}*.csv"}, **settings)
    send(office, "2024-02.csv", FEBRUARY[6:9].assign(status=["F", "P", "P"]))
    assert not office.archive.final("2024-02")
    send(office, "2024-02 late.csv", LATE.assign(status=["F", "closed"]))
    assert list(office.final("2024-02").index) == ["U06", "U07"]
    assert "late.csv: It excludes 1 row of earlier files." in notes(office)


def test_a_final_beside_the_responses_is_not_merged_into_them(tmp_path):
    paths = {"source": {"path": "in/{period}*.csv"}, "finals": {"path": "in/{period} final.csv"}}
    office = Office(tmp_path, **paths)
    send(office, "2024-02.csv", FEBRUARY)
    send(office, "2024-02 final.csv", LATE, minute=1)
    assert list(received(office).revenue) == list(FEBRUARY.revenue)
    assert list(office.final("2024-02").revenue) == [1, 2]


@pytest.mark.parametrize(
    ("path", "read", "unread"),
    [
        ("{period}.csv", "2024-02.csv", ["2024-02 late.csv", "2024-03.XLSX", "Febuary.csv"]),
        ("{period}/*.csv", "2024-02/a.csv", ["2024-02/b.xlsx", "late.csv", "soon/a.csv"]),
        ("{period}.dat", "2024-02.dat", ["late.dat"]),
    ],
)
def test_files_that_are_not_read_are_named(tmp_path, path, read, unread):
    others = {"id_map": "in/ids.csv", "finals": {"path": "in/{period} final.csv"}}
    office = Office(tmp_path, source={"path": f"in/{path}"}, frame="in/due {period}.csv", **others)
    ignored = ["ids.csv", "2024-01 final.csv", ".2024-03.csv", "~$a.xlsx", "a.txt", ".old/a.csv"]
    for name in [read, *unread, *ignored, "due 2024-02.csv"]:
        send(office, name, LATE)
    assert office.archive.inbox.unread == [tmp_path / "in" / name for name in unread]


@pytest.mark.parametrize(
    ("names", "path"),
    [
        (["2024-01", "2024-02", "2024-02 late", "2024-02_part2", "2024-02 (2)"], "{period}*.csv"),
        (["2024-01/east", "2024-01/west", "2024-02/east"], "{period}/*.csv"),
        (["2024-01/x 2024-01", "2024-02/x 2024-02", "2024-02/x 2024-02 b"], "*/x {period}*.csv"),
        (["2024-01", "2024-02", "2024-02 late", "2024-01 final"], "{period}*.csv"),
    ],
)
def test_init_writes_a_path_that_reads_every_file(office, tmp_path, names, path):
    files = [send(office, f"{name}.csv", responses(name)) for name in names]
    assert cli("init", *files, "--dir", tmp_path / "new").code == 0
    survey = Survey.load(tmp_path / "new/survey.yaml")
    assert (survey.source.path, survey.frequency) == (f"../in/{path}", "monthly")
    assert set(survey.source.files(survey.folder, survey.calendar)) == set(files)


def test_init_finds_a_period_column_beside_a_short_late_file(office):
    tables = {
        "2024-01 late.csv": LATE[:1].assign(MONTH="2024-01"),
        "2024-01.csv": FEBRUARY.assign(month="2024-01"),
        "2024-02.csv": FEBRUARY.assign(month="2024-02"),
    }
    files = [send(office, name, table) for name, table in tables.items()]
    sheets = {path: read_table(path) for path in files}
    guess = guess_periods(sheets, office.folder)
    assert guess.source == {"path": "in/*.csv", "period": ["month"]}
    assert guess.finals_path is None


def test_files_without_an_amount_are_refused_with_no_stray_note(office):
    names = pd.concat([FEBRUARY[["id", "name"]], pd.DataFrame({"id": ["0", "0"], "name": "Sum"})])
    files = [send(office, f"{period}.csv", names) for period in ("2024-01", "2024-02")]
    with pytest.raises(dq_hb.DataError, match=r"^no column looks like an amount\.$"):
        guess_survey(files, office.folder, Layout(), name=None, key=[], frequency=None)
