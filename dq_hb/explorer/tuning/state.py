"""What one browser tab is looking at."""

from shiny import reactive, req

from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.dataset import Dataset
from dq_hb.explorer.tuning.draft import Draft
from dq_hb.explorer.tuning.view import View, carried_over


class State:
    """A tab's reactive values.

    Only what worked is kept, so a bad file or parameter leaves the last results in place.

    Attributes:
        latest: The last view that could be made.
        dataset: Its dataset, for what need not follow each change of a setting.
    """

    def __init__(self) -> None:
        self.latest: reactive.Value[View | None] = reactive.Value(None)
        self.dataset: reactive.Value[Dataset | None] = reactive.Value(None)
        self._last_decision = reactive.Value(0)

    def view(self) -> View:
        """The latest view. Until there is one, whatever asks for it stays blank."""
        view = self.latest()
        req(view)
        assert view
        return view

    def analysis(self) -> Analysis:
        return self.view().analysis

    def show(self, view: View) -> None:
        self.latest.set(view)
        self.dataset.set(view.analysis.dataset)
        self.note_decisions()

    def open(self, dataset: Dataset) -> None:
        """Show another dataset, with as much of the tuning as applies to it."""
        self.show(carried_over(dataset, self.latest()))

    def tune(self, draft: Draft, stratum: str | None = None) -> None:
        """Show the same dataset by another draft, and by default the same stratum."""
        before = self.analysis()
        self.show(View.of(before.dataset, draft, before.stratum if stratum is None else stratum))

    def catch_up(self) -> None:
        """Take in what has been decided or delivered since, by anyone."""
        with reactive.isolate():
            if before := self.dataset():
                before.catch_up()
                self.note_decisions()
                if (dataset := before.renewed()) is not before:
                    self.open(dataset)

    def note_decisions(self) -> None:
        """Draw again what follows the decisions, if the dataset has read any more."""
        number = self.analysis().dataset.last_decision
        if number != self._last_decision():
            self._last_decision.set(number)

    def follow_decisions(self) -> None:
        """Have the output that calls this drawn again after each decision."""
        self._last_decision()
