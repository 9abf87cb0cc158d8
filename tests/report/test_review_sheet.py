"""The review sheet, filled in as reviewers do."""

import re

import openpyxl
import pytest

import dq_hb
from dq_hb.report.period import Report
from dq_hb.report.review_sheet import ACTIONS, ENTRY_COLUMNS
from tests.surveys import HARD, SOFT, Office, fill, responses

FEB = "2024-02"
RATIO = dq_hb.Ratio("revenue", against="sales", min=0.05, max=0.2)
SALES = responses(FEB).sales[7]
# The review sheet of release 0.2.0.
OLD_HEADINGS = ["unit", "name", "column", "value", "decision", "new value", "note", "reviewer"]
OLD_HEADINGS += ["why", "survey", "period"]


@pytest.fixture
def office(tmp_path):
    office = Office(tmp_path, [HARD, SOFT, RATIO], start=FEB)
    office.deliver("2024-01")
    return office


def hand_out(office, table=None, **errors):
    office.deliver(FEB, table, **errors)
    review = office.review(FEB)
    review.record()
    return Report(review).write()["flags.xlsx"]


def with_sales(sales, **errors):
    table = responses(FEB, **errors)
    table.loc[7, "sales"] = sales
    return table


def add_row(path, **cells):
    book = openpyxl.load_workbook(path)
    sheet = book["Review"]
    sheet.append([cells.get(heading.value.replace(" ", "_")) for heading in sheet[1]])
    book.save(path)
    return sheet.max_row


def row_numbers(path):
    return {row[0].value: row[0].row for row in openpyxl.load_workbook(path)["Review"].rows}


def mistakes(run):
    assert run.code == 2
    return {int(row): why for row, why in re.findall(r"xlsx, row (\d+): (.*)", run.err)}


def recorded(office):
    return [
        (*entry.unit, entry.column, entry.action, entry.new)
        for entry in office.archive.decisions(FEB)
    ]


def test_the_workbook_says_how_to_fill_it_in(office):
    book = openpyxl.load_workbook(hand_out(office, U07=1000))
    assert book.active.title == "Review"
    instructions = " ".join(steps for _, steps in book["Instructions"].values)
    for word in [*ACTIONS[2:], "confirm", "new value", "other column", "dq-hb review"]:
        assert word in instructions
    hints = [rule.prompt for rule in book["Review"].data_validations.dataValidation]
    assert hints == list(ENTRY_COLUMNS.values())


def test_a_ratios_other_column_is_corrected_on_the_flags_row(office):
    sheet = hand_out(office, with_sales(SALES / 1000))
    fill(sheet, {"U07": {"other column": "Sales", "new value": SALES, "note": "in MWh"}})
    assert "recorded 1 decision, 0 flagged values undecided" in office.cli("review", sheet).err
    assert recorded(office) == [("U07", "sales", "correct", str(SALES))]
    assert "recorded 0 decisions" in office.cli("review", sheet).err


def test_headings_may_be_retyped_under_a_title(office):
    sheet = hand_out(office, with_sales(SALES / 1000))
    fill(sheet, {"U07": {"other column": "sales", "new value": SALES, "note": "in MWh"}})
    book = openpyxl.load_workbook(sheet)
    for heading in book["Review"][1]:
        heading.value = heading.value.upper()
    book["Review"].insert_rows(1, 2)
    book["Review"]["A1"] = "February's callbacks"
    book.save(sheet)
    assert office.cli("review", sheet).code == 0
    assert recorded(office) == [("U07", "sales", "correct", str(SALES))]


def test_any_value_is_corrected_in_an_added_row(office):
    sheet = hand_out(office, U07=1000)
    add_row(sheet, unit="U30", column="sales", new_value=5, note="revised")
    add_row(sheet, unit="U31", column="name", new_value="1,5 Ltd", note="renamed")
    assert office.cli("review", sheet).code == 0
    assert recorded(office) == [
        ("U30", "sales", "correct", "5"),
        ("U31", "name", "correct", "1,5 Ltd"),
    ]


@pytest.mark.parametrize(
    ("resubmitted", "why"),
    [(with_sales(SALES), "sales is now"), (with_sales(1, U07=0.0001), "revenue is now")],
)
def test_another_column_is_not_corrected_from_a_sheet_that_is_out_of_date(office, resubmitted, why):
    sheet = hand_out(office, with_sales(1))
    fill(sheet, {"U07": {"other column": "sales", "new value": 9000, "note": "n"}})
    office.deliver(FEB, resubmitted)
    assert why in mistakes(office.cli("review", sheet))[2]


def test_a_new_sheet_corrects_another_column_after_a_resubmission(office):
    hand_out(office, with_sales(1))
    sheet = hand_out(office, with_sales(2))
    fill(sheet, {"U07": {"other column": "sales", "new value": 9000, "note": "n"}})
    assert office.cli("review", sheet).code == 0


