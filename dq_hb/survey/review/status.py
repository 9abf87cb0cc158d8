"""How far a period has come on its way to being final."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from dq_hb.engine.check import Outcome
from dq_hb.errors import DamageError, DataError, counted, listing
from dq_hb.survey.archive.archive import Archive, Inputs
from dq_hb.survey.archive.fates import Fates
from dq_hb.survey.archive.holdings import Version
from dq_hb.survey.archive.ledger import has_stop
from dq_hb.survey.review.finalising import damage, is_current
from dq_hb.survey.review.review import Review

# How each check went, as `Review.outcomes` has it.
_Outcomes = dict[str, dict[str, Any]]
_MOST_CHECKS_NAMED = 10


class PeriodState(StrEnum):
    """Where a period stands, in the words of `dq-hb status`."""

    NOT_RUN = "not run"  # it waits for earlier periods to be finalised
    UNREADABLE = "unreadable"  # its responses cannot be read
    DAMAGED = "damaged"  # one of its stored tables is missing or has changed
    BLOCKED = "blocked"  # a stop, a hard edit or a fault holds it up
    IN_REVIEW = "in review"  # flags await a decision
    READY = "ready"  # it can be finalised
    FINAL = "final"


@dataclass(frozen=True)
class PeriodStatus:
    """A period's state, with its numbers of flags and of open flags if it could be checked."""

    period: str
    state: PeriodState
    flags: int | None = None
    open: int | None = None
    detail: str = ""

    def row(self) -> dict[str, object]:
        return asdict(self) | {"state": self.state.value}


def period_status(archive: Archive, period: str) -> PeriodStatus:
    """Where a period stands. It is checked only if the record does not say."""
    try:
        inputs = archive.inputs(period)
        outcomes = _outcomes(archive, period, inputs)
        return _status(archive, period, inputs, outcomes, archive.fates(period))
    except DamageError as error:
        return PeriodStatus(period, PeriodState.DAMAGED, detail=str(error))
    except DataError as error:
        return PeriodStatus(period, PeriodState.UNREADABLE, detail=str(error))


def status_of(review: Review) -> PeriodStatus:
    """Where a period that has just been checked stands."""
    return _status(review.archive, review.period, review.inputs, review.outcomes, review.fates)


def _status(
    archive: Archive, period: str, inputs: Inputs, outcomes: _Outcomes, fates: Fates
) -> PeriodStatus:
    final = archive.final(period)
    state = _state_of_checks(outcomes)
    details = []
    if final:
        is_held_back = _is_held_back(archive, final, outcomes, fates)
        if fault := damage(archive, final):
            state = PeriodState.DAMAGED
            details.append(f"{fault}. Finalising it again may rebuild it")
        elif is_current(final, inputs) and not is_held_back:
            state = PeriodState.FINAL
            details.append("supplied" if final.is_supplied else f"{final.origin} by {final.who}")
        else:
            if is_held_back:
                state = PeriodState.BLOCKED
            details.append("changed since it was finalised")
    details += _details_of_checks(outcomes)
    if fates.lapsed:
        details.append(f"{counted(len(fates.lapsed), 'decision')} lapsed")
    return PeriodStatus(
        period,
        state,
        flags=sum(outcome["flagged"] for outcome in outcomes.values()),
        open=sum(outcome["open"] for outcome in outcomes.values()),
        detail="; ".join(details),
    )


def _outcomes(archive: Archive, period: str, inputs: Inputs) -> _Outcomes:
    """The recorded outcomes if they still hold or the period is final, and else a new check's."""
    check = archive.record.last_check(period)
    final = archive.final(period)
    if check:
        checked = check.inputs
        judged_these_values = (
            checked["responses"] == inputs.responses and checked["decision"] == inputs.decision
        )
        is_final = final and is_current(final, inputs)
        if checked == asdict(inputs) or (judged_these_values and is_final):
            return dict(check.edits)
    outcomes = Review(archive, period).outcomes
    archive.note_outcomes(period, inputs.responses, outcomes)
    return outcomes


def _state_of_checks(outcomes: _Outcomes) -> PeriodState:
    """The state of a period that is not final."""
    if any(outcome["blocks"] for outcome in outcomes.values()):
        return PeriodState.BLOCKED
    if any(outcome["open"] for outcome in outcomes.values()):
        return PeriodState.IN_REVIEW
    return PeriodState.READY


def _details_of_checks(outcomes: _Outcomes) -> list[str]:
    """A few words on each check that blocks, and on those that had nothing to judge by."""
    details = []
    for name, outcome in outcomes.items():
        if "stops" in outcome:
            details.append(f"stopped: {outcome['stops']}")
        elif outcome["blocks"]:
            details.append(f"{name} {outcome['outcome']}")
    if len(details) > _MOST_CHECKS_NAMED:
        details[_MOST_CHECKS_NAMED:] = [f"{len(details) - _MOST_CHECKS_NAMED:,} more that block"]
    unchecked = [name for name in outcomes if outcomes[name]["outcome"] == Outcome.UNCHECKED]
    if unchecked:
        details.append(f"{listing(unchecked, most=_MOST_CHECKS_NAMED)} unchecked")
    return details


def _is_held_back(archive: Archive, final: Version, outcomes: _Outcomes, fates: Fates) -> bool:
    """Whether a supplied final is blocked. It needs no finalising, so nothing else refuses it."""
    if not final.is_supplied:
        return False
    is_stopped = has_stop(outcomes) and archive.final_inbox is archive.inbox
    return is_stopped or bool(fates.blocking)
