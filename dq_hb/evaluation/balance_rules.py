"""The balances that `init` found, as checks and in words."""

from collections.abc import Sequence
from math import floor

from dq_hb.engine.check import Check
from dq_hb.errors import counted
from dq_hb.reading.guessing.balances import Balance
from dq_hb.rules import Rules

# The rest of a long form's balances are only counted.
_MOST_DESCRIBED = 10


def balance_checks(balances: Sequence[Balance]) -> list[Check]:
    """A soft check for each set of balances that share figures, named after its last total.

    Those must be judged together to tell which figure is wrong. The others may be in other units,
    and so need tolerances of their own.
    """
    checks: list[Check] = []
    for linked in _linked(balances):
        tolerance = max(balance.tolerance for balance in linked)
        rules = Rules([_rule(balance) for balance in linked], tolerance=tolerance)
        check = Check(rules, name=f"{linked[-1].total} balance")
        # Names in other alphabets can come to the same label. A suite numbers unnamed checks.
        is_taken = any(check.label == other.label for other in checks)
        checks.append(Check(rules) if is_taken else check)
    return checks


def _linked(balances: Sequence[Balance]) -> list[list[Balance]]:
    sets: list[list[Balance]] = []
    for balance in balances:
        figures = set(balance.figures)
        touched = [one for one in sets if any(figures & set(other.figures) for other in one)]
        sets = [one for one in sets if one not in touched]
        sets.append([*(other for one in touched for other in one), balance])
    return sets


def _rule(balance: Balance) -> str:
    def side(names: Sequence[str], sign: str) -> str:
        quoted = [f"`{name}`" for name in names]
        return f"sum({', '.join(quoted)})" if balance.blank_is_zero else f" {sign} ".join(quoted)

    taken_away = f" - {side(balance.subtracted, '-')}" if balance.subtracted else ""
    return f"{side(balance.added, '+')}{taken_away} == `{balance.total}`"


def describe_balances(balances: Sequence[Balance]) -> list[str]:
    """A sentence on each balance, and one on what becomes of a record that breaks it."""
    if not balances:
        return []
    notes = [_describe(balance) for balance in balances[:_MOST_DESCRIBED]]
    if rest := balances[_MOST_DESCRIBED:]:
        least = min(rest, key=lambda balance: balance.held / balance.judged)
        notes.append(
            f"The suite has {counted(len(rest), 'more balance')}, which each hold in "
            f"{_share(least)} of records or more."
        )
    notes.append("A record that breaks a balance is flagged, and does not block its period.")
    return notes


def _describe(balance: Balance) -> str:
    parts = " - ".join([" + ".join(balance.added), *balance.subtracted])
    rounding = f", to within {balance.tolerance:,.15g}" if balance.tolerance else ""
    blanks = " A blank part counts as zero." if balance.blank_is_zero else ""
    return (
        f"{balance.total} is {parts} in {_share(balance)} of "
        f"{counted(balance.judged, 'record')}{rounding}.{blanks}"
    )


def _share(balance: Balance) -> str:
    """Rounded down, so that 100% means every record."""
    return f"{floor(1000 * balance.held / balance.judged) / 10:g}%"
