"""The work for one more decision does not include reading or placing the others one by one."""

import shutil
from unittest.mock import patch

import polars as pl
import pytest

from dq_hb.errors import ReviewError
from dq_hb.survey import Decision, decide
from dq_hb.survey.store import record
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
    read, matching = [], record._matching

    def counting(*arguments):
        rows = matching(*arguments)
        read.extend(rows)
        return rows

    with patch.object(record, "_matching", counting):
        decide(review, [Decision("confirm", "U59", "Right")], "test")
        after = review.with_latest_decisions()
    assert len(after.decisions) == 51
    assert len(read) < 10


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
