"""Rules that multiply columns. They are checked exactly, but solved only a field at a time."""

from collections.abc import Iterator

import numpy as np

from dq_hb.logic.atoms import (
    Clause,
    Linear,
    Polynomial,
    breaks,
    fields_of,
    holds,
    members,
)
from dq_hb.logic.edges import just_inside
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats, Mask


def in_broken_products(rules: RuleSet, records: Floats) -> Mask:
    """The cells of each clause with a product that a record breaks."""
    cells = np.zeros(records.shape, bool)
    for clause in rules.products:
        cells[list(members(fields_of(clause)))] |= breaks(clause, records)
    return cells


def in_upset_products(rules: RuleSet, records: Floats, to_change: Mask) -> Mask:
    """The cells of each clause with a product that changing some cells may break, and so on."""
    known = np.isfinite(records)
    values = np.where(known, records, 0)
    cells = np.zeros(records.shape, bool)
    changing = to_change
    while True:
        for clause in rules.products:
            fields = list(members(fields_of(clause)))
            upset = known[fields].all(axis=0)
            for atom in clause:
                upset &= changing[list(members(atom.fields))].any(axis=0) | ~atom.holds(values)
            cells[fields] |= upset
        if not (cells & ~changing).any():
            return cells
        changing = changing | cells


def forced_values(rules: RuleSet, records: Floats, field: int) -> Floats:
    """The value of a missing field where it is the one unknown of an equality, and else NaN."""
    known = np.isfinite(records)
    values = np.where(known, records, 0)
    forced = np.full(records.shape[1], np.nan)
    for clause in rules.products:
        match [atom for atom in clause if atom.fields & (1 << field)]:
            case [Polynomial(sense="==") as equality]:
                others = tuple(atom for atom in clause if atom is not equality)
                alone = known[list(members(fields_of(clause) & ~(1 << field)))].all(axis=0)
                binding = alone & ~holds(others, values) & np.isnan(forced)
                forced[binding] = equality.root(values[:, binding], field)
    return forced


def mended_values(rules: RuleSet, records: Floats, field: int, *, whole: bool) -> Floats:
    """The nearest value of a field with which all of its clauses hold, or NaN if none is found.

    A `whole` number is taken if one will do.
    """
    clauses = [clause for clause in rules.clauses if fields_of(clause) & (1 << field)]
    edges = list(_edges(clauses, np.nan_to_num(records, posinf=0, neginf=0), field))
    nearest = _nearest_that_passes(clauses, records, field, edges)
    if not whole:
        return nearest
    rounded = _nearest_that_passes(clauses, records, field, [np.floor(nearest), np.ceil(nearest)])
    return np.where(np.isnan(rounded), nearest, rounded)


def _edges(clauses: list[Clause], records: Floats, field: int) -> Iterator[Floats]:
    """The values of a field at which some atom starts to hold."""
    for atom in dict.fromkeys(atom for clause in clauses for atom in clause):
        if isinstance(atom, Linear | Polynomial) and atom.fields & (1 << field):
            polynomial = atom if isinstance(atom, Polynomial) else Polynomial.of_linear(atom)
            root = polynomial.root(records, field)
            if atom.sense == "<":
                margin = just_inside(root, atom.rounding)
                yield from (root - margin, root + margin)
            else:
                yield root


def _nearest_that_passes(
    clauses: list[Clause], records: Floats, field: int, candidates: list[Floats]
) -> Floats:
    nearest = np.full(records.shape[1], np.inf)
    trial = records.copy()
    for values in candidates:
        trial[field] = values
        passes = ~np.any([breaks(clause, trial) for clause in clauses], axis=0)
        better = passes & (np.abs(values - records[field]) < np.abs(nearest - records[field]))
        nearest[better] = values[better]
    return np.where(np.isinf(nearest), np.nan, nearest)
