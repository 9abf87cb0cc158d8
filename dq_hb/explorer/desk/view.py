"""What a browser tab shows, which is all in its address."""

from dataclasses import asdict, dataclass, fields, replace
from typing import Self
from urllib.parse import parse_qsl, urlencode


@dataclass(frozen=True)
class View:
    """The parts of an address's query. An empty one is left out.

    Attributes:
        survey: With no survey and period, the view is the list of them all.
        page: "totals", "edits", "trail" or "search". Without one, the view is the queue or a unit.
        edit: Narrows the queue to one check or group of checks.
        unit: The unit that is open.
        column: The total that is open.
        by: The columns of the total's breakdown, as a JSON list or one name.
        domain: The domain that is open.
        text: What is searched for.
        start: How many lines of the queue come before those that are shown.
    """

    survey: str = ""
    period: str = ""
    page: str = ""
    edit: str = ""
    unit: str = ""
    column: str = ""
    by: str = ""
    domain: str = ""
    text: str = ""
    start: str = ""

    @classmethod
    def at(cls, query: str) -> Self:
        names = {field.name for field in fields(cls)}
        return cls(**{name: part for name, part in parse_qsl(query.lstrip("?")) if name in names})

    @property
    def address(self) -> str:
        """The view's address, relative to the desk's."""
        return "?" + urlencode({name: part for name, part in asdict(self).items() if part})

    def but(self, **parts: str) -> Self:
        """This view, with some parts changed."""
        return replace(self, **parts)

    def of_period(self, **parts: str) -> "View":
        """Another view of the same period."""
        return View(self.survey, self.period, **parts)
