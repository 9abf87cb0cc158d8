"""What all browser tabs share: the surveys, their open periods, and who is looking at what."""

from collections.abc import Sequence
from time import monotonic
from typing import NamedTuple

from dq_hb.errors import DataError, suggest
from dq_hb.explorer.desk.open_period import PeriodWatch
from dq_hb.explorer.desk.periods import PeriodsWatch
from dq_hb.explorer.desk.view import View
from dq_hb.survey.definition import Survey

# An open period holds its whole history in memory, so it is let go when nobody has looked for long.
_SECONDS_KEPT = 300


class Visitor(NamedTuple):
    name: str
    view: View


class Desk:
    """The surveys on offer.

    Attributes:
        periods: By survey, the watch on the states of its periods.
        visitors: By the id of its session, each open tab's reviewer and view.
    """

    def __init__(self, surveys: Sequence[Survey]) -> None:
        self.surveys = {survey.name: survey for survey in surveys}
        self.periods = {survey.name: PeriodsWatch(survey) for survey in surveys}
        self.visitors: dict[str, Visitor] = {}
        self._open: dict[tuple[str, str], PeriodWatch] = {}

    def survey(self, name: str) -> Survey:
        if name not in self.surveys:
            raise DataError(f"This desk has no survey {name!r}. {suggest(name, self.surveys)}")
        return self.surveys[name]

    def watch(self, view: View) -> PeriodWatch:
        """The watch on a view's period."""
        survey = self.survey(view.survey)
        period = survey.calendar.parse(view.period)
        oldest = monotonic() - _SECONDS_KEPT
        self._open = {name: one for name, one in self._open.items() if one.looked_at > oldest}
        if (survey.name, period) not in self._open:
            self._open[survey.name, period] = PeriodWatch(survey, period)
        return self._open[survey.name, period]

    def colleagues(self, session_id: str, view: View) -> dict[str, str]:
        """By unit, who else has it open in the view's period."""
        return {
            visitor.view.unit: visitor.name
            for other, visitor in sorted(self.visitors.items())
            if other != session_id
            and visitor.view.unit
            and visitor.view.of_period() == view.of_period()
        }
