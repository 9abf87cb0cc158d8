"""A look at every period: its queries do not grow with the periods, and a tick ends in time."""

from functools import cache
from threading import Event
from types import SimpleNamespace

import dagster as dg
import pytest
import sqlalchemy as sa

from dq_hb.dagster import automation, looking
from dq_hb.errors import DataError
from dq_hb.survey.source import Source
from dq_hb.survey.store.schema import DECISIONS
from tests.dagster import runs
from tests.dagster.runs import Sensor
from tests.surveys import Office, responses

MONTHS = [f"2024-{month:02}" for month in range(1, 9)]
JAN, FEB = MONTHS[:2]
INSIDE = {"path": "in/*.csv", "period": "month"}


@pytest.fixture
def instance():
    with dg.instance_for_test({"telemetry": {"enabled": False}}) as instance:
        yield instance


@pytest.fixture
def parsed(monkeypatch):
    """The files that have been parsed. By the sensor's clock, each takes 12 seconds."""
    paths, read = [], Source.read

    def read_slowly(source, path, *args):
        paths.append(path)
        return read(source, path, *args)

    monkeypatch.setattr(Source, "read", read_slowly)
    monkeypatch.setattr(looking, "time", SimpleNamespace(monotonic=lambda: 12 * len(paths)))
    return paths


def deliver(office, periods):
    for period in periods:
        office.deliver(period, responses(period).assign(month=period))


def queries_of(work):
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        work()
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    return sum("dq_hb_" in statement for statement in statements)


def test_queries_do_not_grow_with_the_periods(tmp_path, instance):
    office = Office(tmp_path, finalise="unattended")
    sensor = Sensor(office, instance)
    counts = []
    for periods in (MONTHS[:2], MONTHS[2:6]):
        for period in periods:
            office.deliver(period)
            office.decide(period, "correct", "U07", column="sales", new=1)
            assert office.cli("run").code == 0
        sensor.tick()
        looks = [office.states, lambda: office.cli("history", "U07"), sensor.tick]
        counts.append([queries_of(look) for look in looks])
    assert counts[0] == counts[1]
    assert all(counts[0])


def test_a_log_is_read_again_after_a_transaction_and_after_the_block(tmp_path):
    office = Office(tmp_path)
    deliver(office, [JAN, FEB])

    def correct(period, unit):
        office.decide(period, "correct", unit, column="sales", new=1)

    def units(**where):
        return [entry.unit[0] for entry in record.rows(DECISIONS, **where)]

    correct(JAN, "U01")
    correct(FEB, "U02")
    correct(JAN, "U03")
    record = office.archive.record
    with record.reading_once(DECISIONS):
        assert units(period=[FEB, JAN]) == units() == ["U01", "U02", "U03"]
        assert units(period=JAN, action="confirm") == []
        correct(JAN, "U04")
        assert units(period=JAN) == ["U01", "U03"]
        with record.transaction():
            pass
        assert units(period=JAN) == ["U01", "U03", "U04"]
    with record.reading_once(DECISIONS):
        assert record.last_number(DECISIONS, JAN) == 4
        correct(JAN, "U06")
        # A review must not name a decision that it has not read.
        assert record.last_number(DECISIONS, JAN) == record.decisions(JAN).last_number == 4
    assert record.last_number(DECISIONS, JAN) == record.decisions(JAN).last_number == 5
    correct(FEB, "U05")
    assert units(period=FEB) == ["U02", "U05"]


@pytest.mark.parametrize(
    "settings",
    [{}, {"source": INSIDE}, {"source": {"path": "in/{period}.csv"}, "parts": {"g": ["a", "b"]}}],
)
def test_a_backlog_is_spread_over_ticks(tmp_path, instance, parsed, settings):
    office = Office(tmp_path, **settings)
    for period in MONTHS:
        office.deliver(period, responses(period).assign(month=period, g=["a", "b"] * 30))
    parts = len(office.survey.each_part())
    sensor = Sensor(office, instance)
    due = []
    for _ in range(4 * parts):
        before = len(parsed)
        due += sensor.tick()
        assert len(parsed) - before <= 3
    assert len(due) == len(set(due)) == len(parsed) == len(MONTHS) * parts
    assert sensor.last.skip_message == "Nothing has changed."


def test_a_tick_stops_although_nothing_is_due_and_misses_no_change(tmp_path, instance, parsed):
    office = Office(tmp_path)
    deliver(office, MONTHS)
    sensor = Sensor(office, instance)
    assert [period for _ in range(3) for period in sensor.tick()] == MONTHS

    deliver(office, MONTHS)  # saved again, as they were
    assert sensor.tick() == []
    assert "The next tick carries on" in sensor.last.skip_message
    office.deliver(JAN, U07=1000)  # which the look has passed
    assert [period for _ in range(3) for period in sensor.tick()] == [JAN]


def test_a_tick_ends_while_a_file_is_still_being_read(tmp_path, instance, monkeypatch):
    office = Office(tmp_path)
    deliver(office, [JAN, FEB])
    may_end, paths, read = Event(), [], Source.read

    def read_endlessly(source, path, *args):
        paths.append(path.stem)
        assert may_end.wait(60)
        return read(source, path, *args)

    monkeypatch.setattr(Source, "read", read_endlessly)
    # A code location loads its definitions once, and not at every tick.
    monkeypatch.setattr(runs, "build_definitions", cache(runs.build_definitions))
    sensor = Sensor(office, instance)
    with monkeypatch.context() as impatient:
        impatient.setattr(automation, "_SECONDS_TO_WAIT", 0.05)
        assert sensor.tick() == sensor.tick() == []
    assert "still being read" in sensor.last.skip_message
    may_end.set()
    assert sensor.tick() == [JAN, FEB]
    assert paths == [JAN, FEB]
    assert sensor.tick() == []


@pytest.mark.parametrize(
    ("limit", "value", "most"), [("_TICK_SECONDS", 0, 1), ("_MOST_RUNS", 3, 3)]
)
def test_requests_are_spread_over_ticks(tmp_path, instance, monkeypatch, limit, value, most):
    office = Office(tmp_path)
    deliver(office, MONTHS[:5])
    monkeypatch.setattr(automation, limit, value)
    sensor = Sensor(office, instance)
    ticks = [sensor.tick() for _ in range(6)]
    assert max(map(len, ticks)) == most
    assert [period for tick in ticks for period in tick] == MONTHS[:5]


def test_an_unreadable_file_does_not_trap_a_long_look(tmp_path, instance, parsed):
    office = Office(tmp_path, source=INSIDE)
    deliver(office, MONTHS)
    (tmp_path / "in" / "0.csv").write_text("what,else\n1,2\n")
    sensor = Sensor(office, instance)
    assert [period for _ in range(5) for period in sensor.tick()] == MONTHS
    with pytest.raises(DataError, match=r"0\.csv"):
        sensor.tick()


def test_a_source_that_is_slow_to_open_leaves_time_for_the_periods(tmp_path, instance, parsed):
    office = Office(tmp_path, source=INSIDE)
    office.deliver("all", responses(JAN).assign(month=MONTHS[:3] * 20))
    for name in "abc":  # which are tried again at every tick
        (tmp_path / "in" / f"{name}.csv").write_text("what,else\n1,2\n")
    sensor = Sensor(office, instance)
    assert sensor.tick() == MONTHS[:3]
