"""One record at a time, by HiGHS. There is no big M, so no value is too large for it."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from dq_hb.logic.atoms import (
    BLANK,
    Atom,
    Clause,
    Given,
    Linear,
    Matrix,
    Member,
    allowed_category,
    blanked_by,
    contradict,
    field_set,
    fields_of,
    fields_of_clauses,
    holds_for,
    is_linear,
    linear_among,
)
from dq_hb.logic.cores import FEASIBLE, HOPELESS, Examiner
from dq_hb.logic.elimination import TooHardError
from dq_hb.logic.projections import Projections
from dq_hb.stats import Floats, Mask

# A move or a dual value below these is only the solver's rounding.
_NO_MOVE = 1e-9
_NO_DUAL = 1e-12
# The worst excess is scaled to this, which is far above the solver's tolerance.
_WORST_EXCESS = 1e3
_MOST_FIELDS_TO_ELIMINATE = 16
# Past so many conditional clauses, the first way to satisfy the next will do.
_MOST_COMPARED = 6
# Coefficients within so many powers of two of 1 need no balancing.
_BALANCED_POWERS = 8
_BALANCING_ROUNDS = 4
# The longest time limit that HiGHS is given.
_MOST_SECONDS = 1e6


class Answer(NamedTuple):
    """Whether changing the free fields can repair a record.

    Attributes:
        core: Other fields, one of which must change as well, or `FEASIBLE`.
        values: If it is feasible, a record that satisfies the rules to the solver's precision.
        chosen: The atoms of conditional clauses that those values were made to satisfy.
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
            if not fields_of(clause) & free and not holds_for(clause, record):
                return Answer(fields_of(clause), record)

    atoms = [clause[0] for clause in clauses if is_linear(clause) and clause[0].fields & free]
    core, values, _ = _solve_linear(linear_among([*atoms, *chosen]), record, free, sizes)
    for atom in chosen:
        if isinstance(atom, Member | Given) and contradict(chosen, atom.field):
            return Answer(HOPELESS, record)
        if isinstance(atom, Member):
            values[atom.field] = allowed_category(chosen, atom.field)
        elif isinstance(atom, Given):
            # Adding zero makes a zero of a blank.
            values[atom.field] = values[atom.field] + 0 if atom.given else BLANK
    if core != FEASIBLE:
        return Answer(core, record)
    broken = _first_broken_conditional(clauses, values, chosen)
    if broken is None:
        return Answer(FEASIBLE, values, chosen)

    core = fields_of(atom for atom in broken if not atom.fields & free)
    repairs: list[Answer] = []
    for atom in broken:
        if not atom.fields & free:
            continue
        answer = solve(clauses, record, free, deadline, (*chosen, atom), sizes)
        if answer.core != FEASIBLE:
            core |= answer.core
        elif sizes is None or len(chosen) >= _MOST_COMPARED:
            return answer
        else:
            repairs.append(answer)
    if not repairs:
        return Answer(core, record)

    def cost(repair: Answer) -> tuple[int, float]:
        """A value is wiped out only if no other would do."""
        return len(blanked_by(repair.chosen)), np.sum(np.abs(repair.values - record) / sizes)

    return min(repairs, key=cost)


def _first_broken_conditional(
    clauses: Sequence[Clause], record: Floats, chosen: tuple[Atom, ...]
) -> Clause | None:
    """The first conditional clause that fails. One with a chosen atom counts as met."""
    for clause in clauses:
        if (
            not is_linear(clause)
            and set(clause).isdisjoint(chosen)
            and not holds_for(clause, record)
        ):
            return clause
    return None


def _solve_linear(
    atoms: Sequence[Linear], record: Floats, free: int, sizes: Floats | None
) -> Answer:
    """Move the fixed fields as little as possible. If they must move, the duals say which.

    With `sizes`, the fixed fields stay, and the free ones move as little as possible.
    """
    from scipy.optimize import linprog

    matrix = Matrix.of(atoms)
    values = record.copy()
    if not matrix.broken(record[:, None]).any():
        return Answer(FEASIBLE, values)
    coefficients, row_factors, column_factors = _balanced(matrix.coefficients)
    with np.errstate(over="ignore"):
        excess = matrix.excess(record[:, None])[:, 0] * row_factors
    if not np.isfinite(excess).all():  # beyond the solver, so the record is left unsolved
        return Answer(HOPELESS, values)
    equal = matrix.equal[:, 0]
    is_fixed = np.array([not free & (1 << field) for field in matrix.used], bool)
    scale = np.abs(excess[(excess > 0) | equal]).max(initial=0) / _WORST_EXCESS
    if scale == 0 or not is_fixed.any():
        scale = 1

    # The unknowns are each field's rise and fall, and the room that strict inequalities have.
    left_sides = np.c_[coefficients, -coefficients, matrix.strict]
    right_sides = -excess / scale
    if sizes is None:
        objective = _Objective.for_core(is_fixed)
    else:
        objective = _Objective.for_least_move(is_fixed, column_factors / sizes[matrix.used])
    solution = linprog(
        objective.costs,
        A_ub=left_sides[~equal],
        b_ub=right_sides[~equal],
        A_eq=left_sides[equal],
        b_eq=right_sides[equal],
        bounds=objective.bounds,
    )
    if solution.x is None:
        return Answer(HOPELESS, values)

    rise, fall = solution.x[:-1].reshape(2, -1)
    has_room = solution.x[-1] > _NO_MOVE or not matrix.strict.any()
    if has_room and (rise + fall)[is_fixed].sum() < _NO_MOVE:
        moves = np.where(is_fixed, 0, rise - fall) * column_factors * scale
        values[matrix.used] = moved(values[matrix.used], moves)
        return Answer(FEASIBLE, values)
    duals = (
        solution.ineqlin.marginals @ coefficients[~equal]
        + solution.eqlin.marginals @ coefficients[equal]
    )
    return Answer(field_set(compress(matrix.used, is_fixed & (np.abs(duals) > _NO_DUAL))), values)


