"""Making a period final, so that later periods can be compared with it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.errors import DamageError, DataError, DqHbError, ReviewError, listing
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.archive.fates import describe_blocking
from dq_hb.survey.archive.holdings import IMPUTED_CELLS, Version
from dq_hb.survey.archive.stored_tables import rebuild, remedy, with_published
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.contents import contents_digest
from dq_hb.survey.store.schema import TABLES


class NotReadyError(ReviewError):
    """A period's review does not allow a final.

    Attributes:
        brief: The message without any edit's error. Later periods quote this, as the errors would
            otherwise quote each other and grow with every period.
    """

    def __init__(self, message: str, brief: str = "") -> None:
        super().__init__(message)
        self.brief = brief


def is_current(final: Version, inputs: Inputs) -> bool:
    """Whether a final reflects the period's latest responses and decisions.

    A revised baseline or suite may raise new flags, but does not by itself change a final. One
    that was made while a baseline was awaited is current only until that baseline is there.
    """
    if final.is_supplied or not final.basis:
        return True
    if any(inputs.baselines.get(period) for period in _awaited(final)):
        return False
    latest = {"responses": inputs.responses, "parts": inputs.parts, "decision": inputs.decision}
    # The store's first format did not record the parts.
    return all(final.basis[name] == latest[name] for name in latest if name in final.basis)


def _awaited(final: Version) -> list[str]:
    """The baselines that were not final yet when a final was made."""
    return list(final.basis.get("awaited", ())) if final.basis else []


def damage(archive: Archive, final: Version) -> str | None:
    """What is wrong with a final's files, if anything is."""
    if not final.id:  # it is new, and has no files yet
        return None
    for table in sorted({final.version, final.published}):
        if fault := archive.store.damage(table):
            return fault
    return None


def current_final(archive: Archive, period: str) -> Version | None:
    """The period's final, unless it has none, has changed since or is damaged."""
    final = archive.final(period)
    if not final or damage(archive, final):
        return None
    if final.is_supplied or is_current(final, archive.inputs(period, _awaited(final))):
        return final
    return None


def lineage(final: Version) -> str:
    """A sentence on what a final was made from."""
    basis = final.basis
    if not basis:
        return "The supplied table, as it is."
    sources = []
    if final.is_amended:
        sources.append(f"the supplied final {basis['supplied']}")
    sources.append(f"the responses {basis['responses']}")
    if numbers := basis.get("decisions"):
        sources.append(f"the decisions {listing(numbers, most=len(numbers))}")
    elif "decisions" not in basis and basis["decision"]:  # the first format had only the latest
        sources.append(f"the decisions up to {basis['decision']}")
    if imputed := basis.get("imputed"):
        sources.append(f"the imputed values {imputed}")
    return f"Made from {'; '.join(sources)}."


def finalise(
    archive: Archive,
    period: str,
    who: str | None = None,
    *,
    review: Callable[[], Review] | None = None,
) -> Version:
    """Apply a period's decisions and imputation, and store the result as its final.

    A final that the agency supplies only takes corrections. If nothing has changed since the last
    final, that one is returned. If a delivery or a decision is recorded while this works, it starts
    again, so that the final reflects it.

    Args:
        archive: The survey's periods.
        period: The period, as the survey's calendar names it, such as "2024-02".
        who: In whose name the final is recorded. The default is the archive's `who`.
        review: Gives the period checked, for a caller that may have checked it already.

    Returns:
        The final. Its file is at `archive.store.path(final.published)`.

    Raises:
        ReviewError: The delivery is stopped, an edit blocks, or flags await a decision.
    """
    final = archive.final(period)
    if final and final.is_supplied and not _is_the_delivery(archive, final):
        return _keep_supplied(archive, final)
    checked = review() if review else Review(archive, period)
    while True:
        if final := _try_to_finalise(checked, who):
            return final
        # Someone was quicker, so look again.
        checked = Review(Archive(checked.survey, who=checked.archive.who), period)


def _is_the_delivery(archive: Archive, final: Version) -> bool:
    """Whether a supplied final is just the period's responses, which a stop still holds back."""
    return archive.final_inbox is archive.inbox and final.period in archive.periods


def _keep_supplied(archive: Archive, final: Version) -> Version:
    if lapses := archive.fates(final.period).blocking:
        raise ReviewError(f"{final.period} cannot be finalised: {describe_blocking(lapses)}")
    if damage(archive, final):
        rebuild(archive, final)
    archive.keep()
    if fault := damage(archive, final):
        raise DamageError(f"{fault}. {remedy([final])}")
    return final


def _try_to_finalise(review: Review, who: str | None) -> Version | None:
    """The period's final, or None if its responses or decisions have changed since the review."""
    archive = review.archive
    period = review.period
    review.record()
    final = archive.final(period)
    if final and final.is_supplied:
        is_stopped = bool(review.stops) and _is_the_delivery(archive, final)
        if not is_stopped:
            return _keep_supplied(archive, final)
    if obstacle := review.obstacle():
        # New flags from a revised baseline or suite do not undo a final.
        if not review.blockers and (standing := current_final(archive, period)):
            return standing
        refusal = f"{period} cannot be finalised"
        raise NotReadyError(f"{refusal}: {obstacle}", f"{refusal}: {review.obstacle(brief=True)}")
    return _commit(review, _new_final(review, who or archive.who))


