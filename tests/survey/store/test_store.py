"""No acknowledged decision is lost, and no partial period is readable, whatever happens."""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa

import dq_hb
from dq_hb.reading.database import make_engine
from dq_hb.survey import Decision, decide, finalise
from dq_hb.survey.store.schema import DECISIONS, FORMAT_VERSION, TABLES
from tests.surveys import HARD, Office, responses
from tests.writers import PERIOD, limited, write

UNITS = 60


@pytest.fixture
def office(tmp_path, database):
    office = Office(tmp_path, [HARD], database=database)
    office.deliver(PERIOD)
    return office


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
    decisions = archive.record.rows(DECISIONS)
    finals = archive.record.rows(TABLES, kind="final")
    notes = {value for kind, value in acknowledged if kind == "note"}
    versions = {value for kind, value in acknowledged if kind == "final"}
    assert notes <= {entry.note for entry in decisions}
    assert versions <= {final.version for final in finals}
    # Decisions are made in pairs, which land together or not at all.
    for _, pair in itertools.groupby(decisions, lambda entry: entry.note):
        assert len(list(pair)) == 2
    for final in finals:
        expected = dict(archive.store.get(final.basis["responses"])["id", "revenue"].rows())
        for entry in decisions:
            if entry.id <= final.basis["decision"]:
                expected[entry.unit[0]] = float(entry.new)
        assert dict(archive.store.get(final.version)["id", "revenue"].rows()) == expected
    for path in (office.folder / ".dq-hb" / "tables").glob("*.parquet"):
        assert len(archive.store.get(path.stem)) == UNITS
    return decisions, finals


def test_killing_the_writer_at_100_random_points(office, processes):
    chance = random.Random(0)
    acknowledged = []
    for life in range(100):
        receiver, sender = processes.Pipe(duplex=False)
        writer = processes.Process(target=write, args=(office.path, life, 10**6, sender))
        writer.start()
        sender.close()
        receiver.recv()
        # The first lives end while the store is being made, the rest after a decision or a final.
        if life >= 10:
            acknowledged += [receiver.recv() for _ in range(1 + life % 2)]
        time.sleep(chance.uniform(0, 0.12))
        writer.kill()
        writer.join()
        assert writer.exitcode == -9
        acknowledged += drain(receiver)
    decisions, finals = assert_whole(office, acknowledged)
    assert len(decisions) >= 180
    assert len(finals) >= 10
    assert finalise(office.archive, PERIOD).basis["decision"] == decisions[-1].id


def test_eight_processes_at_once(office, processes):
    pipes = [processes.Pipe(duplex=False) for _ in range(8)]
    writers = [
        processes.Process(target=write, args=(office.path, number, 5, sender))
        for number, (_, sender) in enumerate(pipes)
    ]
    for writer, (_, sender) in zip(writers, pipes, strict=True):
        writer.start()
        sender.close()
    acknowledged = [message for receiver, _ in pipes for message in drain(receiver)]
    for writer in writers:
        writer.join()
    assert [writer.exitcode for writer in writers] == [0] * 8
    decisions, finals = assert_whole(office, acknowledged)
    assert len(decisions) == 8 * 5 * 2
    assert finals[-1].basis["decision"] == decisions[-1].id
    assert len(office.archive.record.rows(TABLES, kind="responses")) == 1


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
    review.record()
    with engine_of(office).begin() as connection:
        connection.exec_driver_sql("CREATE UNIQUE INDEX sabotage ON dq_hb_decisions (note)")
    decisions = [Decision("correct", unit, "same", "revenue", 1) for unit in ("U01", "U02")]
    with pytest.raises(dq_hb.StoreError):
        decide(review, decisions, "test")
    assert office.archive.record.rows(DECISIONS) == []


@pytest.mark.parametrize(
    "statement", ["DELETE FROM dq_hb_decisions", "UPDATE dq_hb_tables SET who = ''"]
)
def test_the_record_is_append_only(office, statement):
    office.decide(PERIOD, "correct", "U01", column="revenue", new=1)
    with pytest.raises(sa.exc.DBAPIError, match="append-only"), engine_of(office).begin() as db:
        db.exec_driver_sql(statement)


def test_a_newer_format_is_refused(office):
    office.review(PERIOD).record()
    with engine_of(office).begin() as connection:
        connection.exec_driver_sql("UPDATE dq_hb_format SET version = version + 1")
    run = office.cli("status")
    assert run.code == 2
    assert f"has format {FORMAT_VERSION + 1}, and this dq_hb reads formats up to" in run.err


def test_an_unreachable_database_is_named_without_its_password(tmp_path):
    office = Office(tmp_path, database=f"postgresql://user:secret@/db?host={tmp_path}")
    run = office.cli("status")
    assert run.code == 2
    assert "user:***@" in run.err
    assert "secret" not in run.err


def test_a_strict_default_isolation_hides_no_rows(tmp_path, postgres):
    with make_engine(postgres).begin() as connection:
        name = sa.make_url(postgres).database
        connection.exec_driver_sql(
            f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'"
        )
    office = Office(tmp_path, [HARD], database=postgres)
    office.deliver(PERIOD)
    office.cli("run")
    first = office.archive.record
    second = office.archive.record

    def count():
        with second.transaction() as record:
            return len(record.rows(DECISIONS))

    with ThreadPoolExecutor(1) as pool:
        with first.transaction() as record:
            counted = pool.submit(count)
            time.sleep(0.5)  # so that it waits for the lock
            record.add(DECISIONS, {"period": PERIOD, "who": "first", "unit": ["U01"]})
        assert counted.result() == 1


def test_a_relative_database_is_beside_the_definition(tmp_path, monkeypatch):
    source = {"url": "sqlite:///in.db", "table": "t", "period": "period"}
    office = Office(tmp_path / "survey", [HARD], database="sqlite:///d.db", source=source)
    table = responses(PERIOD).assign(period=PERIOD)
    table.to_sql("t", make_engine(f"sqlite:///{office.folder}/in.db"), index=False)
    monkeypatch.chdir(office.folder)
    office.decide(PERIOD, "correct", "U01", column="revenue", new=1)
    monkeypatch.chdir(tmp_path)
    assert office.published(PERIOD)["revenue"][1] == 1
    assert not (tmp_path / "d.db").exists()