def moved(values: Floats, moves: Floats) -> Floats:
    """The values plus their moves. Adding even a zero would make a zero of a blank."""
    return np.where(moves == 0, values, values + moves)


class _Objective(NamedTuple):
    """The costs and bounds of the rises, the falls and the room in strict inequalities."""

    costs: Floats
    bounds: Sequence[tuple[float, float | None]]

    @classmethod
    def for_core(cls, is_fixed: Mask) -> Self:
        """Only fixed fields cost anything to move, and room is never worth moving one for."""
        costs = is_fixed.astype(float)
        moves = [(0, None)] * (2 * is_fixed.size)
        return cls(np.r_[costs, costs, -1e-3], [*moves, (0, 1)])

    @classmethod
    def for_least_move(cls, is_fixed: Mask, costs: Floats) -> Self:
        """Fixed fields cannot move, and a little room is worth any move of the others."""
        costs = costs / costs.max()
        moves = [(0, 0 if fixed else None) for fixed in is_fixed]
        return cls(np.r_[costs, costs, -1e3], [*moves, *moves, (0, 1e-4)])


def _balanced(coefficients: Floats) -> tuple[Floats, Floats, Floats]:
    """The matrix with its rows and columns scaled towards 1, and the factors of each.

    HiGHS drops small coefficients before it scales anything itself.
    """
    powers = np.ma.log2(np.abs(coefficients))
    row_powers = np.zeros(len(powers))
    column_powers = np.zeros(powers.shape[1])
    if np.abs(powers).max() > _BALANCED_POWERS:
        for _ in range(_BALANCING_ROUNDS):
            row_powers = -(powers + column_powers).mean(axis=1).filled(0).round()
            column_powers = -(powers + row_powers[:, None]).mean(axis=0).filled(0).round()
    balanced = coefficients * 2 ** (row_powers[:, None] + column_powers)
    return balanced, 2**row_powers, 2**column_powers


def satisfiable(clauses: Sequence[Clause], *, exactly: bool = False) -> bool:
    """Whether some record satisfies the clauses. `exactly` tries elimination first."""
    fields = fields_of_clauses(clauses)
    zeros = np.zeros(fields.bit_length())
    if exactly and fields.bit_count() <= _MOST_FIELDS_TO_ELIMINATE:
        with suppress(TooHardError):
            examiner = Examiner.of(clauses, zeros[:, None], Projections.of(clauses, zeros.size))
            return examiner.core(0, fields) == FEASIBLE
    return solve(clauses, zeros, fields).core == FEASIBLE


def lightest_set(
    clauses: Sequence[Clause],
    record: Floats,
    missing: int,
    weights: Floats,
    deadline: float,
    exact_core: Callable[[int], int],
) -> int:
    """The lightest set of fields that repairs a record: the lightest to meet every core.

    `exact_core` gives the core of a set by elimination, and is asked before the solver.
    """

    def core_of(free: int) -> int:
        try:
            return exact_core(free)
        except TooHardError:
            return solve(clauses, record, free, deadline).core

    broken = [fields_of(clause) for clause in clauses if not holds_for(clause, record)]
    cores = [fields for fields in broken if not fields & missing]
    while True:
        free = missing | _lightest_cover(cores, weights, deadline)
        # Cores that share no field make the next choice take a long step.
        grown = free
        most_fields = 2 * free.bit_count() + 8  # a larger set is slow to examine
        while grown.bit_count() <= most_fields:
            core = core_of(grown)
            if core == FEASIBLE:
                break
            if core == HOPELESS:  # the rules can be met, so the solver has failed
                raise TimeoutError
            cores.append(core)
            grown |= core
        if grown == free:
            return free


def _lightest_cover(cores: list[int], weights: Floats, deadline: float) -> int:
    """The lightest set that has a field of every core."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    if not cores:
        return 0
    incidence = [[(core >> field) & 1 for field in range(weights.size)] for core in cores]
    seconds = max(min(deadline - time.monotonic(), _MOST_SECONDS), 0)
    solution = milp(
        weights,
        constraints=LinearConstraint(incidence, lb=1),
        integrality=np.ones(weights.size, int),
        bounds=Bounds(0, 1),
        options={"mip_rel_gap": 0, "time_limit": seconds},
    )
    if not solution.success:
        raise TimeoutError
    return field_set(np.flatnonzero(solution.x > 0.5))
