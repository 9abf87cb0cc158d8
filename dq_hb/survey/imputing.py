"""What a period's flags and decisions mean for its imputation."""

from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np

from dq_hb.edits.panel import Panel
from dq_hb.imputation.chain import Chain
from dq_hb.imputation.result import Imputation
from dq_hb.stats import Mask

if TYPE_CHECKING:
    from dq_hb.survey.review import Review


def impute(review: "Review", chain: Chain, corrected: Panel) -> Imputation:
    """Flags that no decision settles are in doubt, and what a reviewer decided is locked."""

    def no_cells() -> Mask:
        return np.zeros(len(corrected), bool)

    flagged, locked = defaultdict[str, Mask](no_cells), defaultdict[str, Mask](no_cells)
    for found in review.result.findings.values():
        if found.result and found.check.severity != "info":
            rows = np.setdiff1d(found.result.flagged_rows, [*review.settled(found)]).astype(int)
            for column, marks in found.result.suspects(rows).items():
                flagged[column][rows[marks]] = True
    for cell, entry in review.decisions.items():
        # To correct a value to missing is to ask for one.
        locked[cell.column][cell.row] = entry.action == "confirm" or entry.new is not None
    rules, weight = review.archive.suite.hard_rules, review.survey.weight
    return chain.apply(corrected, rules, flagged=flagged, weight=weight, locked=locked)
