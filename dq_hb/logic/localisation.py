"""Fellegi and Holt's principle: the lightest set of fields that can repair each record."""

import heapq
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from dq_hb.logic.atoms import Clause, fields_of, holds, linked, members
from dq_hb.logic.cores import FEASIBLE, Cores, Examiner
from dq_hb.logic.elimination import TooHardError
from dq_hb.logic.solver import cheapest
from dq_hb.stats import Floats, Ints, Mask

# The solver takes about as long over one record as the search does over this many sets.
_SETS_PER_RECORD = 3000


def localise(
    clauses: Sequence[Clause], records: Floats, weights: Floats, seconds: float
) -> tuple[Mask, Mask]:
    """The cells to change, missing ones included, and the records that time ran out for.

    Those have every field marked that their broken rules are linked to.
    """
    change, unsolved = ~np.isfinite(records), np.zeros(records.shape[1], bool)
    records, deadline = np.where(change, 0, records), time.monotonic() + seconds
    for part in linked(map(fields_of, clauses)):
        own, fields = (
            [clause for clause in clauses if fields_of(clause) & part],
            list(members(part)),
        )
        sound = np.all([holds(clause, records) for clause in own], axis=0)
        rows = np.flatnonzero(~sound)  # the zeros that stand for missing values may happen to fit
        examiner = Examiner(own, records[:, rows])
        missing = (
            np.array([1 << field for field in fields], examiner.projections.kind)
            @ change[fields][:, rows]
        )
        sets = search(examiner.cores, missing, weights, deadline)
        for place in np.flatnonzero(sets == FEASIBLE).tolist():
            with suppress(TimeoutError):
                if time.monotonic() < deadline:
                    sets[place] = cheapest(
                        own,
                        records[:, rows[place]],
                        int(missing[place]),
                        weights,
                        deadline,
                        partial(examiner.core, place),
                    )
        unsolved[rows[sets == FEASIBLE]] = True
        for field in fields:
            change[field, rows] = sets >> field & 1
    return change, unsolved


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
) -> Cores:
    """Visit sets from the lightest up, with every record that waits at each. The rest get -1."""
    found, done = np.full(missing.size, -1, missing.dtype), np.zeros(missing.size, bool)
    waiting: dict[int, list[Ints]] = {}
    queue: list[tuple[float, int]] = []
    costs, left, visited = weights.tolist(), missing.size, 0

    def enqueue(free: int, rows: Ints) -> None:
        if free not in waiting:
            waiting[free] = []
            heapq.heappush(queue, (sum(costs[field] for field in members(free)), free))
        waiting[free].append(rows)

    for free, rows in grouped(missing, np.arange(missing.size)):
        enqueue(free, rows)
    while queue and left and len(queue) < _SETS_PER_RECORD * left:
        _, free = heapq.heappop(queue)
        parts = waiting.pop(free)
        rows = parts[0] if len(parts) == 1 else np.unique(np.concatenate(parts))
        if not (rows := rows[~done[rows]]).size:
            continue
        visited += 1
        if visited > _SETS_PER_RECORD and time.monotonic() > deadline:
            break
        try:
            cores = cores_of(free, rows)
        except TooHardError:
            done[rows], left = True, left - rows.size
            continue
        for core, own in grouped(cores, rows):
            if core == FEASIBLE:
                found[own], done[own], left = free, True, left - own.size
            else:
                for field in members(core):
                    enqueue(free | 1 << field, own)
    return found
