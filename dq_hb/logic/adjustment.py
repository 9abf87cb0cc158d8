"""The nearest values of some fields that satisfy the rules."""

from collections.abc import Sequence

import numpy as np

from dq_hb.logic.atoms import (
    Atom,
    Linear,
    Matrix,
    blanked_by,
    field_set,
    holds_for,
    is_blank,
    linear_among,
    members,
)
from dq_hb.logic.cores import FEASIBLE
from dq_hb.logic.products import in_broken_products, mended_values
from dq_hb.logic.rule_set import RuleSet, is_hard, is_late
from dq_hb.logic.solver import moved, solve
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.blocks import in_threads

_RECORDS_PER_PROGRAMME = 500
# Solving for one record is about as much work as array arithmetic on this many rows.
_ROWS_PER_RECORD = 100


def adjust(rules: RuleSet, start: Floats, free: Mask, whole: Mask, deadline: float) -> Floats:
    """Records that satisfy the rules, with the least sum of relative moves. NaN if none is found.

    A solver finds them to its own precision, and exact intervals then settle the last digits. Past
    the deadline, records with many free fields are given up.

    Args:
        start: The records as they stand.
        free: The cells that may move.
        whole: The fields that should keep to whole numbers where they can.
    """
    records = _adjust_solvable(rules.without_products, start, free, whole, deadline)
    if rules.products:
        rows = np.flatnonzero(~rules.satisfied(records))
        records[:, rows] = _meet_products(rules, records[:, rows], free[:, rows], whole)
    return records


def _meet_products(rules: RuleSet, records: Floats, free: Mask, whole: Mask) -> Floats:
    """Move one free field after another, the least move first. NaN if that is not enough."""
    for _ in rules.products:
        movable = free & in_broken_products(rules, records)
        mended = np.full(records.shape, np.nan)
        for field in np.flatnonzero(movable.any(axis=1)).tolist():
            rows = np.flatnonzero(movable[field])
            mended[field, rows] = mended_values(rules, records[:, rows], field, whole=whole[field])
        moves = np.abs(mended - records) / _sizes(records)
        spoils_whole = whole[:, None] & (mended != mended.round())
        best = np.lexsort([moves, spoils_whole, np.isnan(mended)], axis=0)[0]
        rows = np.flatnonzero(~np.isnan(mended).all(axis=0))
        if not rows.size:
            break
        records[best[rows], rows] = mended[best[rows], rows]
    return np.where(rules.satisfied(records), records, np.nan)


def _adjust_solvable(
    rules: RuleSet, start: Floats, free: Mask, whole: Mask, deadline: float
) -> Floats:
    records = start.copy()
    sizes = _sizes(start)
    failing = np.flatnonzero(~rules.satisfied(start))
    for fields, places in rules.by_gaps(free[:, failing]):
        rows = failing[places]
        if is_late(fields, deadline):
            records[:, rows] = np.nan
        else:
            records[:, rows[~rules.repairable(start[:, rows], fields)]] = np.nan
    failing = failing[~np.isnan(records[0, failing])]

    # A single free field needs only its interval.
    with_several_free = failing[free[:, failing].sum(axis=0) > 1]
    _meet_linear_rules(rules.linear, records, np.where(free, sizes, 0), with_several_free)
    for fields, places in rules.by_gaps(free[:, failing]):
        rows = failing[places]
        records[:, rows] = _settle(rules, records[:, rows], fields, whole, deadline)

    for row in failing[~rules.satisfied(records[:, failing])]:
        fields = field_set(np.flatnonzero(free[:, row]))
        records[:, row] = _adjust_one(rules, start[:, row], sizes[:, row], fields, whole, deadline)
    return records


def _sizes(start: Floats) -> Floats:
    """What a move is measured by: the value, or for a zero, a tenth of the record's least other."""
    sizes = np.abs(start)
    least = np.min(sizes, axis=0, where=sizes > 0, initial=np.inf)
    for_zero = np.where(np.isinf(least), 1, least / 10)
    return np.where(sizes > 0, sizes, for_zero)


