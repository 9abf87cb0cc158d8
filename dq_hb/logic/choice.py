"""Of the lightest sets of fields that can repair a record, the most plausible."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import NamedTuple, Self

import numpy as np

from dq_hb.logic.atoms import fields_of_clauses, members
from dq_hb.logic.localisation import Repair, lightest_sets
from dq_hb.logic.products import in_broken_products, in_upset_products
from dq_hb.logic.rule_set import RuleSet, is_late
from dq_hb.stats import Floats, Ints, Mask


class Suspects(NamedTuple):
    """Cells that might be changed, an entry each.

    Attributes:
        fields: Each cell's field.
        rows: Each cell's record.
        lower: The least value that the linear rules would then allow.
        upper: The greatest value that they would allow.
        other: The reported value of the one other field that would change with it, or NaN.
    """

    fields: Ints
    rows: Ints
    lower: Floats
    upper: Floats
    other: Floats


# Gives the log likelihood ratio of each suspect cell's being wrong.
Evidence = Callable[[Suspects], Floats]
# Merits that agree to so many decimals tie, so that rounding never decides.
_MERIT_DECIMALS = 6
# Added to the weight of a field in a product, so that a tie goes to one that leaves that whole.
_RELUCTANCE = 1e-6


class Located(NamedTuple):
    """Where the errors of some records are.

    Attributes:
        to_change: The cells to change, missing ones included.
        unsolved: The records that time ran out for. They have every field marked that their broken
            rules are linked to.
        inexact: The records that have every field of a rule with a product marked.
    """

    to_change: Mask
    unsolved: Mask
    inexact: Mask


def localise(
    rules: RuleSet, records: Floats, weights: Floats, deadline: float, evidence: Evidence
) -> Located:
    """The lightest and most plausible cells to change, as far as the rules can be solved."""
    if not rules.products:
        to_change, unsolved = _lightest(rules, records, weights, deadline, evidence)
        return Located(to_change, unsolved, np.zeros_like(unsolved))
    weights = weights.copy()
    weights[list(members(fields_of_clauses(rules.products)))] += _RELUCTANCE
    opened = np.where(in_broken_products(rules, records), np.nan, records)
    to_change, unsolved = _lightest(rules, opened, weights, deadline, evidence)
    upset = in_upset_products(rules, records, to_change)
    return Located(to_change | upset, unsolved, np.asarray(upset.any(axis=0)))


def _lightest(
    rules: RuleSet, records: Floats, weights: Floats, deadline: float, evidence: Evidence
) -> tuple[Mask, Mask]:
    """The cells to change by the rules without products, and the records that are unsolved."""
    record_count = records.shape[1]
    missing = ~np.isfinite(records)
    values = np.where(missing, 0, records)
    to_change = missing.copy()
    unsolved = np.zeros(record_count, bool)
    repairs: list[Repair] = []
    # A record holds a contest between repairs for each part of the rules that it breaks.
    contests: list[Ints] = []
    parts = lightest_sets(rules.solvable, rules.projections, values, missing, weights, deadline)
    for number, part in enumerate(parts):
        unsolved[part.unsolved] = True
        _mark(to_change, part.fields, part.unsolved)
        repairs += part.repairs
        contests += [number * record_count + repair.rows for repair in part.repairs]
    if not repairs:
        return to_change, unsolved

    candidates = _Candidates.of(repairs, contests)
    merits = _merits(rules, values, missing, candidates, deadline, evidence)
    wins = candidates.winners(merits, rules.fields)
    for repair, span in zip(repairs, candidates.spans, strict=True):
        _mark(to_change, repair.fields, repair.rows[wins[span]])
    return to_change, unsolved


def _mark(cells: Mask, fields: int, rows: Ints) -> None:
    if rows.size:
        for field in members(fields):
            cells[field, rows] = True


@dataclass(frozen=True)
class _Candidates:
    """Every pair of a repair and one of its records, in the order of the repairs.

    Attributes:
        spans: Where each repair's candidates are.
        contest: The number of each candidate's contest.
        contest_sizes: How many candidates each contest has.
    """

    repairs: list[Repair]
    spans: list[slice]
    contest: Ints
    contest_sizes: Ints

    @classmethod
    def of(cls, repairs: list[Repair], contests: list[Ints]) -> Self:
        _, contest, sizes = np.unique(
            np.concatenate(contests), return_inverse=True, return_counts=True
        )
        starts = accumulate((repair.rows.size for repair in repairs), initial=0)
        return cls(repairs, [slice(start, end) for start, end in pairwise(starts)], contest, sizes)

    def winners(self, merits: Floats, field_names: list[str]) -> Mask:
        """Mark the candidate of most merit in each contest."""
        # Equal merits go by the fields' names, which do not depend on how a rule is written.
        names = [
            sorted(field_names[field] for field in members(repair.fields))
            for repair in self.repairs
        ]
        name_ranks = np.argsort(sorted(range(len(names)), key=lambda place: names[place]))
        tie_breaks = np.repeat(name_ranks, [repair.rows.size for repair in self.repairs])
        order = np.lexsort([tie_breaks, -merits.round(_MERIT_DECIMALS), self.contest])
        first_places = np.cumsum(self.contest_sizes) - self.contest_sizes
        wins = np.zeros(self.contest.size, bool)
        wins[order[first_places]] = True
        return wins


def _merits(
    rules: RuleSet,
    values: Floats,
    missing: Mask,
    candidates: _Candidates,
    deadline: float,
    evidence: Evidence,
) -> Floats:
    """For each candidate that has a rival, the sum of the evidence against its reported values."""
    has_rival = candidates.contest_sizes[candidates.contest] > 1
    batches: list[Suspects] = []
    candidate_of_cell = []
    for repair, span in zip(candidates.repairs, candidates.spans, strict=True):
        contested = np.flatnonzero(has_rival[span])
        if contested.size:
            for batch in _suspects(rules, values, repair.fields, repair.rows[contested], deadline):
                batches.append(batch)
                candidate_of_cell.append(span.start + contested)
    if not batches:
        return np.zeros(has_rival.size)
    suspects = Suspects(*(np.concatenate(arrays) for arrays in zip(*batches, strict=True)))
    reported = ~missing[suspects.fields, suspects.rows]
    with np.errstate(all="ignore"):
        log_ratios = evidence(Suspects._make(array[reported] for array in suspects))
    owners = np.concatenate(candidate_of_cell)[reported]
    return np.bincount(owners, np.nan_to_num(log_ratios), has_rival.size).astype(float)


def _suspects(
    rules: RuleSet, values: Floats, free: int, rows: Ints, deadline: float
) -> Iterator[Suspects]:
    """The cells that changing the free fields of some records would touch, a field at a time."""
    records = values[:, rows]
    out_of_time = is_late(free, deadline)
    for field in members(free):
        limits = None if out_of_time else rules.interval(records, field, free)
        if limits is None:
            limits = np.repeat([[-np.inf], [np.inf]], rows.size, axis=1)
        partners = [partner for partner in members(free) if partner != field]
        other = records[partners[0]] if len(partners) == 1 else np.full(rows.size, np.nan)
        yield Suspects(np.full(rows.size, field), rows, limits[0], limits[1], other)
