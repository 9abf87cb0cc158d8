"""Stores that released versions wrote open whole.

`format_1_survey` is a simulated survey as version 0.2.0 left it, with what that version then said
of it in `expected.json`.
"""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest
import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from dq_hb.reading.database import make_engine
from dq_hb.survey.store import migrations
from dq_hb.survey.store.schema import FORMAT, FORMAT_VERSION
from tests.surveys import Office
from tests.writers import die_while_migrating, look

HERE = Path(__file__).parent
JAN, FEB, MAR = "2024-01", "2024-02", "2024-03"
EXPECTED = json.loads((HERE / "format_1_survey/expected.json").read_text())


def copy_record(sqlite, postgres):
    source = make_engine(f"sqlite:///{sqlite}")
    schema = sa.MetaData()
    schema.reflect(source)
    with source.connect() as old, make_engine(postgres).begin() as new:
        migrations._to_format_1(Operations(MigrationContext.configure(new)))
        for log in schema.tables.values():
            if log.name != FORMAT.name:
                rows = [row._asdict() for row in old.execute(log.select())]
                new.execute(log.insert(), rows)
                new.exec_driver_sql(f"SELECT setval('{log.name}_id_seq', {len(rows)})")
    sqlite.unlink()


@pytest.fixture
def office(tmp_path, database):
    office = Office(tmp_path)
    shutil.copytree(HERE / "format_1_survey", tmp_path, dirs_exist_ok=True)
    if database:
        copy_record(tmp_path / "store/store.sqlite", database)
        office.redefine(database=database)
    return office


def format_of(office):
    url = office.survey.database or f"sqlite:///{office.folder}/store/store.sqlite"
    with make_engine(url).connect() as connection:
        return connection.scalar(sa.select(FORMAT.c.version))


def assert_as_it_was(office):
    assert office.states() == EXPECTED["states"]
    trail = [{name: row[name] for name in EXPECTED["audit"][0]} for row in office.trail()]
    assert trail == EXPECTED["audit"]
    assert office.cli("verify").code == 0


def test_it_opens_as_it_was_and_stays_so_when_its_sources_are_read_again(office):
    for _ in range(2):
        assert_as_it_was(office)
        assert format_of(office) == FORMAT_VERSION
        assert office.cli("run", "--all-periods").code == 0
        for period, values in EXPECTED["finals"].items():
            assert office.published(period).select("id", "revenue").rows() == [*map(tuple, values)]
        assert_as_it_was(office)
        shutil.rmtree(office.folder / "store/cache")


def test_it_opens_from_format_2_too(office):
    url = office.survey.database or f"sqlite:///{office.folder}/store/store.sqlite"
    with make_engine(url).begin() as connection:
        migrations._to_format_2(Operations(MigrationContext.configure(connection)))
        connection.execute(FORMAT.update().values(version=2))
    assert_as_it_was(office)
    assert format_of(office) == FORMAT_VERSION


def test_what_became_of_its_decisions_is_shown(office):
    states = {row["note"]: row["state"] for row in office.trail() if row["unit"]}
    assert states.pop("not sure") is None  # a withdrawal
    first_words = {note: state.split()[0].strip(",") for note, state in states.items()}
    assert first_words == {
        "on a supplied final": "lapsed",
        "first try": "replaced",
        "dollars": "stands",
        "new plant": "stands",
        "will lapse": "lapsed",
        "right": "replaced",
    }


def test_work_goes_on_in_it(office):
    office.decide(JAN, "correct", "4", column="revenue", new=99)
    office.decide(FEB, "correct", "1", column="staff", new=7)
    office.decide(FEB, "confirm", "4")
    for period, unit, value in [(JAN, 4, 99), (FEB, 8, 3600)]:
        final = office.published(period)
        assert final.filter(id=unit)["revenue"].item() == value
        assert final["sent"].dtype == pl.Date
        assert final["unit excluded"][-1] == "excluded"


def test_its_damaged_tables_are_rebuilt(office):
    office.cli("run", "--all-periods")
    archive = office.archive
    for version in (archive.responses(FEB), archive.final(FEB), archive.final(JAN)):
        archive.store.path(version.version).unlink()
    for period, values in EXPECTED["finals"].items():
        assert office.published(period)["revenue"][:30].to_list() == [value for _, value in values]


def test_one_that_cannot_be_written_is_read_as_it_is(office):
    office.redefine(database=office.read_only_database())
    assert_as_it_was(office)
    assert format_of(office) == 1


def test_a_crash_while_migrating_leaves_it_whole(office, processes):
    process = processes.Process(target=die_while_migrating, args=(office.path,))
    process.start()
    process.join()
    assert process.exitcode == -9
    assert format_of(office) == 1
    assert_as_it_was(office)
    assert format_of(office) == FORMAT_VERSION


def test_several_processes_may_open_it_at_once(office, processes):
    with processes.Manager() as manager, processes.Pool(4) as pool:
        start = manager.Barrier(4)
        assert pool.starmap(look, [(office.path, start)] * 4, chunksize=1) == [7] * 4
    assert_as_it_was(office)


def test_a_store_without_its_sources(tmp_path):
    office = Office(tmp_path)
    shutil.copytree(HERE / "format_1", tmp_path / ".dq-hb")
    assert office.states() == {JAN: "final", FEB: "final"}
    assert office.final(FEB).revenue["U07"] == 12
    assert [entry.note for entry in office.review(FEB).decisions.values()] == ["a", "b"]
