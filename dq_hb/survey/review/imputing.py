"""What a period's flags and decisions mean for its imputation."""

from collections import defaultdict

import numpy as np

from dq_hb.edits.rules.blanks import allowed_blanks
from dq_hb.edits.rules.edit import hard_rules
from dq_hb.engine.suite import SuiteResult
from dq_hb.imputation.chain import Chain
from dq_hb.imputation.result import Imputation
from dq_hb.stats import Mask
from dq_hb.survey.review.settling import unsettled_cells
from dq_hb.survey.review.snapshot import Snapshot
from dq_hb.survey.store.entries import Action


def impute(snapshot: Snapshot, result: SuiteResult, chain: Chain) -> Imputation:
    """Impute the corrected values. Unsettled flags are in doubt, and decided values are locked."""
    archive = snapshot.archive
    panel = snapshot.panel.revised(snapshot.corrected)
    rules = hard_rules(archive.suite)
    locked = _locked_cells(snapshot)
    checks = [finding.check for finding in result.findings.values() if finding.result]
    for column, blanks in allowed_blanks(checks, panel, rules).items():
        locked[column] |= blanks
    return chain.apply(
        panel,
        rules,
        flagged=_cells_in_doubt(result, len(snapshot.units)),
        weight=archive.survey.weight,
        locked=locked,
    )


def _cells_in_doubt(result: SuiteResult, size: int) -> dict[str, Mask]:
    in_doubt = _no_cells(size)
    for finding in result.findings.values():
        # Being new is no sign that a value is wrong, and a blank is a hole already.
        if finding.check.asks_for_review and not finding.check.edit.judges_blanks:
            for column, rows in unsettled_cells(finding).items():
                in_doubt[column][rows] = True
    return in_doubt


def _locked_cells(snapshot: Snapshot) -> dict[str, Mask]:
    locked = _no_cells(len(snapshot.units))
    standing = snapshot.fates.standing
    if closures := standing.saying(Action.CLOSED):
        for column in snapshot.units.columns:
            locked[column][closures.rows] = True
    # To say that a value is late, or to correct it to missing, is to ask for one.
    has_value = standing.entries.table["new"].is_not_null().to_numpy()
    given = standing.only(standing.has_action(Action.CONFIRM) | has_value)
    for column, rows in given.rows_by_column().items():
        locked[column][rows] = True
    return locked


def _no_cells(size: int) -> defaultdict[str, Mask]:
    return defaultdict(lambda: np.zeros(size, bool))
