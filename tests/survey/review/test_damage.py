"""Damage is noticed, looking writes nothing, and secrets stay secret."""

import json
import shutil
from pathlib import Path

import pytest

from dq_hb.dagster import build_definitions
from dq_hb.errors import without_secrets
from dq_hb.reading.database import make_engine
from dq_hb.survey.archive.belonging import require_fit
from dq_hb.survey.store.schema import CHECKS, DECISIONS, TABLES
from tests.surveys import HARD, Office, cli, responses

JAN, FEB = "2024-01", "2024-02"
LOOKS = [["status"], ["audit"], ["history", "U07"], ["hit-rates"], ["callbacks", FEB], ["verify"]]
each_accident = pytest.mark.parametrize(
    "spoil", [Path.unlink, lambda path: path.write_bytes(b"junk")]
)


@pytest.fixture
def office(tmp_path, database):
    """A survey whose January is final, with a correction."""
    office = Office(tmp_path, database=database, exclude={"id": "U59"})
    office.deliver(JAN)
    office.decide(JAN, "correct", "U07", column="revenue", new=4000)
    office.file = Path(office.cli("finalise", JAN).out.strip())
    return office


def everything(office):
    files = {path: path.read_bytes() for path in office.folder.rglob("*") if path.is_file()}
    return files, [office.archive.record.rows(log) for log in (TABLES, CHECKS, DECISIONS)]


@each_accident
@pytest.mark.parametrize("finals", [None, "source"])
def test_a_damaged_final_is_noticed_and_rebuilt(office, spoil, finals):
    office.redefine(finals=finals)
    final = office.published(JAN)
    trail = office.trail()
    path = Path(office.cli("finalise", JAN).out.strip())
    spoil(path)
    assert office.states() == {JAN: "damaged"}
    run = office.cli("verify")
    assert run.code == 1
    assert path.name in run.out
    assert office.published(JAN).equals(final)
    assert office.cli("verify").code == 0
    assert office.states() == {JAN: "final"}
    assert office.trail() == trail


@each_accident
@pytest.mark.parametrize("finals", [None, "source"])
def test_every_table_is_rebuilt_while_the_source_has_it(office, spoil, finals):
    office.redefine(finals=finals)
    final = office.published(JAN)
    for path in office.folder.glob(".dq-hb/tables/*"):
        spoil(path)
    assert office.published(JAN).equals(final)
    assert office.cli("verify").code == 0


@each_accident
def test_what_cannot_be_rebuilt_is_an_error(office, spoil):
    for path in list(office.folder.glob(".dq-hb/tables/*")):
        spoil(path)
    (office.folder / "in" / f"{JAN}.csv").unlink()
    run = office.cli("finalise", JAN)
    assert run.code == 2
    assert run.out == ""
    assert "Restore it from a backup" in run.err
    assert office.states() == {JAN: "damaged"}


def test_a_damaged_baseline_is_never_read(office):
    store = office.archive.store
    shutil.copy(office.file, store.path(office.archive.final(JAN).version))  # whole, but another's
    office.deliver(FEB)
    run = office.cli("run", FEB)
    assert run.code == 2
    assert "It is the final of 2024-01: finalise that again" in run.err
    office.redefine(finalise="unattended")
    assert office.cli("run", FEB).code == office.cli("verify").code == 0


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.write_bytes(b"")])
def test_an_empty_record_beside_tables_is_refused(tmp_path, spoil):
    office = Office(tmp_path)
    office.deliver(JAN)
    office.published(JAN)
    spoil(tmp_path / ".dq-hb/store.sqlite")
    for command in (["finalise", JAN], ["status"], ["run"], ["verify"]):
        run = office.cli(*command)
        assert run.code == 2
        assert "is empty or gone" in run.err


def test_another_database_is_refused(tmp_path, postgres):
    office = Office(tmp_path)
    office.deliver(JAN)
    office.published(JAN)
    office.redefine(database=postgres)
    assert "is empty or gone" in office.cli("run").err


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"name": "companies"}, "knows this survey by the name firms"),
        (
            {"frequency": "quarterly"},
            "2024-01 for firms, which is no period of this quarterly survey",
        ),
        ({"frequency": "weekly", "start": "2024-01-01"}, "no period of this weekly survey"),
    ],
)
def test_a_definition_that_no_longer_fits_is_refused(office, change, said):
    office.redefine(**change)
    for command in (["finalise", JAN], ["status"]):
        run = office.cli(*command)
        assert run.code == 2
        assert said in run.err


