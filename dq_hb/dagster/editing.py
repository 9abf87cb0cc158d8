"""The step that checks, imputes and finalises a period, and writes it to the warehouse."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import dagster as dg
import polars as pl

from dq_hb.dagster import materialisations
from dq_hb.dagster.frames import for_database
from dq_hb.dagster.keys import Stage, asset_key, warehouse_key
from dq_hb.dagster.partitions import SurveyPartitions, SurveyPeriod
from dq_hb.dagster.receiving import Events
from dq_hb.dagster.runs import FINALISING, is_automatic, lasting_failure, launcher
from dq_hb.engine.suite import Suite
from dq_hb.errors import DqHbError, OutageError, ReviewError, StoreError
from dq_hb.report import warehouse
from dq_hb.report.period import Report
from dq_hb.report.state import restate
from dq_hb.report.warehouse import WarehouseTable
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.review.finalising import current_final, finalise
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.running import check_period


@dataclass(frozen=True)
class EditingStep:
    """One run's work on whichever of the step's assets it has selected.

    Attributes:
        suite: The checks as they were when the code location was loaded.
    """

    context: dg.AssetExecutionContext
    partitions: SurveyPartitions
    suite: Suite

    def events(self) -> Events:
        survey, period = self._partition
        if not survey.expects(period):
            self.context.log.info(f"{period} is before the start or a gap, and is not edited.")
            return
        try:
            yield from self._check()
            if self._wants(self._key(Stage.IMPUTED)):
                self._require_unblocked()
                yield materialisations.imputed(self._key(Stage.IMPUTED), self._report)
            yield from self._finalise()
        except (OutageError, StoreError):
            raise
        except DqHbError as error:
            raise lasting_failure(self.context, f"{period}: {error}") from None

    @cached_property
    def _partition(self) -> SurveyPeriod:
        return self.partitions.period_of(self.context.partition_key)

    @cached_property
    def _archive(self) -> Archive:
        return Archive(self._partition.survey, who=launcher(self.context.run))

    @cached_property
    def _review(self) -> Review:
        return check_period(self._archive, self._partition.period)

    @cached_property
    def _report(self) -> Report:
        return Report(self._review)

    def _key(self, stage: Stage) -> dg.AssetKey:
        return asset_key(self.partitions.survey, stage)

    def _wants(self, key: dg.AssetKey) -> bool:
        return key in self.context.selected_asset_keys

    def _check(self) -> Events:
        flags = self._key(Stage.FLAGS)
        selected_checks = self.context.selected_asset_check_keys
        is_checking = self._wants(flags) or bool(selected_checks)
        if is_checking:
            if self._archive.checks.groups.keys() != self.suite.groups.keys():
                raise ReviewError("the suite has gained or lost checks: reload the code location.")
            result = materialisations.flags(flags, self._report, selected_checks)
            yield from [result] if self._wants(flags) else result.check_results
        yield from self._publish(WarehouseTable.FLAGS, lambda: warehouse.flag_rows(self._report))
        yield from self._publish(WarehouseTable.CHECKS, lambda: warehouse.check_rows(self._review))
        if is_checking and (self._review.result.blocked or self._review.fates.blocking):
            self._require_unblocked()

    def _require_unblocked(self) -> None:
        if blockers := self._review.blockers:
            cause = "; ".join(blockers)
            self._note_not_final(cause)
            raise ReviewError(cause)

    def _finalise(self) -> Events:
        key = self._key(Stage.FINAL)
        period = self._partition.period
        final = None
        if self._wants(key):
            final = self._final_unless_waiting()
            if not final:
                return
            restate(self._archive, period)
            yield materialisations.final(key, self._archive, final)
        elif self._wants(warehouse_key(self.partitions.survey, WarehouseTable.FINAL)):
            final = self._archive.final(period)
        if final:
            yield from self._publish(
                WarehouseTable.FINAL, lambda: warehouse.final_rows(self._archive, final)
            )

    def _final_unless_waiting(self) -> Version | None:
        run = self.context.run
        try:
            return self._final()
        except ReviewError as error:
            only_final = run.asset_selection == {self._key(Stage.FINAL)} and not is_automatic(run)
            if only_final or FINALISING in run.tags:
                self._note_not_final(str(error))
                raise lasting_failure(self.context, str(error)) from None
            # Open flags are no failure of a run that has only just found them.
            self.context.log.warning(str(error))
            self._note_not_final(str(error))
            self._forget_earlier_failures()
            return None

    def _final(self) -> Version:
        survey, period = self._partition
        archive = self._archive
        final = current_final(archive, period)
        if final and not final.is_supplied:
            return final
        latest = archive.final(period)
        needs_a_person = survey.finalise == "reviewed" and not (latest and latest.is_supplied)
        if needs_a_person and is_automatic(self.context.run):
            obstacle = self._review.obstacle()
            first = f" Before that: {obstacle}." if obstacle else ""
            raise ReviewError(f"{period} waits for a person to finalise it.{first}")
        return finalise(archive, period, review=lambda: self._review)

    def _note_not_final(self, why: str) -> None:
        observation = dg.AssetObservation(
            self._key(Stage.FINAL),
            partition=self.context.partition_key,
            metadata={"not final": why},
        )
        self.context.log_event(observation)

    def _forget_earlier_failures(self) -> None:
        """Dagster caches a partition as failed until it is materialised, which may be days away.

        Without that cache it goes by the latest run, which is this one.
        """
        keys = [self._key(Stage.FINAL), warehouse_key(self.partitions.survey, WarehouseTable.FINAL)]
        self.context.instance.wipe_asset_cached_status([key for key in keys if self._wants(key)])

    def _publish(self, table: WarehouseTable, make_rows: Callable[[], pl.DataFrame]) -> Events:
        survey, period = self._partition
        key = warehouse_key(self.partitions.survey, table)
        if not (survey.warehouse and self._wants(key)):
            return
        rows = make_rows()
        result: dict[str, Any] = {"asset_key": key, "metadata": {"rows": len(rows)}}
        if survey.warehouse.io_manager:
            result["value"] = rows if survey.warehouse.frames == "polars" else for_database(rows)
        else:
            warehouse.write(survey, table, period, rows)
        yield dg.MaterializeResult(**result)
