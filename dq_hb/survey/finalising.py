"""Making a period final, so that later periods can be compared with it."""

from contextlib import suppress
from dataclasses import asdict

import numpy as np
import polars as pl

from dq_hb.edits import provenance
from dq_hb.errors import DataError, DqHbError, ReviewError
from dq_hb.survey.archive import IMPUTED_CELLS, Archive, Inputs, Version, whoami
from dq_hb.survey.review import Review
from dq_hb.survey.store import DECISIONS, TABLES


def is_supplied(final: Version) -> bool:
    return final.basis is None


def is_current(final: Version, inputs: Inputs) -> bool:
    """Whether a final reflects the period's latest responses and decisions.

    A revised baseline or suite may raise new flags, but does not by itself change a final. One
    that was made while a baseline was awaited is current only until that baseline is there.
    """
    if is_supplied(final):
        return True
    if any(inputs.baselines.get(period) for period in _awaited(final)):
        return False
    made_from = final.basis["responses"], final.basis["decision"]
    return made_from == (inputs.responses, inputs.decision)


def _awaited(final: Version) -> list[str]:
    return list(final.basis.get("awaited", ()))


def current_final(archive: Archive, period: str) -> Version | None:
    """The period's final, unless it has none or has changed since."""
    final = archive.final(period)
    if not final or is_supplied(final):
        return final
    return final if is_current(final, archive.inputs(period, _awaited(final))) else None


def finalise(archive: Archive, period: str, who: str | None = None) -> Version:
    """Apply decisions and imputation, and store the final. A supplied one stays as it is."""
    final = archive.final(period)
    if final and is_supplied(final) and not _is_the_delivery(archive, final):
        return final
    return finalise_review(Review(archive, period), who)


def _is_the_delivery(archive: Archive, final: Version) -> bool:
    """Whether a supplied final is just the period's responses, which a stop still holds back."""
    return archive.supplied is archive.inbox and final.period in archive.periods


def finalise_review(review: Review, who: str | None = None) -> Version:
    """Finalise a period that has just been checked, without checking it again."""
    while True:
        archive, period = review.archive, review.period
        review.record()
        final = archive.final(period)
        if final and is_supplied(final) and not (review.stops and _is_the_delivery(archive, final)):
            return final
        if final := _store(review, who or whoami()):
            return final
        review = Review(Archive(archive.survey), period)  # someone was quicker, so look again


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
        raise ReviewError(f"{period} cannot be finalised: {obstacle}")
    cells = None
    if (imputation := review.imputation) and imputation.methods:
        cells = archive.store.put(pl.from_pandas(imputation.cells))
    version = archive.store.put(_final_table(review))
    with archive.store.transaction() as records:
        responses = archive.latest(period, "responses", records)
        decision = max((row.id for row in records.rows(DECISIONS, period=period)), default=0)
        if not responses or (responses.version, decision) != (inputs.responses, inputs.decision):
            return None
        final = archive.latest(period, "final", records)
        if not (final and final.version == version and is_current(final, inputs)):
            origin = "finalised unattended" if review.undecided else "finalised"
            row: dict[str, object] = {
                "period": period,
                "kind": "final",
                "version": version,
                "origin": origin,
            }
            row |= {"who": who, "basis": asdict(inputs) | {"awaited": review.baselines.awaited}}
            if cells:
                records.add(TABLES, row | {"kind": IMPUTED_CELLS, "version": cells})
            records.add(TABLES, row)
        return archive.latest(period, "final", records)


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
