"""The IO manager with which downstream assets load a survey's tables from its store."""

from collections.abc import Callable, Sequence
from typing import Any

import dagster as dg
import polars as pl

from dq_hb.dagster.keys import Stage
from dq_hb.dagster.partitions import SurveyPartitions
from dq_hb.errors import ReviewError
from dq_hb.report import stored
from dq_hb.survey.archive.archive import Archive

_LOADERS: dict[str, Callable[[Archive, str], pl.DataFrame | None]] = {
    Stage.RESPONSES: stored.responses,
    Stage.FLAGS: stored.flags,
    Stage.IMPUTED: stored.imputed,
    Stage.FINAL: stored.final,
}


class StoreIOManager(dg.IOManager):
    """Gives a pandas table, or a Polars one if the input is annotated so."""

    def __init__(self, partitions: SurveyPartitions) -> None:
        self._partitions = partitions

    def handle_output(self, context: dg.OutputContext, obj: Any) -> None:
        """There is nothing to write, as the survey's steps have put the tables in the store."""

    def load_input(self, context: dg.InputContext) -> Any:
        if context.has_asset_partitions:
            keys = context.asset_partition_keys
        else:
            keys = self._partitions.definition.get_partition_keys()
        # An asset with no partitions of its own asks for all that there could be, up to today.
        table = self._load(context.asset_key, keys, every=_is_for_a_partition(context))
        wanted = context.dagster_type.typing_type
        if wanted is pl.LazyFrame:
            return table.lazy()
        return table if wanted is pl.DataFrame else table.to_pandas()

    def _load(self, asset: dg.AssetKey, keys: Sequence[str], *, every: bool) -> pl.DataFrame:
        """With `every`, a period that the survey expects and does not have is an error."""
        stage = asset.path[-1]
        archives: dict[str, Archive] = {}
        tables = []
        for survey, period in map(self._partitions.period_of, keys):
            if survey.name not in archives:
                archives[survey.name] = Archive(survey)
            table = _LOADERS[stage](archives[survey.name], period)
            is_alone = every and len(keys) == 1
            if table is not None:
                tables.append(table if is_alone else stored.labelled(table, survey, period))
            elif is_alone or (every and survey.expects(period)):
                raise ReviewError(f"{survey.name} has no {stage} for {period} yet")
        return pl.concat(tables, how="diagonal_relaxed") if tables else pl.DataFrame()


def _is_for_a_partition(context: dg.InputContext) -> bool:
    if not context.has_input_name:  # it is for `load_asset_value`
        return context.has_partition_key
    # The run may have a partition, although the asset that asks has none.
    step = context.step_context
    asking = step.job_def.asset_layer.get_assets_def_for_node(step.node_handle)
    return (
        any(spec.partitions_def for spec in asking.specs) if asking else context.has_partition_key
    )
