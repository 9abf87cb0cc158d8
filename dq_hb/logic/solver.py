"""One record at a time, by HiGHS. There is no big M, so no value is too large for it."""

import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dq_hb.logic.atoms import Atom, Clause, Linear, Matrix, category, fields_of, holds, members
from dq_hb.logic.cores import FEASIBLE, is_linear
from dq_hb.stats import Floats

_NOTHING = 1e-9


class Answer(NamedTuple):
    """A core, or FEASIBLE and values that satisfy the rules to the solver's precision."""

    core: int
    values: Floats


def solve(
    clauses: Sequence[Clause],
    record: Floats,
    free: int,
    deadline: float = np.inf,
    chosen: tuple[Atom, ...] = (),
) -> Answer:
    """Meet the linear rules, and branch on the first other clause that is then broken."""
    if time.monotonic() > deadline:
        raise TimeoutError
    if not chosen:
        for clause in clauses:
            if not (fields_of(clause) & free or holds(clause, record[:, None])[0]):
                return Answer(fields_of(clause), record)
    atoms = [*(own[0] for own in clauses if is_linear(own) and own[0].fields & free), *chosen]
    core, values = _linear([atom for atom in atoms if isinstance(atom, Linear)], record, free)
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
        for atom in clause:
            if atom.fields & free:
                answer = solve(clauses, record, free, deadline, (*chosen, atom))
                if answer.core == FEASIBLE:
                    return answer
                core |= answer.core
        return Answer(core, record)
    return Answer(FEASIBLE, values)


def _linear(atoms: Sequence[Linear], record: Floats, free: int) -> Answer:
    """Move the fixed fields as little as possible. If they must move, the duals say which."""
    from scipy.optimize import linprog

    matrix, values = Matrix(atoms), record.copy()
    if not matrix.broken(record[:, None]).any():
        return Answer(FEASIBLE, values)
    excess, equal = matrix.excess(record[:, None])[:, 0], matrix.equal[:, 0]
    fixed = np.array([not free >> field & 1 for field in matrix.used], float)
    # The unknowns are each field's rise and fall, and the room that strict inequalities have.
    rows = np.c_[matrix.coefficients, -matrix.coefficients, matrix.strict]
    scale = np.abs(excess[(excess > 0) | equal]).max(initial=0) / 1e3 if fixed.any() else 1
    limits = -excess / (scale or 1)
    found = linprog(
        np.r_[fixed, fixed, -1e-3],
        *(rows[~equal], limits[~equal], rows[equal], limits[equal]),
        bounds=[(0, None)] * (2 * fixed.size) + [(0, 1)],
    )
    if found.x is None:
        return Answer(0, values)
    rise, fall = found.x[:-1].reshape(2, -1)
    if fixed @ (rise + fall) < _NOTHING < (found.x[-1] if matrix.strict.any() else 1):
        values[matrix.used] += (rise - fall) * (1 - fixed) * (scale or 1)
        return Answer(FEASIBLE, values)
    pull = (
        found.ineqlin.marginals @ matrix.coefficients[~equal]
        + found.eqlin.marginals @ matrix.coefficients[equal]
    )
    return Answer(
        sum(
            1 << field
            for field, own in zip(matrix.used, pull * fixed, strict=True)
            if abs(own) > 1e-12
        ),
        values,
    )


def satisfiable(clauses: Sequence[Clause]) -> bool:
    fields = fields_of(atom for clause in clauses for atom in clause)
    return solve(clauses, np.zeros(fields.bit_length()), fields).core == FEASIBLE


def cheapest(
    clauses: Sequence[Clause], record: Floats, missing: int, weights: Floats, deadline: float
) -> int:
    """The lightest set of fields that repairs a record: the lightest to meet every core."""
    from scipy.optimize import Bounds, LinearConstraint, milp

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
        while (core := solve(clauses, record, grown, deadline).core) != FEASIBLE:
            if not core:  # the solver has lost its footing
                raise TimeoutError
            cores.append(core)
            grown |= core
        if grown == free:
            return free
