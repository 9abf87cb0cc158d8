"""What a period's flags and decisions mean for its imputation."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from dq_hb.data.panel import Panel
from dq_hb.edits.rules.edit import hard_rules
from dq_hb.imputation.chain import Chain
from dq_hb.imputation.result import Imputation
from dq_hb.stats import Mask

if TYPE_CHECKING:
    from dq_hb.survey.review.review import Review


def impute(review: "Review", chain: Chain, corrected: Panel) -> Imputation:
    """Flags that no decision settles are in doubt, and what a reviewer decided is locked."""

    def no_cells() -> Mask:
        return np.zeros(len(corrected), bool)

    flagged, locked = defaultdict[str, Mask](no_cells), defaultdict[str, Mask](no_cells)
    for found in review.result.findings.values():
        # Being new is no sign that a value is wrong, and a blank is a hole already.
        if found.check.asks_for_review and not found.check.edit.judges_blanks:
            for column, rows in review.unsettled_cells(found).items():
                flagged[column][rows] = True
    for cell, entry in review.decisions.items():
        if entry.action == "closed":
            for column in review.units.columns:
                locked[column][cell.row] = True
        # To say that a value is late, or to correct it to missing, is to ask for one.
        elif entry.action == "confirm" or entry.new is not None:
            locked[cell.column][cell.row] = True
    rules, weight = hard_rules(review.archive.suite), review.survey.weight
    return chain.apply(corrected, rules, flagged=flagged, weight=weight, locked=locked)
