"""No acknowledged decision is lost, and no partial period is readable, whatever happens."""

import itertools
import multiprocessing
import random
import shutil
import time
from pathlib import Path

import pytest
import sqlalchemy as sa

import dq_hb
from dq_hb.survey import Decision, decide, finalise
from dq_hb.survey.database import make_engine
from dq_hb.survey.store import DECISIONS, FORMAT_VERSION, TABLES
from tests.surveys import HARD, Office
from tests.writers import PERIOD, limited, write

UNITS = 60


@pytest.fixture
def office(tmp_path, database):
    office = Office(tmp_path, [HARD], database=database)
    office.deliver(PERIOD)
    return office


@pytest.fixture(scope="module")
def processes():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tests.writers"])
    return context


def engine_of(office):
    return make_engine(office.survey.database or f"sqlite:///{office.folder}/.dq-hb/store.sqlite")


def drain(pipe):
    try:
        while True:
            yield pipe.recv()
    except EOFError:
        return


def assert_whole(office, acknowledged):
    """Everything acknowledged is there, and each final is the responses plus its decisions."""
    archive = office.archive
    decisions, finals = archive.store.rows(DECISIONS), archive.store.rows(TABLES, kind="final")
    assert {what for kind, what in acknowledged if kind == "note"} <= {d.note for d in decisions}
    assert {what for kind, what in acknowledged if kind == "final"} <= {f.version for f in finals}
    # Decisions are made in pairs, which land together or not at all.
    assert all(len(list(own)) == 2 for _, own in itertools.groupby(decisions, lambda d: d.note))
    for final in finals:
        expected = dict(archive.store.get(final.basis["responses"])["id", "revenue"].rows())
        expected |= {d.unit[0]: float(d.new) for d in decisions if d.id <= final.basis["decision"]}
        assert dict(archive.store.get(final.version)["id", "revenue"].rows()) == expected
    for path in (office.folder / ".dq-hb" / "tables").glob("*.parquet"):
        assert len(archive.store.get(path.stem)) == UNITS
    return decisions, finals


def test_killing_the_writer_at_100_random_points(office, processes):
    chance, acknowledged = random.Random(0), []
    for life in range(100):
        ours, theirs = processes.Pipe(duplex=False)
        writer = processes.Process(target=write, args=(office.path, life, 10**6, theirs))
        writer.start(), theirs.close()
        ours.recv()
        # The first lives end while the store is being made, and the rest within a later round.
        if life >= 10:
            acknowledged.append(ours.recv())
        time.sleep(chance.uniform(0, 0.12))
        writer.kill(), writer.join()
        assert writer.exitcode == -9
        acknowledged += drain(ours)
    decisions, finals = assert_whole(office, acknowledged)
    assert len(decisions) >= 180
    assert len(finals) >= 10
    assert finalise(office.archive, PERIOD).basis["decision"] == decisions[-1].id


def test_eight_processes_at_once(office, processes):
    pipes = [processes.Pipe(duplex=False) for _ in range(8)]
    writers = [
        processes.Process(target=write, args=(office.path, number, 5, theirs))
        for number, (_, theirs) in enumerate(pipes)
    ]
    for writer, (_, theirs) in zip(writers, pipes, strict=True):
        writer.start(), theirs.close()
    acknowledged = [message for ours, _ in pipes for message in drain(ours)]
    assert [writer.join() or writer.exitcode for writer in writers] == [0] * 8
    decisions, finals = assert_whole(office, acknowledged)
    assert len(decisions) == 8 * 5 * 2
    assert finals[-1].basis["decision"] == decisions[-1].id
    assert len(office.archive.store.rows(TABLES, kind="responses")) == 1


def test_a_full_disk(office, processes):
    office.decide(PERIOD, "correct", "U01", column="revenue", new=1)
    office.review(PERIOD).record()
    with processes.Pool(1) as pool:
        message = pool.apply(limited, (office.path, 500))
    assert "cannot be written: File too large" in message
    assert office.archive.final(PERIOD) is None
    assert not list(office.folder.rglob("*.partial"))
    finalise(office.archive, PERIOD)
    assert office.final(PERIOD).revenue["U01"] == 1


def test_a_write_that_the_database_refuses_halfway(office):
    review = office.review(PERIOD)
    with engine_of(office).begin() as connection:
        connection.exec_driver_sql("CREATE UNIQUE INDEX sabotage ON dq_hb_decisions (note)")
    decisions = [Decision("correct", unit, "same", "revenue", 1) for unit in ("U01", "U02")]
    with pytest.raises(dq_hb.StoreError):
        decide(review, decisions, "test")
    assert office.archive.store.rows(DECISIONS) == []


@pytest.mark.parametrize(
    "statement", ["DELETE FROM dq_hb_decisions", "UPDATE dq_hb_tables SET who = ''"]
)
def test_the_record_is_append_only(office, statement):
    office.decide(PERIOD, "correct", "U01", column="revenue", new=1)
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), engine_of(office).begin() as db:
        db.exec_driver_sql(statement)


def test_a_newer_format_is_refused(office):
    office.review(PERIOD)
    with engine_of(office).begin() as connection:
        connection.exec_driver_sql("UPDATE dq_hb_format SET version = version + 1")
    run = office.cli("status")
    assert run.code == 2
    assert f"has format {FORMAT_VERSION + 1}, and this dq_hb reads formats up to" in run.err


def test_a_damaged_table_is_never_read(office):
    path = office.archive.store.path(finalise(office.archive, PERIOD).version)
    path.write_bytes(path.read_bytes()[:-1] + b"?")
    with pytest.raises(dq_hb.StoreError, match="has changed since it was stored"):
        office.final(PERIOD)


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    office = Office(tmp_path, database=f"postgresql://user:secret@/db?host={tmp_path}")
    run = office.cli("status")
    assert run.code == 2
    assert "user:***@" in run.err
    assert "secret" not in run.err


def test_a_store_of_format_1_opens_whole(tmp_path):
    office = Office(tmp_path)
    shutil.copytree(Path(__file__).parent / "format_1", tmp_path / ".dq-hb")
    assert office.states() == {"2024-01": "final", "2024-02": "final"}
    assert office.final("2024-02").revenue["U07"] == 12
    assert [entry.note for entry in office.review("2024-02").decisions.values()] == ["a", "b"]
