"""The work for one more decision does not include reading or placing the others one by one."""

import shutil
from itertools import product
from pkgutil import resolve_name
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dq_hb.errors import ReviewError
from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.explorer.desk.pages import page_of
from dq_hb.explorer.desk.view import View
from dq_hb.survey import Decision, decide
from dq_hb.survey.archive import lapsing
from dq_hb.survey.archive.entries import describe_entries, describe_entry, spell, spell_each
from dq_hb.survey.review.recording import record_decisions
from dq_hb.survey.store import record
from dq_hb.survey.store.entries import NO_ENTRIES, ON_WHOLE_PERIOD, Action, Entries
from dq_hb.survey.store.schema import CHECKS
from tests.surveys import Office

PERIOD = "2024-02"


def office_with_decisions(folder, count):
    office = Office(folder, start=PERIOD)
    office.deliver("2024-01")
    table = office.deliver(PERIOD, U58=1000, U59=1000)
    decisions = [
        Decision("confirm", unit, "Right", column="revenue", was=revenue)
        for unit, revenue in zip(table.id[:count], table.revenue, strict=False)
    ]
    decide(office.review(PERIOD), decisions, "test")
    return office


def test_the_decisions_that_a_review_holds_are_not_read_again(tmp_path):
    review = office_with_decisions(tmp_path, 50).review(PERIOD)
    with patch.object(Entries, "parse", side_effect=Entries.parse) as parse:
        decide(review, [Decision("confirm", "U59", "Right")], "test")
        after = review.with_latest_decisions()
    assert len(after.decisions) == 51
    assert 0 < sum(len(call.args[0]) for call in parse.call_args_list) < 10


@pytest.mark.parametrize("made", ["store.entries._entry", "archive.placing.Cell._make"])
def test_no_route_makes_an_object_for_each_decision(tmp_path, made):
    def objects(count):
        office = office_with_decisions(tmp_path / str(count), count)
        name = f"dq_hb.survey.{made}"
        with patch(name, side_effect=resolve_name(name)) as spy:
            decisions = [Decision("confirm", "U59", "Right")]
            recorded = record_decisions(office.archive, PERIOD, decisions, "test")
            page_of(View(period=PERIOD, unit="U59"), OpenPeriod.of(recorded.review), {})
            office.cli("confirm", PERIOD, "U58", "--note", "Right")
        assert len(office.review(PERIOD).decisions) == count + 2
        return spy.call_count

    assert objects(50) == objects(5)


def test_the_checks_of_earlier_decisions_are_not_read(tmp_path, database):
    office = Office(tmp_path, start=PERIOD, database=database, finals="source")
    office.deliver(PERIOD)

    def rows_read(unit):
        read, matching = [], record._matching

        def counting(*arguments):
            read.extend(rows := matching(*arguments))
            return rows

        with patch.object(record, "_matching", counting):
            arguments = [unit, "--column", "sales", "--to", "1", "--note", "Right"]
            assert office.cli("correct", PERIOD, *arguments).code == 0
            assert office.cli("status").code == 0
        return sum("inputs" in row._fields for row in read)

    counts = [rows_read(f"U{number:02}") for number in range(5)]
    assert len(office.archive.record.rows(CHECKS)) == 5
    assert counts[1] == counts[4] > 0


def test_following_the_record_looks_only_for_the_new_decisions_cells(tmp_path):
    office = office_with_decisions(tmp_path, 50)
    review = office.review(PERIOD)
    office.decide(PERIOD, "confirm", "U59")
    office.decide(PERIOD, "withdraw", "U03")
    with patch.object(lapsing, "place", side_effect=lapsing.place) as place:
        after = review.with_latest_decisions()
    assert [len(call.args[0]) for call in place.call_args_list] == [1]
    assert list(after.decisions.items()) == list(office.review(PERIOD).decisions.items())


def test_more_decisions_take_no_more_lookups_in_the_table(tmp_path):
    def lookups(count):
        review = office_with_decisions(tmp_path / str(count), count).review(PERIOD)
        lookup = pl.DataFrame.__getitem__
        with patch.object(pl.DataFrame, "__getitem__", autospec=True, side_effect=lookup) as spy:
            assert len(review.with_latest_decisions().decisions) == count
        return spy.call_count

    assert lookups(50) == lookups(5)


def test_an_old_review_sees_what_a_colleague_has_decided_since(tmp_path):
    office = office_with_decisions(tmp_path, 5)
    review = office.review(PERIOD)
    office.decide(PERIOD, "confirm", "U59", who="first")
    with pytest.raises(ReviewError, match="give replaces 6"):
        decide(review, [Decision("correct", "U59", "In dollars", new=1, who="second")], "test")


def test_a_review_follows_a_record_that_was_restored_from_a_backup(tmp_path):
    office = office_with_decisions(tmp_path, 5)
    place = office.archive.record.place
    shutil.copy(place, tmp_path / "backup")
    office.decide(PERIOD, "confirm", "U58")
    review = office.review(PERIOD)
    shutil.copy(tmp_path / "backup", place)
    office.decide(PERIOD, "confirm", "U59")
    assert review.with_latest_decisions().decisions == office.review(PERIOD).decisions


@given(st.lists(st.none() | st.floats() | st.integers(-(10**17), 10**17).map(float)))
def test_a_column_is_spelt_as_its_cells_are(numbers):
    assert spell_each(pl.Series(numbers, dtype=pl.Float64)).to_list() == list(map(spell, numbers))


def test_many_decisions_are_described_as_each_is():
    values = [None, "", "5", "{old}"]
    said = [
        {"action": action, "column": "a {b}", "old": old, "new": new}
        for action, old, new in product([*map(str, Action), *ON_WHOLE_PERIOD], values, values)
    ]
    assert list(describe_entries(Entries(pl.DataFrame(said)))) == list(map(describe_entry, said))
    assert describe_entries(NO_ENTRIES).is_empty()
