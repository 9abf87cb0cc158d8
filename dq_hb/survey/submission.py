"""One period as a source holds it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Submission:
    """One period as a source holds it, with its tables in the store.

    Attributes:
        version: The stored table of its respondents.
        parts: The stored tables of its "others", which are no respondents, and of its "types".
        preliminary: Whether some row fails the survey's `final_if`.
        origin: The file or files that it was read from.
        problems: For each column that stayed text, why.
        notes: Sentences on what was left out or merged.
        decimal: The decimal mark of its numbers, if anything tells, and all of its files agree.
    """

    version: str
    parts: dict[str, str]
    preliminary: bool
    origin: str
    problems: dict[str, str]
    notes: list[str]
    decimal: str | None = None
