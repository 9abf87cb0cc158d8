"""Reading the decisions in a review sheet that has been handed back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dq_hb.errors import DqHbError, ReviewError, counted, located, suggest
from dq_hb.reading.cells import numbers_and_text
from dq_hb.reading.columns import require_columns, tidy_text
from dq_hb.reading.files import read_cells
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.report.review_sheet import ACTIONS, REVIEW_SHEET, STILL_OPEN
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.archive.entries import MISSING, column_like, rows_of, spell
from dq_hb.survey.review.decision import Decision, is_same, value_of
from dq_hb.survey.review.decisions import SHEET, refusals_of
from dq_hb.survey.review.review import Review
from dq_hb.survey.review.typed_numbers import as_typed

_REQUIRED = ("unit", "column", "value", "decision", "new value", "note", "survey", "period")
# Sheets that earlier releases wrote lack some of these.
_OPTIONAL = ("other column", "reviewer", "replaces", "delivery")
_OTHER_SPELLINGS = {"confirmed": "confirm", "corrected": "correct"}


@dataclass(frozen=True)
class _Row:
    """A row of the sheet.

    Attributes:
        number: What a spreadsheet shows beside it.
        cells: The text under each heading, which is empty for a blank cell.
        has_number: Whether the spreadsheet holds the new value as a number, and not as text.
    """

    number: int
    cells: dict[str, str]
    has_number: bool

    def __getitem__(self, heading: str) -> str:
        return self.cells.get(heading, "")

    @property
    def is_filled_in(self) -> bool:
        return any(self[name] for name in ("decision", "new value", "other column", "note"))


class _Mistakes:
    """What is wrong with a sheet's rows, so that a reviewer can mend them all at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.by_row: dict[int, str] = {}

    def place(self, row: _Row) -> str:
        return f"{self.path.name}, row {row.number}"

    def add(self, row: _Row, sentence: str) -> None:
        self.by_row.setdefault(row.number, f"{self.place(row)}: {sentence}")

    @contextmanager
    def catching(self, row: _Row) -> Iterator[None]:
        try:
            yield
        except DqHbError as error:
            self.add(row, str(error))

    def raise_any(self) -> None:
        if self.by_row:
            lead = f"Nothing was recorded. Mend {counted(len(self.by_row), 'row')} of {self.path}:"
            raise ReviewError("\n".join([lead, *(self.by_row[n] for n in sorted(self.by_row))]))


def read_review_sheet(path: Path, archive: Archive, who: str | None) -> dict[str, list[Decision]]:
    """The decisions in a filled-in review sheet, by period. Rows left blank are passed over.

    Raises:
        ReviewError: Some rows make no sense, or would be refused. The message has every one.
    """
    mistakes = _Mistakes(path)
    by_period = {}
    for period, rows in _by_period(_rows_in(path), archive, mistakes).items():
        try:
            review = Review(archive, period)
        except DqHbError as error:
            for row in rows:
                if row.is_filled_in:
                    mistakes.add(row, str(error))
            continue
        if decisions := _decisions_in(rows, review, who, mistakes):
            by_period[period] = decisions
    mistakes.raise_any()
    return by_period


def _rows_in(path: Path) -> list[_Row]:
    # Not `read_table`, which would take a last row with only a note for a footnote.
    cells = read_cells(path, Layout(sheet=REVIEW_SHEET), _REQUIRED)
    spellings = respelling(cells.names, _OPTIONAL)
    names = [spellings.get(name, name) for name in cells.names]
    headings = [*_REQUIRED, *(name for name in _OPTIONAL if name in names)]
    with located(cells.place):
        require_columns(names, headings)
    columns = {name: cells.columns[names.index(name)] for name in headings}
    texts = [
        tidy_text(column, is_label=name in ("unit", "period", "replaces")).fill_null("")
        for name, column in columns.items()
    ]
    numbers, _ = numbers_and_text(columns["new value"])
    return [
        _Row(
            number=cells.first_row + index,
            cells=dict(zip(headings, row, strict=True)),
            has_number=numbers is not None and numbers[index] is not None,
        )
        for index, row in enumerate(zip(*texts, strict=True))
        if any(row)
    ]


def _by_period(rows: list[_Row], archive: Archive, mistakes: _Mistakes) -> dict[str, list[_Row]]:
    """The rows of each period. One that a reviewer added is of the sheet's only period."""
    survey = archive.survey.name
    surveys = {row["survey"] for row in rows} - {""}
    if surveys and survey not in surveys:
        raise ReviewError(f"{mistakes.path}: is for the survey {min(surveys)}, not {survey}")
    periods = {row["period"] for row in rows} - {""}
    only_period = min(periods) if len(periods) == 1 else ""
    by_period: dict[str, list[_Row]] = {}
    for row in rows:
        period = row["period"] or only_period
        with mistakes.catching(row):
            if row["survey"] not in ("", survey):
                raise ReviewError(f"is for the survey {row['survey']}, not {survey}")
            if period:
                by_period.setdefault(archive.calendar.parse(period), []).append(row)
            elif row.is_filled_in:
                raise ReviewError("needs the period")
    return by_period


