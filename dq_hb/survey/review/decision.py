"""What a reviewer says about one value."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Literal

import polars as pl
from pydantic import Field

from dq_hb.engine.model import Model
from dq_hb.errors import ReviewError
from dq_hb.survey.archive.entries import MISSING, spell
from dq_hb.survey.archive.ledger import whoami


class Decision(Model):
    """A reviewer's word on one value.

    Attributes:
        action: "confirm" the value, "correct" it, or "withdraw" an earlier decision. A unit that
            sent nothing may be "closed", and a value that is not there may be "late".
        unit: The unit's key, with its parts joined by "/".
        note: Why.
        column: Needed unless just one of the unit's columns is flagged, or the decision is on
            the unit's being absent or new.
        new: The corrected value, or "missing".
        was: The value that was reviewed. It is needed if the respondent has resubmitted.
        who: The reviewer. The default is DQ_HB_USER, or else the login name.
        place: Where the decision was written, for messages.
        replaces: The number of the decision that this one is to replace, which is needed if that is
            a colleague's. With 0, the reviewer saw none, and none may be replaced.
    """

    action: Literal["confirm", "correct", "withdraw", "closed", "late"] = Field(kw_only=False)
    unit: str = Field(kw_only=False)
    note: str = Field(pattern=r"\S", kw_only=False)
    column: str | None = None
    new: str | int | float | None = None
    was: str | int | float | None = None
    who: str | None = None
    place: str | None = None
    replaces: int | None = None

    def model_post_init(self, context: Any, /) -> None:
        if (self.action == "correct") != (self.new is not None):
            raise ValueError("a new value goes with correct, and with nothing else")

    def entry(
        self, period: str, unit: Sequence[str | None], column: str, value: object, kind: pl.DataType
    ) -> dict[str, Any]:
        """The record of this decision on a cell that holds `value`."""
        new = value if self.new is None else value_of(self.new, kind)
        if self.action == "correct":
            if isinstance(new, float) and not math.isfinite(new):
                raise ReviewError(f"the new value should be finite, not {new}")
            if is_same(new, value):
                raise ReviewError(f"{column} is {spell(value)} already. Confirm it instead.")
        return {
            "period": period,
            "who": (self.who or "").strip() or whoami(),
            "unit": list(unit),
            "column": column,
            "action": self.action,
            "old": spell(value),
            "new": spell(new),
            "note": self.note.strip(),
        }


def value_of(given: str | int | float, kind: pl.DataType) -> str | float | Decimal | None:
    """What a reviewer wrote, as a value for a column of that type."""
    if str(given).strip().lower() == MISSING:
        return None
    if not kind.is_numeric():
        return spell(given)
    try:
        number = float(given)
    except ValueError:
        raise ReviewError(
            f"{given!r} is no plain number. Write it like 1234.5, or write {MISSING}."
        ) from None
    # Integers and decimals may have more digits than a float.
    return number if kind.is_float() or not math.isfinite(number) else Decimal(str(given).strip())


def is_same(ours: object, theirs: object) -> bool:
    # A spreadsheet keeps 15 digits.
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-14)
    return ours == theirs
