"""The asset in which `build_checks` can put its flags."""

import datetime

import dagster as dg
import polars as pl

from dq_hb.dagster.baselines import Partitions
from dq_hb.dagster.checked_table import CheckedTable
from dq_hb.report.warehouse import PART, PERIOD, PERIOD_START, with_labels, with_sql_names


def flags_spec(given: dg.AssetSpec, checked: dg.AssetSpec) -> dg.AssetSpec:
    """The asset, partitioned like the checked one, and ready for a database's IO manager."""
    partitions = checked.partitions_def
    metadata = {"dagster/io_manager_key": "io_manager"}
    spec = given.replace_attributes(
        description=given.description or f"The flags of {checked.key.to_user_string()}.",
        deps=[*given.deps, checked.key],
        partitions_def=partitions,
        skippable=True,
        metadata={**metadata, **given.metadata},
    )
    if not partitions:
        return spec
    columns = _partition_columns(partitions)
    return spec.merge_attributes(metadata={"partition_expr": columns.get("") or columns})


def flag_rows(table: CheckedTable) -> pl.DataFrame:
    """A row per flag: the partition, the unit's key, the edit's figures and a sentence."""
    flags = with_sql_names(table.flags.drop("unit"))
    panel = table.panel
    known = [name for name in panel.key if panel.table.has(name)]
    keys = [
        column.gather(flags["row"]).alias(
            f"key_{column.name}" if column.name in flags.columns else column.name
        )
        for column in panel.table.labels(known)
    ]
    return with_labels(pl.DataFrame([*keys, *flags.drop("row")]), _labels(table))


def _dimensions(partitions: Partitions) -> dict[str, Partitions]:
    """A definition's dimensions by name. A plain one's only dimension has no name."""
    if isinstance(partitions, dg.MultiPartitionsDefinition):
        dimensions = partitions.primary_dimension, partitions.secondary_dimension
        return {dimension.name: dimension.partitions_def for dimension in dimensions}
    return {"": partitions}


def _partition_columns(partitions: Partitions) -> dict[str, str]:
    """For each dimension, the column by which its rows are replaced."""
    first, *others = _dimensions(partitions).items()
    is_timed = isinstance(first[1], dg.TimeWindowPartitionsDefinition)
    return {first[0]: PERIOD_START if is_timed else PERIOD} | {name: PART for name, _ in others}


def _labels(table: CheckedTable) -> dict[str, str | datetime.date]:
    if not (table.partitions and table.partition):
        return {}
    keys = {"": table.partition}
    if isinstance(table.partitions, dg.MultiPartitionsDefinition):
        keys = dict(table.partitions.get_partition_key_from_str(table.partition).keys_by_dimension)
    (name, first), *others = _dimensions(table.partitions).items()
    labels: dict[str, str | datetime.date] = {PERIOD: keys[name]}
    if isinstance(first, dg.TimeWindowPartitionsDefinition):
        labels[PERIOD_START] = first.start_time_for_partition_key(keys[name]).replace(tzinfo=None)
    for other, _ in others:
        labels[PART] = keys[other]
    return labels
