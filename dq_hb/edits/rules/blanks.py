"""The blanks that a suite's rules take for answers, and that imputation must therefore leave."""

from collections.abc import Iterable

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.edits.rules.edit import RulesEdit
from dq_hb.engine.check import Check
from dq_hb.logic.atoms import is_blank
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats, Mask


def allowed_blanks(
    checks: Iterable[Check], panel: Panel, enforced: RulesEdit | None
) -> dict[str, Mask]:
    """By column, the blanks that the rules of some checks allow, however soft those are.

    The `enforced` rules are those that imputation meets. Where they speak of blanks, they decide.
    """
    decided = {enforced.subjects[field] for field in enforced.logic.optional} if enforced else set()
    allowed: dict[str, Mask] = {}
    for check in checks:
        if not (isinstance(check.edit, RulesEdit) and check.edit.logic.optional):
            continue
        logic = check.edit.logic
        records = check.edit.records(panel.table)
        blanks = is_blank(records) & ~logic.required_blanks(records)
        blanks &= ~is_silent(panel, logic, records)
        if check.row_condition:
            blanks &= check.row_condition.holds(panel.table)
        for field in logic.optional:
            name = logic.fields[field]
            if name not in decided:
                allowed[name] = allowed.get(name, False) | blanks[field]
    return allowed


def is_silent(panel: Panel, logic: RuleSet, records: Floats) -> Mask:
    """The units that did not respond to the rules' fields, so that their blanks are gaps."""
    is_empty = np.isnan(records[: len(logic.fields)])
    is_empty[logic.optional] |= is_blank(records[logic.optional])
    silent: Mask = np.asarray(is_empty.all(axis=0))
    if len(logic.optional) == len(logic.fields):  # then no answer at all may be a whole response
        silent &= np.isin(np.arange(len(panel)), panel.absent)
    return silent
