"""What the linear rules imply once some fields are free. None of it depends on the data."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from dq_hb.logic.atoms import (
    Clause,
    Linear,
    Matrix,
    is_linear,
    linear_among,
    linked,
    members,
)
from dq_hb.logic.elimination import TooHardError, eliminate

# A set of more fields than this does not fit in NumPy's integers, and needs Python's.
_MOST_FIELDS_IN_INT64 = 62


class Projection(NamedTuple):
    """The atoms that some free fields leave behind, fewest fields first, and each one's fields."""

    matrix: Matrix
    fields: NDArray[Any]


@dataclass(frozen=True, eq=False)
class Projections:
    """The linear rules, with a cache of their projections.

    Attributes:
        links: The sets of fields that some atom ties together.
        set_dtype: The type of an array that can hold sets of these rules' fields.
    """

    atoms: list[Linear]
    links: set[int]
    set_dtype: type
    _cache: dict[tuple[int, frozenset[Linear]], Projection | None] = field(default_factory=dict)

    @classmethod
    def of(cls, clauses: Sequence[Clause], field_count: int) -> Self:
        atoms = linear_among([clause[0] for clause in clauses if is_linear(clause)])
        links = {atom.fields for atom in atoms if atom.fields.bit_count() > 1}
        fits = field_count <= _MOST_FIELDS_IN_INT64
        return cls(atoms, links, np.int64 if fits else object)

    def implied(self, free: int, chosen: Sequence[Linear] = ()) -> list[Projection]:
        """What the other fields must satisfy, if the `chosen` atoms are to hold as well.

        Fields that share no rule are eliminated apart, which lets many sets share the work.
        """
        links = {fields & free for fields in self.links} | {atom.fields & free for atom in chosen}
        projections = []
        for group in linked(links | {1 << number for number in members(free)}):
            key = group, frozenset(atom for atom in chosen if atom.fields & group)
            if key not in self._cache:
                self._cache[key] = self._project(*key)
            projection = self._cache[key]
            if projection is None:
                raise TooHardError
            if projection.fields.size:
                projections.append(projection)
        return projections

    def _project(self, free: int, chosen: frozenset[Linear]) -> Projection | None:
        """Eliminate the free fields. None stands for too hard, so that it is not tried again."""
        involved = [atom for atom in self.atoms if atom.fields & free]
        try:
            implied = eliminate([*involved, *chosen], free)
        except TooHardError:
            return None
        implied.sort(key=lambda atom: (atom.fields.bit_count(), atom.terms))
        fields = [atom.fields for atom in implied]
        return Projection(Matrix.of(implied), np.array(fields, self.set_dtype))
