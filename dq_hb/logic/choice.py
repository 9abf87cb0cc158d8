"""Of the lightest sets of fields that can repair a record, the most plausible."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dq_hb.logic.atoms import members
from dq_hb.logic.localisation import Solutions, lightest_sets
from dq_hb.logic.rule_set import RuleSet, is_hard
from dq_hb.stats import Floats, Ints, Mask


class Suspects(NamedTuple):
    """Cells that might be changed, an entry each.

    Attributes:
        lower: The least value that the linear rules would then allow. `upper` is the greatest.
        other: The reported value of the one other field that would change with it, or NaN.
    """

    fields: Ints
    rows: Ints
    lower: Floats
    upper: Floats
    other: Floats


# Gives the log likelihood ratio of each suspect cell's being wrong.
Judge = Callable[[Suspects], Floats]


def localise(
    rules: RuleSet, records: Floats, weights: Floats, deadline: float, judge: Judge
) -> tuple[Mask, Mask]:
    """The cells to change, missing ones included, and the records that time ran out for.

    Those have every field marked that their broken rules are linked to.
    """
    missing = ~np.isfinite(records)
    change, unsolved = missing.copy(), np.zeros(records.shape[1], bool)
    values = np.where(missing, 0, records)
    solutions: list[Solutions] = []
    # A record has a question to settle for each part of the rules that it breaks.
    questions: list[Ints] = []
    for number, (part, found, timed_out) in enumerate(
        lightest_sets(rules.clauses, rules.projections, values, missing, weights, deadline)
    ):
        unsolved[timed_out] = True
        for field in members(part):
            change[field, timed_out] = True
        solutions += found
        questions += [number * records.shape[1] + rows for _, rows in found]
    if not solutions:
        return change, unsolved

    asked = np.concatenate(questions)
    _, question, answers = np.unique(asked, return_inverse=True, return_counts=True)
    starts = np.cumsum([0, *(rows.size for _, rows in solutions)])
    merit = _merits(
        rules, values, missing, solutions, starts, answers[question] > 1, deadline, judge
    )
    # Equal merits go by the fields' names, which do not depend on how a rule is written.
    names = [sorted(rules.fields[field] for field in members(free)) for free, _ in solutions]
    by_name = np.argsort(sorted(range(len(names)), key=names.__getitem__))
    order = np.lexsort([np.repeat(by_name, np.diff(starts)), -merit.round(6), question])
    chosen = np.zeros(asked.size, bool)
    chosen[order[np.cumsum(answers) - answers]] = True
    for (free, rows), start in zip(solutions, starts, strict=False):
        if (taken := rows[chosen[start : start + rows.size]]).size:
            for field in members(free):
                change[field, taken] = True
    return change, unsolved


def _merits(
    rules: RuleSet,
    values: Floats,
    missing: Mask,
    solutions: list[Solutions],
    starts: Ints,
    is_tied: Mask,
    deadline: float,
    judge: Judge,
) -> Floats:
    """For each solution's rows in turn, the sum of the evidence against its reported values."""
    parts: list[Suspects] = []
    owners = []
    for (free, rows), start in zip(solutions, starts, strict=False):
        tied = is_tied[start : start + rows.size].nonzero()[0]
        if not tied.size:
            continue
        rows, fields = rows[tied], list(members(free))
        records, is_late = values[:, rows], is_hard(free) and time.monotonic() > deadline
        for field in fields:
            limits = None if is_late else rules.interval(records, field, free)
            if limits is None:
                limits = np.repeat([[-np.inf], [np.inf]], rows.size, axis=1)
            other = records[sum(fields) - field] if len(fields) == 2 else np.full(rows.size, np.nan)
            parts.append(Suspects(np.full(rows.size, field), rows, limits[0], limits[1], other))
            owners.append(start + tied)
    if not parts:
        return np.zeros(is_tied.size)
    suspects = Suspects._make(map(np.concatenate, zip(*parts, strict=True)))
    reported = ~missing[suspects.fields, suspects.rows]
    with np.errstate(all="ignore"):
        found = judge(Suspects._make(column[reported] for column in suspects))
    merit = np.bincount(np.concatenate(owners)[reported], np.nan_to_num(found), is_tied.size)
    return merit.astype(float)
