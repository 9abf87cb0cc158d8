"""`Rules` joins an edit to the imputers, and so stands above both."""

from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from dq_hb.edits.rules.edit import F, RulesEdit


class Rules(RulesEdit):
    """Balance, linear, categorical and if-then rules, with Fellegi-Holt error localisation.

    Attributes:
        rules: The rules as a list, as text with one to a line, or by name.
        tolerance: How far rounding may leave a sum from what a rule says, in the reported unit.
        weights: How reliable some fields are. The default is 1, and the lightest set is changed.
        time_limit: The seconds that localising may take for hard records, in all.

    Examples:
        >>> import pandas as pd
        >>> rules = Rules(["goods + services == total", "goods >= 0"], weights={"total": 2})
        >>> firms = pd.DataFrame({"goods": [40, -25], "services": [60, 30], "total": [100, 55]})
        >>> rules.run(firms).flags.field.tolist()
        ['goods']
        >>> rules.repair(firms).goods.tolist() == [40, 25]
        True
    """

    kind: ClassVar[str] = "rules"

    def repair(self, table: F, *, seed: int = 0) -> F:
        """A new table in which every rule holds, and only the cells that `locate` marks differ.

        Values that the rules force are deduced, others come from the nearest record that passes,
        and those are then moved as little as the rules allow.
        """
        # Imported here, so that `import dq_hb` does not wait for the imputers.
        from dq_hb.imputation.chain import REPAIR, Chain

        repaired: F = Chain(REPAIR, seed=seed).run(table, rules=self).table
        return repaired


def read_rules(paths: Sequence[Path]) -> Rules:
    """The rules of several files as one set, so that errors are located against all at once."""
    rules = [rule for path in paths for rule in Rules.load(path).rules]
    return Rules(list(dict.fromkeys(rules)))
