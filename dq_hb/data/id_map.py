"""Renumbered and merged units."""

import csv
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from dq_hb.data import provenance
from dq_hb.data.table import Frame, Table, as_text, key_columns, unit_name, unit_names
from dq_hb.errors import DefinitionError


def remap(prior: Frame, id_map: Mapping[Any, Any], *, key: str | Sequence[str]) -> pl.DataFrame:
    """An earlier period under today's ids, to be given as `prior`.

    Units that come to share an id are added up, and a sum with a missing part is missing.
    A sum with an imputed or undecided part is marked as such.

    Args:
        prior: The earlier period.
        id_map: The new id for each old one. A composite id is a tuple, or is spelt 14328/CA.
        key: The columns that identify a unit.

    Examples:
        >>> import pandas as pd
        >>> prior = pd.DataFrame({"id": ["a", "b", "c"], "sales": [5, 7, 9]})
        >>> remap(prior, {"b": "a"}, key="id").sort("id").rows()
        [('a', 12.0), ('c', 9.0)]
    """
    key = key_columns(key)
    table = Table(provenance.respondents(prior), "the prior table")
    marks = provenance.merged_marks(table)
    names = [name for name in table.columns if name not in (*key, *marks)]
    amounts = [name for name in names if table.is_numeric(name)]
    keys = pl.DataFrame([as_text(column) for column in table.labels(key)])
    labels = table.labels([name for name in names if name not in amounts])
    values = [pl.Series(name, table.numbers(name), nan_to_null=True) for name in amounts]
    frame = keys.hstack([*labels, *values, *(column for column, _ in marks.values())])

    units = unit_names(keys)
    moved, targets = _moves(units, id_map, key)
    receiving = ~moved & units.is_in(unit_names(targets).implode())

    # A receiving unit comes first, so that the merged one keeps its labels.
    parts = pl.concat([frame.filter(receiving), frame.filter(moved).with_columns(targets)])
    sums = [pl.when(~pl.col(name).has_nulls()).then(pl.col(name).sum()) for name in amounts]
    merged = parts.group_by(key, maintain_order=True).agg(
        pl.col(labels.columns).first(), *sums, *(merge for _, merge in marks.values())
    )
    return pl.concat([frame.filter(~moved & ~receiving), merged])


def with_new_ids(keys: pl.DataFrame, id_map: Mapping[Any, Any]) -> pl.DataFrame:
    """Keys as text, row for row, under today's ids. Merged units then share a key."""
    keys = pl.DataFrame([as_text(column) for column in keys])
    moved, targets = _moves(unit_names(keys), id_map, keys.columns)
    rows = moved.arg_true()
    return pl.DataFrame([column.clone().scatter(rows, targets[column.name]) for column in keys])


def _moves(
    units: pl.Series, id_map: Mapping[Any, Any], key: Sequence[str]
) -> tuple[pl.Series, pl.DataFrame]:
    """Which of some named units the map moves, and the new keys of those."""
    new_keys = {unit_name(_parts(old, key)): _parts(new, key) for old, new in id_map.items()}
    moved = units.is_in(list(new_keys))
    targets = [new_keys[old] for old in units.filter(moved)]
    return moved, pl.DataFrame(targets, dict.fromkeys(key, pl.String), orient="row")


def _parts(unit: Any, key: Sequence[str]) -> list[str | None]:
    if isinstance(unit, tuple):
        parts = ["" if part is None else str(part) for part in unit]
    elif len(key) > 1 and '"' in str(unit):
        parts = next(csv.reader([unit], delimiter="/"))
    else:
        parts = str(unit).rsplit("/", len(key) - 1)
    if len(parts) != len(key):
        raise DefinitionError(f"the id map's {unit!r} should be spelt like {'/'.join(key)}")
    return [part or None for part in parts]
