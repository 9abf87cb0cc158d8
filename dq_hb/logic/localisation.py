"""Fellegi and Holt's principle: the lightest sets of fields that can repair each record."""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from dq_hb.logic.atoms import Clause, fields_of, holds, linked, members
from dq_hb.logic.cores import FEASIBLE, Cores, Examiner, Projections
from dq_hb.logic.elimination import TooHardError
from dq_hb.logic.solver import cheapest
from dq_hb.stats import Floats, Ints, Mask

# The solver takes about as long over one record as the search does over this many sets.
_SETS_PER_RECORD = 3000


# A set of fields, and the records that it can repair.
Solutions = tuple[int, Ints]


def lightest_sets(
    clauses: Sequence[Clause],
    projections: Projections,
    records: Floats,
    missing: Mask,
    weights: Floats,
    deadline: float,
) -> Iterator[tuple[int, list[Solutions], Ints]]:
    """For each part of the rules: its fields, the lightest sets, and the records left unsolved.

    A record is under every set that ties for it or, if it needed the solver, under one of them.
    `records` has any finite number for a missing value.
    """
    for part in linked(map(fields_of, clauses)):
        within, fields = [c for c in clauses if fields_of(c) & part], list(members(part))
        sound = np.all([holds(clause, records) for clause in within], axis=0)
        rows = np.flatnonzero(~sound)  # the numbers that stand for missing values may happen to fit
        examiner = Examiner(within, records[:, rows], projections)
        gaps = (
            np.array([1 << field for field in fields], projections.kind) @ missing[:, rows][fields]
        )
        found, solved = search(examiner.cores, gaps, weights, deadline)
        for place in np.flatnonzero(~solved).tolist():
            with suppress(TimeoutError):
                if time.monotonic() < deadline:
                    record, exact = records[:, rows[place]], partial(examiner.core, place)
                    free = cheapest(within, record, int(gaps[place]), weights, deadline, exact)
                    found.append((free, np.array([place])))
                    solved[place] = True
        yield part, [(free, rows[places]) for free, places in found], rows[~solved]


def grouped(sets: Cores, rows: Ints) -> Iterator[tuple[int, Ints]]:
    """Each set that occurs, with its rows."""
    if rows.size < 50:  # NumPy would take longer to start
        groups = defaultdict(list)
        for fields, row in zip(sets.tolist(), rows.tolist(), strict=True):
            groups[fields].append(row)
        yield from ((fields, np.array(own)) for fields, own in groups.items())
        return
    order = np.argsort(sets, kind="stable")
    starts = np.flatnonzero(np.r_[True, sets[order][1:] != sets[order][:-1]])
    yield from zip(sets[order[starts]].tolist(), np.split(rows[order], starts[1:]), strict=True)


def search(
    cores_of: Callable[[int, Ints], Cores], missing: Cores, weights: Floats, deadline: float
) -> tuple[list[Solutions], Mask]:
    """Visit sets from the lightest up, with every record that waits at each. Says who is solved."""
    found: list[Solutions] = []
    # The weight of each record's lightest set. It is below zero for one that is too hard.
    least = np.full(missing.size, np.inf)
    waiting: dict[int, list[Ints]] = {}
    queue: list[tuple[float, int]] = []
    costs, left, visited, heaviest = weights.tolist(), missing.size, 0, 0.0

    def enqueue(free: int, rows: Ints) -> None:
        if free not in waiting:
            waiting[free] = []
            # An exact sum, so that equal weights tie in whatever order the fields come.
            heapq.heappush(
                queue, (round(math.fsum(costs[field] for field in members(free)), 9), free)
            )
        waiting[free].append(rows)

    for free, rows in grouped(missing, np.arange(missing.size)):
        enqueue(free, rows)
    while queue and (queue[0][0] <= heaviest or 0 < len(queue) < _SETS_PER_RECORD * left):
        weight, free = heapq.heappop(queue)
        parts = waiting.pop(free)
        rows = parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
        if not (rows := rows[least[rows] >= weight]).size:
            continue
        visited += 1
        if visited > _SETS_PER_RECORD and time.monotonic() > deadline:
            break
        is_open = np.isinf(least[rows])
        try:
            cores = cores_of(free, rows)
        except TooHardError:
            least[rows[is_open]], left = -1, left - int(is_open.sum())
            continue
        if (feasible := cores == FEASIBLE).any():
            found.append((free, rows[feasible]))
            least[rows[feasible]], heaviest = weight, weight
            left -= int((feasible & is_open).sum())
        onward = is_open & ~feasible
        for core, alike in grouped(cores[onward], rows[onward]):
            for field in members(core):
                enqueue(free | 1 << field, alike)
    return found, np.isfinite(least) & (least >= 0)