def _meet_linear_rules(matrix: Matrix, records: Floats, sizes: Floats, rows: Ints) -> None:
    """Move some of the records in place, in batches. A field of no size stays as it is."""
    if not (rows.size and matrix.used):
        return

    def move(batch: Ints) -> None:
        cells = np.ix_(np.array(matrix.used), batch)
        records[cells] = moved(records[cells], _moves(matrix, records[:, batch], sizes[:, batch]))

    batches = np.array_split(rows, rows.size // _RECORDS_PER_PROGRAMME + 1)
    in_threads(move, batches, _ROWS_PER_RECORD * rows.size)


def _moves(matrix: Matrix, records: Floats, sizes: Floats) -> Floats:
    """The least moves of the matrix's fields, or none for a record that the solver fails on."""
    moves = _moves_by_one_programme(matrix, records, sizes)
    if moves is not None:
        return moves
    count = records.shape[1]
    if count <= 1:
        return np.zeros((len(matrix.used), count))
    # One record that is too much for the solver must not cost the others their answers.
    halves = np.array_split(np.arange(count), 2)
    return np.hstack([_moves(matrix, records[:, half], sizes[:, half]) for half in halves])


def _moves_by_one_programme(matrix: Matrix, records: Floats, sizes: Floats) -> Floats | None:
    """One linear programme for many records, in each cell's relative rise and fall."""
    from scipy import sparse
    from scipy.optimize import linprog

    sizes = sizes[matrix.used].T
    record_count, field_count = sizes.shape
    terms = matrix.coefficients * sizes[:, None]  # by record, rule and field
    largest_terms = np.abs(terms).max(axis=2)
    # There is a constraint for each record and rule that has a free field.
    record, rule = np.nonzero(largest_terms)
    scales = largest_terms[record, rule]
    constraint, field = np.nonzero(terms[record, rule])
    entries = terms[record[constraint], rule[constraint], field] / scales[constraint]
    cell = record[constraint] * field_count + field
    of_rises = sparse.csr_array((entries, (constraint, cell)), (record.size, sizes.size))
    left_sides = sparse.hstack([of_rises, -of_rises], format="csr")
    right_sides = -matrix.excess(records)[rule, record] / scales
    equal = matrix.equal[rule, 0]
    solution = linprog(
        np.ones(2 * sizes.size),
        A_ub=left_sides[~equal],
        b_ub=right_sides[~equal],
        A_eq=left_sides[equal],
        b_eq=right_sides[equal],
    )
    if solution.x is None:
        return None
    rises, falls = solution.x.reshape(2, record_count, -1)
    moves: Floats = ((rises - falls) * sizes).T
    return moves


def _adjust_one(
    rules: RuleSet, record: Floats, sizes: Floats, free: int, whole: Mask, deadline: float
) -> Floats:
    """Adjust one record by the solver that also knows conditional rules. NaN if it cannot."""
    given_up = np.full(record.size, np.nan)
    try:
        answer = solve(
            rules.clauses, record, free, deadline if is_hard(free) else np.inf, sizes=sizes
        )
    except TimeoutError:
        return given_up
    if answer.core != FEASIBLE:
        return given_up
    to_keep = _atoms_to_keep(rules, answer.values, answer.chosen)
    return _settle(rules, answer.values[:, None], free, whole, deadline, to_keep)[:, 0]


def _atoms_to_keep(rules: RuleSet, record: Floats, chosen: Sequence[Atom]) -> list[Linear]:
    """A linear atom of each conditional clause that rests on one, so that settling keeps it."""
    atoms = []
    for clause in rules.conditionals:
        true_atoms = [atom for atom in clause if atom in chosen or holds_for((atom,), record)]
        if blanks := [atom for atom in true_atoms if blanked_by([atom])]:
            atoms += linear_among(blanks[:1])
        elif all(isinstance(atom, Linear) for atom in true_atoms):
            atoms += linear_among(true_atoms[:1])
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
    unsettled = free
    for field in members(free):
        if is_late(unsettled, deadline):
            break
        if field not in rules.categories:
            limits = rules.interval(records, field, unsettled, chosen)
            if limits is not None:
                records[field] = _within(records[field], limits, whole=whole[field])
        unsettled &= ~(1 << field)
    return records


def _within(values: Floats, limits: Floats, *, whole: bool) -> Floats:
    """The nearest values between the limits: whole numbers, if those are wanted and one fits."""
    lower, upper = limits
    nearest: Floats = np.clip(values, lower, upper)
    if whole:
        rounded = np.clip(nearest.round(), np.ceil(lower), np.floor(upper))
        nearest = np.where(rounded >= lower, rounded, nearest)
    # A blank that need not move stays one, and no other value becomes one.
    return np.where(is_blank(values) & (nearest == 0), values, nearest + 0)