def test_every_mistake_is_reported_at_once_with_its_row(office):
    note = {"note": "called"}
    cases = [
        ({"decision": "confirm"}, "needs a note"),
        ({"decision": "confrim"}, "Did you mean 'confirm'?; needs a note"),
        (note, "has a note but no decision"),
        ({"decision": "correct"} | note, "needs the new value"),
        ({"decision": "confirm", "new value": 5} | note, "goes with correct"),
        ({"decision": "open", "new value": 5}, "goes with correct"),
        ({"new value": "about 5"} | note, "is no number"),
        ({"new value": "#DIV/0!"} | note, "is no number"),
        ({"new value": 5, "other column": "sails"} | note, "Did you mean 'sales'?"),
        ({"new value": 5, "other column": "id"} | note, "a key cannot be corrected"),
        ({"decision": "closed"} | note, "it has responded"),
        ({"decision": "confirm", "replaces": "yes"} | note, "the number of a decision"),
        ({"decision": "confirm", "period": "soon"} | note, "no monthly period"),
        ({"decision": "confirm", "period": "2030-01"} | note, "2030-01"),
        ({"decision": "confirm", "survey": "farms"} | note, "is for the survey farms"),
        ({"value": 1234}, "its value has been changed"),
        ({"decision": "confirm", "reviewer": "analyst 2"} | note, "give replaces 1"),
    ]
    units = [f"U{number:02}" for number in range(len(cases) + 1)]
    sheet = hand_out(office, responses(FEB, **dict.fromkeys(units, 1000)))
    office.decide(FEB, "correct", units[-2], new=5, who="analyst 1")
    rows = row_numbers(sheet)
    sound = {"decision": "confirm"} | note
    fill(sheet, dict(zip(units, [*(cells for cells, _ in cases), sound], strict=True)))
    expected = {rows[unit]: why for unit, (_, why) in zip(units, cases, strict=False)}
    added = {"column": "sales", "new_value": 5, "note": "n", "period": FEB}
    expected[add_row(sheet, unit="U99", **added)] = "has no unit"
    expected[add_row(sheet, **added)] = "needs the unit"
    expected[add_row(sheet, note="Call the rest on Monday")] = "needs the period"

    found = mistakes(office.cli("review", sheet))
    assert list(found) == sorted(expected)
    for row, why in expected.items():
        assert why in found[row]
    assert len(recorded(office)) == 1


def test_a_note_can_be_kept_on_a_row_that_stays_open(office):
    sheet = hand_out(office, U07=1000, U09=1000)
    fill(sheet, {"U07": {"note": "no answer"}, "U09": {"decision": "confirm", "note": "merger"}})
    assert list(mistakes(office.cli("review", sheet))) == [row_numbers(sheet)["U07"]]
    fill(sheet, {"U07": {"decision": "open"}})
    assert "recorded 1 decision, 1 flagged value undecided" in office.cli("review", sheet).err


@pytest.mark.parametrize(
    ("decimal", "typed", "read"),
    [
        (".", " 2,850.5 ", "2850.5"),
        (".", "2 850", "2850"),
        (".", "Missing", None),
        (".", 0, "0"),
        (",", "2850,5", "2850.5"),
        (",", "8.200", "8200"),
        (",", 2.851, "2.851"),
    ],
)
def test_numbers_typed_as_text_follow_the_files_conventions(tmp_path, decimal, typed, read):
    office = Office(tmp_path, [RATIO], start=FEB)
    table = responses(FEB, U07=1000, U09=1000)
    table.to_csv(tmp_path / "in" / f"{FEB}.csv", index=False, sep=";", decimal=decimal)
    sheet = Report(office.review(FEB)).write()["flags.xlsx"]
    fill(sheet, {"U07": {"new value": typed, "note": "n"}, "U09": {"new value": "7", "note": "n"}})
    assert office.cli("review", sheet).code == 0
    assert ("U07", "revenue", "correct", read) in recorded(office)


def test_a_sheet_of_release_0_2_0_is_read(office, tmp_path):
    table = office.deliver(FEB, U07=1000, U09=5, U11=5)
    book = openpyxl.Workbook()
    book.active.title = "Review"
    book.active.append(OLD_HEADINGS)
    for row, *entries in [
        (7, None, 2850, "dollars", None),
        (9, "Confirmed", None, "merger", "analyst 2"),
        (11, None, None, None, None),
    ]:
        value = str(table.revenue[row])
        book.active.append([table.id[row], "", "revenue", value, *entries, "", "firms", FEB])
    book.save(tmp_path / "old.xlsx")
    run = office.cli("review", tmp_path / "old.xlsx")
    assert "recorded 2 decisions, 1 flagged value undecided" in run.err
