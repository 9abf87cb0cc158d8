"""One record at a time, by HiGHS. There is no big M, so no value is too large for it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from dq_hb.logic.atoms import Atom, Clause, Linear, Matrix, category, fields_of, holds, members
from dq_hb.logic.cores import FEASIBLE, Examiner, is_linear
from dq_hb.logic.elimination import TooHardError
from dq_hb.stats import Floats

_NOTHING, _MOST_TO_ELIMINATE = 1e-9, 16
# Past so many conditional clauses, the first way to satisfy the next will do.
_MOST_COMPARED = 6


class Answer(NamedTuple):
    """A core, or FEASIBLE and values that satisfy the rules to the solver's precision.

    `chosen` are the atoms of conditional clauses that those were made to satisfy.
    """

    core: int
    values: Floats
    chosen: tuple[Atom, ...] = ()


def solve(
    clauses: Sequence[Clause],
    record: Floats,
    free: int,
    deadline: float = np.inf,
    chosen: tuple[Atom, ...] = (),
    sizes: Floats | None = None,
) -> Answer:
    """Meet the linear rules, and branch on the first other clause that is then broken.

    With `sizes`, the record is taken to be repairable, and its moves, as shares of them, are least.
    """
    if time.monotonic() > deadline:
        raise TimeoutError
    if not chosen:
        for clause in clauses:
            if not (fields_of(clause) & free or holds(clause, record[:, None])[0]):
                return Answer(fields_of(clause), record)
    atoms = [*(own[0] for own in clauses if is_linear(own) and own[0].fields & free), *chosen]
    core, values, _ = _linear(
        [atom for atom in atoms if isinstance(atom, Linear)], record, free, sizes
    )
    for field in members(fields_of(atom for atom in chosen if not isinstance(atom, Linear))):
        if (allowed := category(chosen, field)) is None:
            return Answer(0, record)
        values[field] = allowed
    if core != FEASIBLE:
        return Answer(core, record)
    for clause in clauses:
        if (
            is_linear(clause)
            or not set(clause).isdisjoint(chosen)
            or holds(clause, values[:, None])[0]
        ):
            continue
        core = fields_of(atom for atom in clause if not atom.fields & free)
        found = []
        for atom in (own for own in clause if own.fields & free):
            answer = solve(clauses, record, free, deadline, (*chosen, atom), sizes)
            core |= answer.core
            if answer.core == FEASIBLE:
                if sizes is None or len(chosen) >= _MOST_COMPARED:
                    return answer
                found.append((np.sum(np.abs(answer.values - record) / sizes), answer))
        return min(found, key=itemgetter(0))[1] if found else Answer(core, record)
    return Answer(FEASIBLE, values, chosen)


def _linear(atoms: Sequence[Linear], record: Floats, free: int, sizes: Floats | None) -> Answer:
    """Move the fixed fields as little as possible. If they must move, the duals say which."""
    from scipy.optimize import linprog

    matrix, values = Matrix(atoms), record.copy()
    if not matrix.broken(record[:, None]).any():
        return Answer(FEASIBLE, values)
    coefficients, by_row, by_column = _balanced(matrix.coefficients)
    with np.errstate(over="ignore"):
        excess, equal = matrix.excess(record[:, None])[:, 0] * by_row, matrix.equal[:, 0]
    if not np.isfinite(excess).all():  # beyond the solver, so the record is left unsolved
        return Answer(0, values)
    fixed = np.array([not free >> field & 1 for field in matrix.used], float)
    scale = np.abs(excess[(excess > 0) | equal]).max(initial=0) / 1e3 if fixed.any() else 1
    # The unknowns are each field's rise and fall, and the room that strict inequalities have.
    rows, limits = np.c_[coefficients, -coefficients, matrix.strict], -excess / (scale or 1)
    costs, bounds = fixed, list[tuple[float, float | None]]([(0, None)] * (2 * fixed.size))
    if sizes is not None:
        costs = by_column / sizes[matrix.used]
        costs, bounds = costs / costs.max(), [(0, 0 if own else None) for own in np.tile(fixed, 2)]
    found = linprog(
        np.r_[costs, costs, -1e-3 if sizes is None else -1e3],
        *(rows[~equal], limits[~equal], rows[equal], limits[equal]),
        bounds=[*bounds, (0, 1 if sizes is None else 1e-4)],
    )
    if found.x is None:
        return Answer(0, values)
    rise, fall = found.x[:-1].reshape(2, -1)
    if fixed @ (rise + fall) < _NOTHING < (found.x[-1] if matrix.strict.any() else 1):
        values[matrix.used] += (rise - fall) * (1 - fixed) * by_column * (scale or 1)
        return Answer(FEASIBLE, values)
    pull = (
        found.ineqlin.marginals @ coefficients[~equal] + found.eqlin.marginals @ coefficients[equal]
    )
    return Answer(
        sum(1 << field for field in compress(matrix.used, np.abs(pull * fixed) > 1e-12)), values
    )


def _balanced(coefficients: Floats) -> tuple[Floats, Floats, Floats]:
    """The matrix with its rows and columns scaled towards 1, and their factors.

    HiGHS drops small coefficients before it scales anything itself.
    """
    logs = np.ma.log2(np.abs(coefficients))
    rows, columns = np.zeros(len(logs)), np.zeros(logs.shape[1])
    for _ in range(4 * (np.abs(logs).max() > 8)):
        rows = -(logs + columns).mean(axis=1).filled(0).round()
        columns = -(logs + rows[:, None]).mean(axis=0).filled(0).round()
    return coefficients * 2 ** (rows[:, None] + columns), 2**rows, 2**columns


def satisfiable(clauses: Sequence[Clause], *, exactly: bool = False) -> bool:
    """Whether some record satisfies the clauses. `exactly` tries elimination first."""
    fields = fields_of(atom for clause in clauses for atom in clause)
    with suppress(TooHardError):
        if exactly and fields.bit_count() <= _MOST_TO_ELIMINATE:
            return Examiner(clauses, np.zeros((fields.bit_length(), 1))).core(0, fields) == FEASIBLE
    return solve(clauses, np.zeros(fields.bit_length()), fields).core == FEASIBLE


def cheapest(
    clauses: Sequence[Clause],
    record: Floats,
    missing: int,
    weights: Floats,
    deadline: float,
    exact: Callable[[int], int],
) -> int:
    """The lightest set of fields that repairs a record: the lightest to meet every core.

    `exact` gives the core of a set by elimination, and is asked first.
    """
    from scipy.optimize import Bounds, LinearConstraint, milp

    def core_of(free: int) -> int:
        try:
            return exact(free)
        except TooHardError:
            return solve(clauses, record, free, deadline).core

    broken = [fields_of(own) for own in clauses if not holds(own, record[:, None])[0]]
    cores, free = [fields for fields in broken if not fields & missing], missing
    while True:
        if cores:
            incidence = [[core >> field & 1 for field in range(weights.size)] for core in cores]
            found = milp(
                weights,
                constraints=LinearConstraint(incidence, lb=1),
                integrality=np.ones(weights.size, int),
                bounds=Bounds(0, 1),
                options={
                    "mip_rel_gap": 0,
                    "time_limit": max(min(deadline - time.monotonic(), 1e6), 0),
                },
            )
            if not found.success:
                raise TimeoutError
            free = missing | sum(1 << int(field) for field in np.flatnonzero(found.x > 0.5))
        # Cores that share no field make the next choice take a long step.
        grown = free
        while (core := core_of(grown)) != FEASIBLE:
            if not core:  # the solver has lost its footing
                raise TimeoutError
            cores.append(core)
            grown |= core
            if grown.bit_count() > 2 * free.bit_count() + 8:  # a large set is slow to examine
                break
        if grown == free:
            return free