@pytest.mark.parametrize(("old", "new"), [("weekly", "daily"), ("daily", "weekly")])
def test_weeks_are_not_taken_for_the_days_of_the_same_names(tmp_path, old, new):
    monday = "2024-01-01"
    office = Office(tmp_path, frequency=old, start=monday)
    office.deliver(monday)
    office.published(monday)
    office.redefine(frequency=new)
    for command in (["finalise", monday], ["run"], ["status"], ["audit"], ["verify"]):
        run = office.cli(*command)
        assert run.code == 2
        assert f"has {old} periods for firms, which is now a {new} survey" in run.err
    office.redefine(frequency=old)
    assert office.states() == {monday: "final"}


def test_another_survey_may_share_the_store_and_the_files(office):
    other = office.path.with_name("other.yaml")
    other.write_text(office.path.read_text().replace("name: firms", "name: others"))
    office.path.rename(office.path.with_name("away.yaml"))
    assert "by the name firms" in cli("run", other).err
    office.path.with_name("away.yaml").rename(office.path)
    assert cli("run", other).code == office.cli("verify").code == 0


def test_looking_writes_nothing(office):
    office.deliver(FEB, U07=1000)
    before = everything(office)
    assert [office.cli(*look).code for look in LOOKS] == [0] * len(LOOKS)
    assert office.states()[FEB] == "in review"
    assert everything(office) == before


def test_looking_makes_no_store(tmp_path):
    office = Office(tmp_path)
    office.deliver(JAN)
    assert office.states() == {JAN: "ready"}
    assert not (tmp_path / ".dq-hb").exists()


def test_a_read_only_store_can_be_looked_at(office):
    office.deliver(FEB, U07=1000)
    office.redefine(database=office.read_only_database())
    assert [office.cli(*look).code for look in LOOKS] == [0] * len(LOOKS)
    assert "read" in office.cli("run").err.lower()
    assert office.cli("run").code == 2


def test_a_sources_password_is_never_stored_or_shown(tmp_path, postgres):
    responses(JAN).assign(period=JAN).to_sql("t", make_engine(postgres), index=False)
    source = {"url": f"{postgres}&password=hunter2", "table": "t", "period": "period"}
    office = Office(tmp_path, source=source, finalise="unattended")
    run = (
        build_definitions(office.path)
        .resolve_job_def("firms_check")
        .execute_in_process(partition_key=JAN)
    )
    shown = [repr(run.all_events), repr(office.survey), json.dumps(office.trail())]
    office.redefine(source=source | {"table": "absent"})
    shown.append(office.cli("run").err)
    assert all("password=***" in text for text in shown)
    stored = [path.read_bytes() for path in (tmp_path / ".dq-hb").rglob("*") if path.is_file()]
    assert not [data for data in [*map(str.encode, shown), *stored] if b"hunter2" in data]


def test_a_password_that_is_on_record_already_is_not_shown(tmp_path):
    office = Office(tmp_path, [HARD])
    row = {"period": JAN, "who": "w", "kind": "responses", "version": "v"}
    with office.archive.record.transaction() as record:
        record.add(TABLES, row | {"origin": "postgresql://u@h/db?password=hunter2, table t"})
    assert office.trail()[0]["note"] == "postgresql://u@h/db?password=***, table t"


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("postgresql://u:p%40ss@h:5432/db", "postgresql://u:***@h:5432/db"),
        ("mssql+pyodbc:///?odbc_connect=UID%3Du%3BPWD%3Dp", "mssql+pyodbc:///?odbc_connect=***"),
        (
            "https://h/a.csv?sig=x&token=y: does not exist",
            "https://h/a.csv?sig=***&token=***: does not exist",
        ),
        (
            "postgresql://h/db?sslmode=require&PASSWORD=p",
            "postgresql://h/db?sslmode=require&PASSWORD=***",
        ),
        ("in/what?a=b.csv", "in/what?a=b.csv"),
    ],
)
def test_secrets_in_urls(text, shown):
    assert without_secrets(text) == shown


def test_a_first_period_stored_by_another_process_is_no_renaming(tmp_path):
    office = Office(tmp_path)
    office.deliver("2024-01")
    opened_before = office.archive
    office.published("2024-01")
    assert not opened_before.holdings.periods("responses")
    require_fit(office.survey, opened_before.store, opened_before.holdings, opened_before.inbox)
    assert office.archive.final("2024-01")
