"""What the page's address holds, so that a reload or a link gives the same view."""

import json
from typing import Any, Self
from urllib.parse import parse_qsl, urlencode

from pydantic import Field

from dq_hb.engine.model import Model
from dq_hb.errors import DefinitionError, located
from dq_hb.reading.layout import Layout

_AS_JSON = ("tuned", "key", "layout")


class Address(Model):
    """The query of an address.

    Attributes:
        edit: The name of the check on show.
        tuned: The `differences` of the draft.
        upload: The name of the uploaded file, which does not outlast its tab.
        key: For files, the key, if it was chosen by hand.
        lag: For files, how many periods lie between them.
        layout: For files, how they are read.
    """

    survey: str | None = None
    period: str | None = None
    edit: str | None = None
    tab: str | None = None
    stratum: str = ""
    tuned: dict[str, dict[str, Any]] = Field(default_factory=dict)
    upload: str | None = None
    key: tuple[str, ...] = ()
    lag: int = Field(default=1, ge=1)
    layout: Layout = Field(default_factory=Layout)

    @classmethod
    def parse(cls, query: str) -> Self:
        """Read a query. What is not ours, as a proxy may add, is passed over."""
        pairs = parse_qsl(query.removeprefix("?"))
        fields: dict[str, Any] = {name: text for name, text in pairs if name in cls.model_fields}
        with located("This page's address is damaged"):
            for name in fields.keys() & _AS_JSON:
                try:
                    fields[name] = json.loads(fields[name])
                except ValueError:
                    raise DefinitionError(f"{name} is cut short") from None
            return cls(**fields)

    @property
    def query(self) -> str:
        fields = self.settings()
        for name in fields.keys() & _AS_JSON:
            fields[name] = json.dumps(fields[name], separators=(",", ":"))
        return f"?{urlencode(fields, safe=':,')}"


def desk_address(survey: str, period: str, unit: str | None = None) -> str:
    """The review desk's page of a period or a unit, relative to the tuning pages."""
    query = {"survey": survey, "period": period} | ({"unit": unit} if unit else {})
    return f"../?{urlencode(query)}"
