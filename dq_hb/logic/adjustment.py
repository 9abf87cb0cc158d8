"""The nearest values of some fields that satisfy the rules."""

import time
from collections.abc import Sequence

import numpy as np

from dq_hb.logic.atoms import Atom, Linear, Matrix, holds, members
from dq_hb.logic.cores import FEASIBLE, is_linear
from dq_hb.logic.rule_set import RuleSet, is_hard
from dq_hb.logic.solver import solve
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import in_threads

_RECORDS_PER_PROGRAMME = 500


def adjust(rules: RuleSet, start: Floats, free: Mask, whole: Mask, deadline: float) -> Floats:
    """Records that satisfy the rules, with the least sum of relative moves. NaN if none is found.

    A solver finds them to its own precision, and exact intervals then settle the last digits. Past
    the deadline, records with many free fields are given up.
    """
    records, sizes = start.copy(), _sizes(start)
    failing = np.flatnonzero(~rules.satisfied(start))
    for fields, own in rules.by_gaps(free[:, failing]):
        is_late = is_hard(fields) and time.monotonic() > deadline
        lost = own if is_late else own[~rules.repairable(start[:, failing[own]], fields)]
        records[:, failing[lost]] = np.nan
    failing = failing[~np.isnan(records[0, failing])]
    # A single free field needs only its interval.
    several = failing[free[:, failing].sum(axis=0) > 1]
    matrix, parts = (
        Matrix(rules.projections.atoms),
        np.array_split(several, several.size // _RECORDS_PER_PROGRAMME + 1),
    )

    def move(rows: Ints) -> None:
        records[np.c_[matrix.used], rows] += _moves(matrix, start[:, rows], (sizes * free)[:, rows])

    in_threads(move, parts if several.size and matrix.used else [], 100 * several.size)
    for fields, own in rules.by_gaps(free[:, failing]):
        records[:, failing[own]] = _settle(rules, records[:, failing[own]], fields, whole, deadline)
    for row in failing[~rules.satisfied(records[:, failing])]:
        fields = sum(1 << int(field) for field in np.flatnonzero(free[:, row]))
        try:
            limit = deadline if is_hard(fields) else np.inf
            answer = solve(rules.clauses, start[:, row], fields, limit, sizes=sizes[:, row])
        except TimeoutError:
            records[:, row] = np.nan
            continue
        chosen = _met(rules, answer.values, answer.chosen)
        settled = _settle(rules, answer.values[:, None], fields, whole, deadline, chosen)
        records[:, row] = settled[:, 0] if answer.core == FEASIBLE else np.nan
    return records


def _sizes(start: Floats) -> Floats:
    """What a move is measured by: the value, or for a zero, a tenth of the record's least other."""
    sizes = np.abs(start)
    least = np.min(sizes, axis=0, where=sizes > 0, initial=np.inf)
    return np.where(sizes > 0, sizes, np.where(np.isinf(least), 1, least / 10))


def _moves(matrix: Matrix, records: Floats, sizes: Floats) -> Floats:
    """One linear programme for many records, which share nothing. A fixed field has no size."""
    from scipy import sparse
    from scipy.optimize import linprog

    sizes, count = sizes[matrix.used].T, records.shape[1]
    terms = matrix.coefficients * sizes[:, None]  # by record, rule and field
    scales = np.abs(terms).max(axis=2)
    record, rule = np.nonzero(scales)
    rows, fields = np.nonzero(terms[record, rule])
    entries = terms[record[rows], rule[rows], fields] / scales[record, rule][rows]
    rises = sparse.csr_array(
        (entries, (rows, record[rows] * sizes.shape[1] + fields)), (record.size, sizes.size)
    )
    both = sparse.hstack([rises, -rises], format="csr")
    limits, equal = (
        -matrix.excess(records)[rule, record] / scales[record, rule],
        matrix.equal[rule, 0],
    )
    found = linprog(
        np.ones(2 * sizes.size), both[~equal], limits[~equal], both[equal], limits[equal]
    )
    if found.x is not None:
        moves: Floats = (np.subtract(*found.x.reshape(2, count, -1)) * sizes).T
        return moves
    # One record that is too much for the solver must not cost the others their answers.
    halves = np.array_split(np.arange(count), 2) if count > 1 else []
    full = np.zeros(records.shape)
    full[matrix.used] = sizes.T
    return np.hstack(
        [_moves(matrix, records[:, own], full[:, own]) for own in halves] or [0 * sizes.T]
    )


def _met(rules: RuleSet, record: Floats, chosen: Sequence[Atom]) -> list[Linear]:
    """A linear atom of each conditional clause that rests on one, so that settling keeps it."""
    atoms = []
    for clause in (own for own in rules.clauses if not is_linear(own)):
        true = [atom for atom in clause if atom in chosen or holds((atom,), record[:, None])[0]]
        if all(isinstance(atom, Linear) for atom in true):
            atoms += [atom for atom in true[:1] if isinstance(atom, Linear)]
    return atoms


def _settle(
    rules: RuleSet,
    records: Floats,
    free: int,
    whole: Mask,
    deadline: float,
    chosen: Sequence[Linear] = (),
) -> Floats:
    """Put each free field in turn inside the interval that keeps the rest possible."""
    records = records.copy()
    for field in members(free):
        if is_hard(free) and time.monotonic() > deadline:
            break
        if (
            field not in rules.categories
            and (limits := rules.interval(records, field, free, chosen)) is not None
        ):
            value = np.clip(records[field], *limits)
            rounded = np.clip(value.round(), np.ceil(limits[0]), np.floor(limits[1]))
            records[field] = np.where(whole[field] & (rounded >= limits[0]), rounded, value)
        free &= ~(1 << field)
    return records