def _decisions_in(
    rows: list[_Row], review: Review, who: str | None, mistakes: _Mistakes
) -> list[Decision]:
    """The decisions in one period's rows, each of which is tried as if it were being recorded."""
    units = rows_of(review.units, review.survey.key, [row["unit"] for row in rows])
    # Reviewers' own rows name no delivery, and are of the one that the others name.
    is_current = {row["delivery"] for row in rows} - {""} == {review.inputs.responses}
    reader = _RowReader(review, units, is_current, who)
    decisions = []
    for row in rows:
        with mistakes.catching(row):
            if decision := reader.decision_in(row, mistakes.place(row)):
                decisions.append(decision)
    rows_by_place: dict[str | None, _Row] = {mistakes.place(row): row for row in rows}
    for decision, why in refusals_of(review, decisions, SHEET):
        mistakes.add(rows_by_place[decision.place], why)
    return decisions


@dataclass(frozen=True)
class _RowReader:
    """Turns one period's rows into decisions.

    Attributes:
        review: The period as it stands.
        units: The rows in it of each unit that the sheet names.
        is_current: Whether the sheet is known to have been made from the present delivery.
        who: The reviewer, where a row names none.
    """

    review: Review
    units: dict[str, list[int]]
    is_current: bool
    who: str | None

    def decision_in(self, row: _Row, place: str) -> Decision | None:
        """What a row decides, if anything. One that makes no sense is a `ReviewError`."""
        if self.is_current and not row["decision"] and not row["new value"]:
            self._require_value_unchanged(row)
        if not row.is_filled_in:
            return None
        action = _action_in(row)
        if faults := list(_faults(row, action)):
            raise ReviewError("; ".join(faults))
        if action == STILL_OPEN:
            return None
        column = row["other column"] or row["column"]
        if row["other column"]:
            self._require_value_unchanged(row)  # or its reason to correct another may have gone
        was = None if row["other column"] else row["value"]
        if not was and self.is_current:
            was = self._value_now(row["unit"], column)
        return Decision(
            action=action,
            unit=row["unit"],
            note=row["note"],
            column=column or None,
            new=self._new_value(row, column),
            was=was or None,
            who=row["reviewer"] or self.who,
            place=place,
            replaces=int(row["replaces"]) if row["replaces"] else None,
        )

    def _new_value(self, row: _Row, column: str) -> str | None:
        units = self.review.units
        spelling = column_like(column, units)
        is_amount = not column or (spelling and units[spelling].dtype.is_numeric())
        if row["new value"] and is_amount and not row.has_number:
            return as_typed(row["new value"], self.review.archive, self.review.period)
        return row["new value"] or None

    def _value_now(self, unit: str, column: str) -> str | None:
        """A cell as the sheet spells it, or None if the names do not tell which cell it is."""
        rows = self.units.get(unit, [])
        spelling = column_like(column, self.review.units)
        if len(rows) != 1 or not spelling:
            return None
        return spell(self.review.units[rows[0], spelling]) or MISSING

    def _require_value_unchanged(self, row: _Row) -> None:
        now = self._value_now(row["unit"], row["column"])
        if now is None or row["value"] in ("", now):
            return
        dtype = self.review.units[str(column_like(row["column"], self.review.units))].dtype
        if is_same(value_of(row["value"], dtype), value_of(now, dtype)):
            return
        if self.is_current:
            raise ReviewError(
                f"its value has been changed from {now}. Put that back, and write a correction "
                "under 'new value'."
            )
        raise ReviewError(f"{row['column']} is now {now}, not the {row['value']} that was reviewed")


def _action_in(row: _Row) -> Any:
    """A row's decision as a word, which is empty if it has none."""
    # A new value with no decision beside it can only be a correction.
    is_correction = row["new value"] or row["other column"]
    written = row["decision"].lower() or ("correct" if is_correction else "")
    return _OTHER_SPELLINGS.get(written, written)


def _faults(row: _Row, action: str) -> Iterator[str]:
    """What is wrong with a row that was filled in, whatever the data."""
    if not action:
        yield f"has a note but no decision. Choose one, or {STILL_OPEN} if it is still undecided."
        return
    if action not in ACTIONS:
        yield f"unknown decision {action!r}. {suggest(action, ACTIONS)}"
    elif action != "correct" and (row["new value"] or row["other column"]):
        yield f"a new value or other column goes with correct, not with {action}"
    elif action == "correct" and not row["new value"]:
        yield f"needs the new value, or the word {MISSING}"
    if action == STILL_OPEN:
        return
    if not row["note"]:
        yield "needs a note that says why"
    if not row["unit"]:
        yield "needs the unit"
    if row["replaces"] and not row["replaces"].isdecimal():
        yield f"replaces should be the number of a decision, not {row['replaces']!r}"
