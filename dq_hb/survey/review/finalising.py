"""Making a period final, so that later periods can be compared with it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

import numpy as np
import polars as pl

from dq_hb.data import provenance
from dq_hb.errors import DamageError, DataError, DqHbError, ReviewError, listing
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.archive.fates import unsettled
from dq_hb.survey.archive.holdings import IMPUTED_CELLS, Version
from dq_hb.survey.archive.ledger import remedy
from dq_hb.survey.review.review import Review
from dq_hb.survey.store.contents import contents_digest
from dq_hb.survey.store.schema import DECISIONS, TABLES


def is_current(final: Version, inputs: Inputs) -> bool:
    """Whether a final reflects the period's latest responses and decisions.

    A revised baseline or suite may raise new flags, but does not by itself change a final. One
    that was made while a baseline was awaited is current only until that baseline is there.
    """
    if final.is_supplied or not final.basis:
        return True
    if any(inputs.baselines.get(period) for period in _awaited(final)):
        return False
    now = {"responses": inputs.responses, "parts": inputs.parts, "decision": inputs.decision}
    return all(final.basis.get(name, value) == value for name, value in now.items())


def _awaited(final: Version) -> list[str]:
    return list((final.basis or {}).get("awaited", ()))


def damage(archive: Archive, final: Version) -> str | None:
    """What is wrong with a final's files, if anything is. One that is new has none yet."""
    tables = sorted({final.version, final.published}) if final.id else []
    return next(filter(None, map(archive.store.damage, tables)), None)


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
    if not (basis := final.basis):
        return "The supplied table, as it is."
    sources = [f"the supplied final {basis['supplied']}"] if final.is_amended else []
    sources.append(f"the responses {basis['responses']}")
    if numbers := basis.get("decisions"):
        sources.append(f"the decisions {listing(numbers, most=len(numbers))}")
    elif "decisions" not in basis and basis["decision"]:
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
    """Apply decisions and imputation, and store the final. A supplied one only takes corrections.

    `review` gives the period checked, for a caller that may have done so already.
    """
    final = archive.final(period)
    if final and final.is_supplied and not _is_the_delivery(archive, final):
        return _keep_supplied(archive, final)
    return _finalise(review() if review else Review(archive, period), who)


def _is_the_delivery(archive: Archive, final: Version) -> bool:
    """Whether a supplied final is just the period's responses, which a stop still holds back."""
    return archive.supplied is archive.inbox and final.period in archive.periods


def _keep_supplied(archive: Archive, final: Version) -> Version:
    if lapses := archive.fates(final.period).blocking:
        raise ReviewError(f"{final.period} cannot be finalised: {unsettled(lapses)}")
    if damage(archive, final):
        archive.rebuild(final)
    archive.keep()
    if fault := damage(archive, final):
        raise DamageError(f"{fault}. {remedy([final])}")
    return final


def _finalise(review: Review, who: str | None) -> Version:
    while True:
        archive, period = review.archive, review.period
        review.record()
        final = archive.final(period)
        if final and final.is_supplied and not (review.stops and _is_the_delivery(archive, final)):
            return _keep_supplied(archive, final)
        if final := _store(review, who or archive.who):
            return final
        # Someone was quicker, so look again.
        review = Review(Archive(archive.survey, who=archive.who), period)


def _final_table(review: Review) -> pl.DataFrame:
    """The corrected and imputed values with their marks. An absent unit needs a value to be in."""
    imputation, table = review.imputation, review.corrected
    if imputation and imputation.methods:
        table = imputation.marked
    # Replaced values are marked too: an estimate must not become the level that is expected.
    for column, rows in review.open_cells.items():
        if column in review.units.columns:
            rows = rows[review.units[column].gather(rows).is_not_null().to_numpy()]
        if rows.size:
            table = provenance.mark_undecided(table, column, rows)
    if review.units is review.reported:
        return table
    kept = np.arange(len(table)) < len(review.reported)
    kept[[cell.row for cell, entry in review.decisions.items() if entry.new is not None]] = True
    for imputed in imputation.imputed.values() if imputation else ():
        kept |= imputed
    table = table.filter(kept)
    return table if len(table) > len(review.reported) else provenance.without_absent_marks(table)


def _store(review: Review, who: str) -> Version | None:
    """Store the final, or give None if what it rests on changed in the meantime."""
    archive, period, inputs = review.archive, review.period, review.inputs
    if obstacle := review.obstacle():
        # New flags from a revised baseline or suite do not undo a final.
        if not review.blockers and (standing := current_final(archive, period)):
            return standing
        raise ReviewError(f"{period} cannot be finalised: {obstacle}")
    table, cells = _final_table(review), None
    if (imputation := review.imputation) and imputation.methods:
        cells = archive.store.put(pl.from_pandas(imputation.cells))
    basis = asdict(inputs) | {
        "awaited": review.baselines.awaited,
        "decisions": sorted(entry.id for entry in review.decisions.values()),
        "imputed": cells,
    }
    origin = "finalised unattended" if review.undecided else "finalised"
    version, parts = archive.store.put(table), review.responses.surroundings
    new = archive.with_published(Version(period, "final", version, origin, who, basis, parts))
    archive.keep()
    with archive.record.transaction() as record:
        responses = record.rows(TABLES, period=period, kind="responses")[-1]
        decision = max((row.id for row in record.rows(DECISIONS, period=period)), default=0)
        if (responses.version, decision) != (inputs.responses, inputs.decision):
            return None
        finals = [Version.of(row) for row in record.rows(TABLES, period=period, kind="final")]
        if not (finals and is_current(finals[-1], inputs) and _is_same(archive, finals[-1], new)):
            listed = [replace(new, kind=IMPUTED_CELLS, version=cells, parts={})] if cells else []
            record.add(TABLES, *map(archive.holdings.row, [*listed, new]))
    archive.holdings.reload(period, "final")
    return archive.holdings.versions(period, "final")[-1]


def _is_same(archive: Archive, old: Version, new: Version) -> bool:
    if old.parts is not None:
        return old.tables == new.tables
    # The store's first format had other names for tables, and other marks in them.
    if archive.store.damage(old.version):
        return False
    tables = [provenance.without_marks(archive.table(final.version)) for final in (old, new)]
    return contents_digest(tables[0]) == contents_digest(tables[1])


def catch_up(archive: Archive, period: str) -> None:
    """In an unattended survey, finalise the periods that this one rests on, oldest first.

    This is what lets a backfill run in any order. A period that cannot be finalised is left for
    its own run to report.
    """
    if archive.survey.finalise != "unattended":
        return
    unseen, waiting, queue = set(archive.periods), [], [period]
    while queue:
        needed = unseen & archive.baseline_versions(queue.pop()).keys()
        unseen -= needed
        for earlier in needed:
            with suppress(DataError):  # the check that needs it will say so
                if not current_final(archive, earlier):
                    waiting.append(earlier)
                    queue.append(earlier)
    for earlier in sorted(waiting):
        try:
            finalise(archive, earlier)
        except DqHbError as error:
            archive.unreadable[earlier] = str(error).partition(" could not run: ")[0]
