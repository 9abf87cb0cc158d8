"""The change in a total since an earlier period, split by its causes and by unit."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.groups import Groups
from dq_hb.survey.totals.current import Current
from dq_hb.survey.totals.sheet import Sheet, marked

# The amounts that add up to a change.
PARTS = (
    "continuing",
    "entries",
    "exits",
    "nonresponse",
    "corrections",
    "imputation",
    "adjustments",
)


class Role(IntEnum):
    """The part of a change that a row's amount belongs to."""

    CONTINUING = 0
    ENTRY_OR_EXIT = 1
    NONRESPONSE = 2
    ADJUSTMENT = 3


@dataclass(frozen=True)
class Change:
    """The current period against an earlier one, in the domains of one breakdown.

    A unit that has moved is an exit from one domain and an entry to another.

    Attributes:
        current: The period under review.
        groups: The domain of each of its rows.
        before: The earlier period.
        groups_before: The domain of each of its rows.
        successors: For each earlier row, its unit's current row, or -1. Merged units share one.
    """

    current: Current
    groups: Groups
    before: Sheet
    groups_before: Groups
    successors: Ints

    @cached_property
    def stays(self) -> Mask:
        """The earlier rows whose unit has a current row in the same domain."""
        domains_now = np.append(self.groups.codes.astype(np.intp), -1)[self.successors]
        stays: Mask = domains_now == self.groups_before.codes
        return stays

    @cached_property
    def roles(self) -> Ints:
        """The role of each current row's reported amount."""
        roles = np.full(len(self.current.sheet), Role.ENTRY_OR_EXIT)
        roles[self.successors[self.stays]] = Role.CONTINUING
        roles[self.current.sheet.is_adjustment] = Role.ADJUSTMENT
        return roles

    def roles_before(self, column: str) -> Ints:
        """The role of each earlier row's amount."""
        roles = np.where(self.stays, Role.CONTINUING, Role.ENTRY_OR_EXIT)
        missing = marked(self.current.figure(column).missing, self.successors)
        roles[missing & self.stays] = Role.NONRESPONSE
        roles[self._has_closed] = Role.ENTRY_OR_EXIT
        roles[self.before.is_adjustment] = Role.ADJUSTMENT
        return roles

    @cached_property
    def _has_closed(self) -> Mask:
        return marked(self.current.closed, self.successors)

    def previous(self, column: str) -> Floats:
        """Each domain's earlier total."""
        return self.groups_before.sum(self.before.amounts(column))

    def amounts_before(self, column: str) -> Floats:
        """What the unit of each current row added to the earlier total of the same domain."""
        amounts = self.before.amounts(column)[self.stays]
        return np.bincount(self.successors[self.stays], amounts, len(self.current.sheet)).astype(
            float
        )

    def parts(self, column: str) -> dict[str, Floats]:
        """Each of the `PARTS` in each domain."""
        sheet, figure = self.current.sheet, self.current.figure(column)
        reported, value = sheet.weighted(figure.reported), sheet.weighted(figure.value)
        # What a supplied final has changed counts as corrected.
        unimputed = np.where(figure.imputed, sheet.weighted(figure.corrected), value)
        now = _sums_by_role(reported, self.groups, self.roles)
        then = _sums_by_role(
            self.before.amounts(column), self.groups_before, self.roles_before(column)
        )
        change = now - then
        return {
            "continuing": change[Role.CONTINUING],
            "entries": now[Role.ENTRY_OR_EXIT],
            "exits": 0 - then[Role.ENTRY_OR_EXIT],
            "nonresponse": change[Role.NONRESPONSE],
            "corrections": self.groups.sum(unimputed - reported),
            "imputation": self.groups.sum(value - unimputed),
            "adjustments": change[Role.ADJUSTMENT],
        }


def _sums_by_role(amounts: Floats, groups: Groups, roles: Ints) -> Floats:
    sums = np.bincount(roles * groups.count + groups.codes, amounts, len(Role) * groups.count)
    return sums.astype(float).reshape(len(Role), groups.count)
