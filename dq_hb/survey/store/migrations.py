"""The steps from an empty database to the present format. A released step never changes."""

from typing import Any

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from dq_hb.survey.store.schema import FORMAT, FORMAT_VERSION


def migrate(connection: sa.Connection, stored_format: int) -> None:
    """Take the steps that follow the stored format, within the caller's transaction."""
    operations = Operations(MigrationContext.configure(connection))
    for step in (_to_format_1, _to_format_2, _to_format_3)[stored_format:]:
        step(operations)
    connection.execute(FORMAT.update().values(version=FORMAT_VERSION))


def _to_format_1(operations: Operations) -> None:
    version = sa.Column("version", sa.Integer, nullable=False)
    operations.bulk_insert(operations.create_table("dq_hb_format", version), [{"version": 1}])
    logs = {
        "dq_hb_tables": _texts("kind", "version", "origin") + _documents("basis"),
        "dq_hb_checks": _documents("inputs", "edits"),
        "dq_hb_decisions": _texts("column", "action", "old", "new", "note", "route")
        + _documents("unit", "edits"),
    }
    for name, columns in logs.items():
        common = _texts("survey", "period", "at", "who", nullable=False)
        number = sa.Column("id", sa.Integer, primary_key=True)
        operations.create_table(name, number, *common, *columns)
        operations.create_index(f"{name}_by_period", name, ["survey", "period"])
        _make_append_only(operations, name)


def _to_format_2(operations: Operations) -> None:
    for column in _texts("definition") + _documents("parts"):
        operations.add_column("dq_hb_tables", column)
    for column in _documents("basis", "replaces"):
        operations.add_column("dq_hb_decisions", column)


def _to_format_3(operations: Operations) -> None:
    operations.add_column("dq_hb_tables", *_texts("frequency"))


def _texts(*names: str, nullable: bool = True) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text, nullable=nullable) for name in names]


def _documents(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.JSON) for name in names]


def _make_append_only(operations: Operations, log: str) -> None:
    refusal = "'the record is append-only'"
    if operations.get_bind().engine.name == "sqlite":
        events = ["UPDATE", "DELETE"]
        action = f"BEGIN SELECT RAISE(ABORT, {refusal}); END"
    else:
        events = ["UPDATE", "DELETE", "TRUNCATE"]
        action = "EXECUTE FUNCTION dq_hb_refuse()"
        operations.execute(
            "CREATE OR REPLACE FUNCTION dq_hb_refuse() RETURNS trigger LANGUAGE plpgsql "
            f"AS $$ BEGIN RAISE EXCEPTION {refusal}; END $$"
        )
    for event in events:
        operations.execute(f"CREATE TRIGGER {log}_no_{event} BEFORE {event} ON {log} {action}")
