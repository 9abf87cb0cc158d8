"""What one browser tab is looking at."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from shiny import reactive, req

from dq_hb.errors import describe
from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.dataset import Dataset

# The places on the page where a problem can be shown.
Place = Literal["data", "edit", "budget", "unit"]


class State:
    """A tab's reactive values.

    Only what worked is kept, so a bad file or parameter leaves the last results in place.

    Attributes:
        latest: The last analysis that could be made.
        problems: What went wrong, by the place on the page where it is shown.
        check_name: The name of the suite's check that is being tuned, or None for a new edit.
    """

    def __init__(self) -> None:
        self.latest: reactive.Value[Analysis | None] = reactive.Value(None)
        self.problems = {place: reactive.Value("") for place in get_args(Place)}
        self.check_name: reactive.Value[str | None] = reactive.Value(None)
        self._decisions_made = reactive.Value(0)

    def analysis(self) -> Analysis:
        """The latest analysis. Until there is one, whatever asks for it stays blank."""
        analysis = self.latest()
        req(analysis)
        assert analysis
        return analysis

    def dataset(self) -> Dataset | None:
        """The dataset that is open, if any is."""
        analysis = self.latest()
        return analysis.dataset if analysis else None

    def follow_decisions(self) -> None:
        """Have the output that calls this drawn again after each decision."""
        self._decisions_made()

    def note_decision(self) -> None:
        self._decisions_made.set(self._decisions_made() + 1)

    @contextmanager
    def reporting(self, place: Place) -> Iterator[None]:
        """Show any error in its place on the page, where Shiny would end the session."""
        try:
            yield
            self.problems[place].set("")
        except Exception as error:
            self.problems[place].set(describe(error))