def _new_final(review: Review, who: str) -> Version:
    """Put the final's tables in the store, and describe it. Nothing is written yet."""
    archive = review.archive
    imputation = review.imputation
    imputed_cells = None
    if imputation and imputation.methods:
        imputed_cells = archive.store.put(pl.from_pandas(imputation.cells))
    basis = asdict(review.inputs) | {
        "awaited": review.baselines.awaited,
        "decisions": review.decisions.entries.numbers.tolist(),
        "imputed": imputed_cells,
    }
    final = Version(
        period=review.period,
        kind="final",
        version=archive.store.put(_final_table(review)),
        origin=_origin(review),
        who=who,
        basis=basis,
        parts=review.responses.source_parts,
    )
    return with_published(archive, final)


def _origin(review: Review) -> str:
    if review.undecided:
        return "finalised unattended"
    return "finalised with a cut-off" if review.below_cut_off else "finalised"


def _final_table(review: Review) -> pl.DataFrame:
    """The corrected and imputed values, with their marks."""
    imputation = review.imputation
    table = imputation.marked if imputation and imputation.methods else review.corrected
    names = set(review.units.columns)
    marks = []
    for column, rows in review.unreviewed_cells.items():
        if column in names and (values := review.units[column].gather(rows)).has_nulls():
            rows = rows[values.is_not_null().to_numpy()]
        if rows.size:
            marks.append(provenance.undecided_marks(column, rows, len(table)))
    # Replaced values are marked too: an estimate must not become the level that is expected.
    table = table.with_columns(marks) if marks else table
    has_absent_units = review.units is not review.reported
    return _without_empty_absent_units(table, review) if has_absent_units else table


def _without_empty_absent_units(table: pl.DataFrame, review: Review) -> pl.DataFrame:
    """An absent unit is in the final only if a reviewer or imputation gave it a value."""
    respondents = len(review.reported)
    is_kept = np.arange(len(table)) < respondents
    decisions = review.decisions
    is_kept[decisions.rows[decisions.entries.table["new"].is_not_null().to_numpy()]] = True
    if review.imputation:
        for is_imputed in review.imputation.imputed.values():
            is_kept |= is_imputed
    table = table.filter(is_kept)
    return table if len(table) > respondents else provenance.without_absent_marks(table)


def _commit(review: Review, final: Version) -> Version | None:
    """Record a final, or give None if the review's responses or decisions are not the latest."""
    archive = review.archive
    period = review.period
    inputs = review.inputs
    archive.keep()
    with archive.record.transaction() as record:
        responses = record.rows(TABLES, period=period, kind="responses")[-1]
        decision = record.decisions(period, since=inputs.decision).last_number
        if responses.version != inputs.responses or decision != inputs.decision:
            return None
        finals = record.rows(TABLES, period=period, kind="final")
        latest = Version.of(finals[-1]) if finals else None
        is_on_record = latest and is_current(latest, inputs) and _is_same(archive, latest, final)
        if not is_on_record:
            record.add(TABLES, *map(archive.holdings.row, _versions_to_record(final)))
    archive.holdings.reload(period, "final")
    return archive.holdings.versions(period, "final")[-1]


def _versions_to_record(final: Version) -> list[Version]:
    """A final, preceded by the list of its imputed cells if it has any."""
    if final.basis and final.basis["imputed"]:
        return [replace(final, kind=IMPUTED_CELLS, version=final.basis["imputed"], parts={}), final]
    return [final]


def _is_same(archive: Archive, old: Version, new: Version) -> bool:
    if old.parts is not None:
        return old.tables == new.tables
    # The store's first format had other names for tables, and other marks in them.
    if archive.store.damage(old.version):
        return False
    old_values = provenance.without_marks(archive.table(old.version))
    new_values = provenance.without_marks(archive.table(new.version))
    return contents_digest(old_values) == contents_digest(new_values)


def catch_up(archive: Archive, period: str) -> None:
    """In an unattended survey, finalise the periods that this one rests on, oldest first.

    This is what lets a backfill run in any order. A period that cannot be finalised is left for
    its own run to report.
    """
    if archive.survey.finalise != "unattended":
        return
    for earlier in _baselines_without_a_final(archive, period):
        try:
            finalise(archive, earlier)
        except NotReadyError as error:
            archive.unreadable[earlier] = error.brief
        except DqHbError as error:
            archive.unreadable[earlier] = str(error)


def _baselines_without_a_final(archive: Archive, period: str) -> list[str]:
    """A period's baselines that have no current final, and theirs in turn, oldest first."""
    unseen = set(archive.periods)
    not_final = []
    to_follow = [period]
    while to_follow:
        baselines = unseen & archive.baseline_versions(to_follow.pop()).keys()
        unseen -= baselines
        for earlier in baselines:
            with suppress(DataError):  # the check that needs it will say so
                if not current_final(archive, earlier):
                    not_final.append(earlier)
                    to_follow.append(earlier)
    return sorted(not_final)
