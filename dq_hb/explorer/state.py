"""What one browser tab is looking at."""

from collections.abc import Iterator
from contextlib import contextmanager

from shiny import reactive, req

from dq_hb.errors import describe
from dq_hb.explorer.analysis import Analysis


class State:
    """Only what worked is kept, so a bad file or parameter leaves the last results in place.

    Attributes:
        problems: What went wrong, by the place on the page where it is shown.
        taken_up: The name of the suite's check that is being tuned.
        decided: Grows with each decision.
    """

    def __init__(self) -> None:
        self.latest: reactive.Value[Analysis | None] = reactive.Value(None)
        self.problems = {place: reactive.Value("") for place in ("data", "edit", "budget", "unit")}
        self.taken_up: reactive.Value[str | None] = reactive.Value(None)
        self.decided = reactive.Value(0)

    def analysis(self) -> Analysis:
        """Until there is one, whatever asks for it stays blank."""
        analysis = self.latest()
        req(analysis)
        assert analysis
        return analysis

    @contextmanager
    def reporting(self, place: str) -> Iterator[None]:
        """Show any error in its place. Shiny would end the session."""
        try:
            yield
            self.problems[place].set("")
        except Exception as error:
            self.problems[place].set(describe(error))
