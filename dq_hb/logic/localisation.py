"""Fellegi and Holt's principle: the lightest sets of fields that can repair each record."""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from dq_hb.logic.atoms import Clause, fields_of, holds, linked, members
from dq_hb.logic.cores import FEASIBLE, Cores, Examiner
from dq_hb.logic.elimination import TooHardError
from dq_hb.logic.projections import Projections
from dq_hb.logic.solver import lightest_set
from dq_hb.stats import Floats, Ints, Mask

# The solver takes about as long over one record as the search does over this many sets.
_SETS_PER_RECORD = 3000
# Fewer rows than this are grouped sooner in plain Python than NumPy could start.
_FEW_ROWS = 50
# In place of the weight of a record's lightest set: none is found yet, or it is too hard to find.
_OPEN = np.inf
_TOO_HARD = -1


class Repair(NamedTuple):
    """A set of fields, and the records that changing them can repair."""

    fields: int
    rows: Ints


class PartRepairs(NamedTuple):
    """The lightest repairs in one part of the rules, which shares no field with the others.

    Attributes:
        fields: All of the part's fields.
        repairs: A record is in every one that ties for it or, if it needed the solver, in one.
        unsolved: The records that time ran out for.
    """

    fields: int
    repairs: list[Repair]
    unsolved: Ints


def lightest_sets(
    clauses: Sequence[Clause],
    projections: Projections,
    records: Floats,
    missing: Mask,
    weights: Floats,
    deadline: float,
) -> Iterator[PartRepairs]:
    """The lightest repairs, part by part. `records` has any finite number for a missing value."""
    for part in linked(map(fields_of, clauses)):
        part_clauses = [clause for clause in clauses if fields_of(clause) & part]
        # A record needs no search if the numbers that stand for its missing values happen to fit.
        passes = np.all([holds(clause, records) for clause in part_clauses], axis=0)
        rows = np.flatnonzero(~passes)
        examiner = Examiner.of(part_clauses, records[:, rows], projections)
        fields = list(members(part))
        bits: Cores = np.array([1 << number for number in fields], projections.set_dtype)
        gaps = bits @ missing[:, rows][fields]

        repairs, solved = search(examiner.cores, gaps, weights, deadline)
        for place in np.flatnonzero(~solved).tolist():
            if time.monotonic() >= deadline:
                break
            record = records[:, rows[place]]
            exact_core = partial(examiner.core, place)
            with suppress(TimeoutError):
                free = lightest_set(
                    part_clauses, record, int(gaps[place]), weights, deadline, exact_core
                )
                repairs.append(Repair(free, np.array([place])))
                solved[place] = True
        yield PartRepairs(
            part, [Repair(free, rows[places]) for free, places in repairs], rows[~solved]
        )


def grouped(sets: Cores, rows: Ints) -> Iterator[tuple[int, Ints]]:
    """Each set of fields that occurs, with its rows."""
    if rows.size < _FEW_ROWS:
        groups = defaultdict(list)
        for fields, row in zip(sets.tolist(), rows.tolist(), strict=True):
            groups[fields].append(row)
        yield from ((fields, np.array(alike)) for fields, alike in groups.items())
        return
    order = np.argsort(sets, kind="stable")
    ordered = sets[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    yield from zip(ordered[starts].tolist(), np.split(rows[order], starts[1:]), strict=True)


@dataclass
class _Queue:
    """The sets of fields that are still to be tried, lightest first, each with its records."""

    field_weights: list[float]
    _heap: list[tuple[float, int]] = field(default_factory=list)
    _waiting: dict[int, list[Ints]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self._heap)

    @property
    def least_weight(self) -> float:
        return self._heap[0][0]

    def add(self, free: int, rows: Ints) -> None:
        if free not in self._waiting:
            self._waiting[free] = []
            # An exact sum, so that equal weights tie in whatever order the fields come.
            weight = math.fsum(self.field_weights[number] for number in members(free))
            heapq.heappush(self._heap, (round(weight, 9), free))
        self._waiting[free].append(rows)

    def pop(self) -> tuple[float, int, Ints]:
        """Take out the lightest set: its weight, its fields and its records."""
        weight, free = heapq.heappop(self._heap)
        batches = self._waiting.pop(free)
        rows = batches[0] if len(batches) == 1 else np.unique(np.concatenate(batches))
        return weight, free, rows


def search(
    cores_of: Callable[[int, Ints], Cores], missing: Cores, weights: Floats, deadline: float
) -> tuple[list[Repair], Mask]:
    """The lightest repairs of some records, and which records have one.

    It starts from each record's missing fields and tries sets from the lightest up, for all of the
    records that wait at a set at once. Where a set fails, each field of its core is added in turn.
    """
    queue = _Queue(weights.tolist())
    for free, rows in grouped(missing, np.arange(missing.size)):
        queue.add(free, rows)
    repairs: list[Repair] = []
    lightest = np.full(missing.size, _OPEN)
    open_count = missing.size
    heaviest_repair = 0.0
    visited = 0
    while queue:
        may_tie = queue.least_weight <= heaviest_repair
        if not may_tie and len(queue) >= _SETS_PER_RECORD * open_count:
            break  # no record is left, or the solver would be quicker
        weight, free, rows = queue.pop()
        rows = rows[lightest[rows] >= weight]
        if not rows.size:
            continue
        visited += 1
        if visited > _SETS_PER_RECORD and time.monotonic() > deadline:
            break
        is_open = lightest[rows] == _OPEN
        try:
            cores = cores_of(free, rows)
        except TooHardError:
            lightest[rows[is_open]] = _TOO_HARD
            open_count -= int(is_open.sum())
            continue
        feasible = cores == FEASIBLE
        if feasible.any():
            repairs.append(Repair(free, rows[feasible]))
            lightest[rows[feasible]] = weight
            heaviest_repair = weight
            open_count -= int((feasible & is_open).sum())
        still_open = is_open & ~feasible
        for core, alike in grouped(cores[still_open], rows[still_open]):
            for number in members(core):
                queue.add(free | (1 << number), alike)
    return repairs, (lightest != _OPEN) & (lightest != _TOO_HARD)
