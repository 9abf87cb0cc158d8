"""Making a period final, so that later periods can be compared with it."""

from contextlib import suppress
from dataclasses import asdict

import polars as pl

from dq_hb.errors import DataError, DqHbError, ReviewError
from dq_hb.survey.archive import IMPUTED_CELLS, UNDECIDED, Archive, Inputs, Version, whoami
from dq_hb.survey.review import Review
from dq_hb.survey.store import DECISIONS, TABLES


def is_supplied(final: Version) -> bool:
    return final.basis is None


def is_current(final: Version, inputs: Inputs) -> bool:
    """Whether a final reflects the period's latest responses and decisions.

    A revised baseline or suite may raise new flags, but does not by itself change a final.
    """
    if is_supplied(final):
        return True
    made_from = final.basis["responses"], final.basis["decision"]
    return made_from == (inputs.responses, inputs.decision)


def current_final(archive: Archive, period: str) -> Version | None:
    """The period's final, unless it has none or has changed since."""
    final = archive.final(period)
    if final and (is_supplied(final) or is_current(final, archive.inputs(period, earlier=()))):
        return final
    return None


def finalise(archive: Archive, period: str, who: str | None = None) -> Version:
    """Apply decisions and imputation, and store the final. A supplied one stays as it is."""
    while True:
        if (final := archive.final(period)) and is_supplied(final):
            return final
        if final := _store(Review(archive, period), who or whoami()):
            return final
        archive = Archive(archive.survey)  # someone was quicker, so look again


def _store(review: Review, who: str) -> Version | None:
    """Store the final, or give None if what it rests on changed in the meantime."""
    archive, period, inputs = review.archive, review.period, review.inputs
    if obstacle := review.obstacle():
        raise ReviewError(f"{period} cannot be finalised: {obstacle}")
    unmarked = pl.repeat(False, len(review.corrected), eager=True)
    # Replaced ones too: as a baseline, an estimate would have a real change flagged for ever.
    marks = [
        unmarked.clone().scatter(rows, True).alias(column + UNDECIDED)
        for column, rows in review.open_cells.items()
    ]
    table, cells = review.corrected, None
    if (imputation := review.imputation) and imputation.methods:
        table = imputation.marked
        cells = archive.store.put(pl.from_pandas(imputation.cells))
    version = archive.store.put(table.with_columns(marks))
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
            row |= {"who": who, "basis": asdict(inputs)}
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
