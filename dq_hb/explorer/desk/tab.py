"""One browser tab: its view, its reviewer, and what it was last told."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

from shiny import Session, reactive

from dq_hb.errors import DqHbError, ReviewError
from dq_hb.explorer.desk.desk import Desk, Visitor
from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.explorer.desk.periods import Periods
from dq_hb.explorer.desk.view import View
from dq_hb.explorer.desk.watch import Failure
from dq_hb.explorer.reviewer import signed_in

_SECONDS_BETWEEN_LOOKS = 0.25


@dataclass(frozen=True)
class Notice:
    """What came of the reviewer's last action.

    Attributes:
        cautions: What was recorded, but should be looked at again.
        totals_before: By corrected column, its total until then.
        update: Gives the period with the corrections.
    """

    tone: Literal["good", "warn", "bad"]
    sentences: Sequence[str]
    cautions: Sequence[str] = ()
    totals_before: dict[str, float] = field(default_factory=dict)
    update: Future[OpenPeriod | Failure] | None = None

    @property
    def period_after(self) -> OpenPeriod | None:
        """The period with the action's effect, once it has been checked again."""
        after = self.update.result() if self.update and self.update.done() else None
        return after if isinstance(after, OpenPeriod) else None


class Tab:
    """A tab's reactive values, which follow its address and the desk's watches.

    Attributes:
        period: The view's period, or None while it is being checked.
        periods: On the first page, each survey's periods.
        colleagues: By unit, who else has it open.
    """

    def __init__(self, desk: Desk, session: Session, first: View) -> None:
        self.desk = desk
        self.session = session
        self.view = reactive.Value(first)
        self.period: reactive.Value[OpenPeriod | Failure | None] = reactive.Value(None)
        self.periods: dict[str, reactive.Value[Periods | Failure | None]] = {
            name: reactive.Value(None) for name in desk.surveys
        }
        self.colleagues: reactive.Value[dict[str, str]] = reactive.Value({})
        self.notice: reactive.Value[Notice | None] = reactive.Value(None)

    def serve(self) -> None:
        # These two run before any output, which would otherwise show a view with another's period.
        @reactive.effect(priority=2)
        @reactive.event(self.session.input.address)
        def _follow_address() -> None:
            self.view.set(View.at(self.session.input.address()))
            self.notice.set(None)

        @reactive.effect(priority=1)
        @reactive.event(self.view)
        def _look_at_a_new_view() -> None:
            self.look()

        # It depends on nothing else, as Shiny prints a traceback when a due timer is cancelled.
        @reactive.effect
        def _keep_looking() -> None:
            reactive.invalidate_later(_SECONDS_BETWEEN_LOOKS)
            with reactive.isolate():
                self.look()

        self.session.on_ended(self._leave)

    def _leave(self) -> None:
        self.desk.visitors.pop(self.session.id, None)

    def look(self) -> None:
        """Take over what the desk now knows. Outputs are drawn again only if that has changed."""
        view = self.view()
        self.desk.visitors[self.session.id] = Visitor(self._name() or "A colleague", view)
        if not view.period:
            for name, watch in self.desk.periods.items():
                self.periods[name].set(watch.look())
            return
        try:
            self.period.set(self.desk.watch(view).look())
        except DqHbError as error:
            if self.period() != Failure(str(error)):
                self.period.set(Failure(str(error)))
        if (colleagues := self.desk.colleagues(self.session.id, view)) != self.colleagues():
            self.colleagues.set(colleagues)

    async def go(self, view: View) -> None:
        self.view.set(view)
        await self.session.send_custom_message("address", {"address": view.address})

    def open_period(self) -> OpenPeriod:
        """The period to act on."""
        period = self.period()
        if not isinstance(period, OpenPeriod):
            raise ReviewError(period.message if period else "The period is still being checked.")
        return period

    def reviewer(self) -> str:
        """In whose name to record something."""
        name = self._name()
        if not name:
            raise ReviewError("Give your name, at the top of the page.")
        return name

    def _name(self) -> str:
        return signed_in(self.session) or str(self.session.input.reviewer()).strip()
