"""What a reviewer says about one value."""

import math
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Literal

import polars as pl
from pydantic import Field

from dq_hb.engine.model import Converted, Model
from dq_hb.errors import ReviewError
from dq_hb.survey.archive.entries import MISSING, spell
from dq_hb.survey.archive.who import whoami
from dq_hb.survey.store.entries import Action

_ActionWord = Literal["confirm", "correct", "withdraw", "closed", "late"]
# A spreadsheet keeps 15 digits, so numbers that agree this closely count as the same.
_SPREADSHEET_PRECISION = 1e-14


class Decision(Model):
    """What a reviewer says about one value. `decide` records it.

    Attributes:
        action: "confirm" the value, "correct" it, or "withdraw" an earlier decision. A unit that
            sent nothing may be "closed", and a value that is not there may be "late".
        unit: The unit's key, with its parts joined by "/".
        note: The reason for the decision, which must not be blank.
        column: The value's column. It is needed unless just one of the unit's columns is flagged,
            or the decision is on the unit's being absent or new.
        new: The corrected value, or "missing". It goes with "correct", and with nothing else.
        was: The value that was reviewed. It is needed if the respondent has resubmitted.
        who: The reviewer. The default is DQ_HB_USER, or else the login name.
        place: Where the decision was written, such as a sheet's row, for messages.
        replaces: The number of the decision that this one is to replace, which is needed if that is
            a colleague's. With 0, the reviewer saw none, and none may be replaced.

    Examples:
        >>> from dq_hb.survey import Decision
        >>> Decision("confirm", "U09", "A new plant has opened")
        Decision(action='confirm', unit='U09', note='A new plant has opened')
        >>> Decision("correct", "U07", "In dollars", column="revenue", new=5300)
        Decision(action='correct', unit='U07', note='In dollars', column='revenue', new=5300)
    """

    action: Converted[Action, Action | _ActionWord] = Field(kw_only=False)
    unit: str = Field(kw_only=False)
    note: str = Field(pattern=r"\S", kw_only=False)
    column: str | None = None
    new: str | int | float | None = None
    was: str | int | float | None = None
    who: str | None = None
    place: str | None = None
    replaces: int | None = None

    def model_post_init(self, context: Any, /) -> None:
        is_correction = self.action is Action.CORRECT
        has_new_value = self.new is not None
        if is_correction != has_new_value:
            raise ValueError("a new value goes with correct, and with nothing else")

    def entry(
        self,
        period: str,
        unit: Sequence[str | None],
        column: str,
        value: object,
        dtype: pl.DataType,
    ) -> dict[str, Any]:
        """This decision as a row for the record, once it is known which cell it is about.

        Args:
            period: The cell's period.
            unit: The parts of its unit's key.
            column: Its column.
            value: What it holds.
            dtype: The column's type, by which the new value is read.

        Raises:
            ReviewError: The new value does not suit the column, or is the one that is there.
        """
        new = value if self.new is None else value_of(self.new, dtype)
        if self.action is Action.CORRECT:
            if isinstance(new, float) and not math.isfinite(new):
                raise ReviewError(f"the new value should be finite, not {new}")
            if is_same(new, value):
                raise ReviewError(f"{column} is {spell(value)} already. Confirm it instead.")
        reviewer = self.who.strip() if self.who else None
        return {
            "period": period,
            "who": reviewer or whoami(),
            "unit": list(unit),
            "column": column,
            "action": self.action.value,
            "old": spell(value),
            "new": spell(new),
            "note": self.note.strip(),
        }


def value_of(written: str | int | float, dtype: pl.DataType) -> str | float | Decimal | None:
    """What a reviewer wrote, as a value for a column of that type."""
    text = str(written).strip()
    if text.lower() == MISSING:
        return None
    if not dtype.is_numeric():
        return spell(written)
    try:
        number = float(written)
    except ValueError:
        raise ReviewError(
            f"{written!r} is no plain number. Write it like 1234.5, or write {MISSING}."
        ) from None
    if dtype.is_float() or not math.isfinite(number):
        return number
    return Decimal(text)  # integers and decimals may have more digits than a float


def is_same(written: object, held: object) -> bool:
    """Whether a value that a reviewer wrote is the one that a cell holds."""
    if isinstance(written, float) and isinstance(held, float):
        return math.isclose(written, held, rel_tol=_SPREADSHEET_PRECISION)
    return written == held
