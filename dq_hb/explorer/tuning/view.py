"""What a tab shows, and which edit that is when a dataset is opened."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from dq_hb.edits.hb.edit import HB
from dq_hb.engine.check import Check
from dq_hb.errors import DefinitionError, DqHbError, suggest
from dq_hb.explorer.tuning.address import Address
from dq_hb.explorer.tuning.analysis import ALL_STRATA, Analysis
from dq_hb.explorer.tuning.dataset import Dataset
from dq_hb.explorer.tuning.draft import Draft, Settings, is_tunable
from dq_hb.explorer.tuning.file_period import FilePeriod


@dataclass(frozen=True, eq=False)
class View:
    """A draft, and the analysis of a dataset by its check on show.

    `notice` says why that is not the check which was asked for, if it is not.
    """

    draft: Draft
    analysis: Analysis
    notice: str = ""

    @classmethod
    def of(cls, dataset: Dataset, draft: Draft, stratum: str = ALL_STRATA) -> Self:
        """Run the draft's check."""
        return cls(draft, Analysis.of(dataset, draft.check, stratum))


def addressed(dataset: Dataset, address: Address) -> View:
    """The view that an address asks for."""
    return _view(dataset, address.tuned, address.edit, address.stratum)


def carried_over(dataset: Dataset, before: View | None) -> View:
    """A newly opened dataset, with the tuning so far if it is of the same survey, or of files."""
    if not before:
        return _view(dataset, {}, None)
    old, draft = before.analysis.dataset, before.draft
    if isinstance(dataset, FilePeriod) and isinstance(old, FilePeriod):
        fitted = {name: _fitted(check, old, dataset) for name, check in draft.checks.items()}
        tuned = {name: fitted[name] for name in draft.tuned if _runs(fitted[name], dataset)}
        with suppress(DqHbError):
            draft = Draft({}, tuned, draft.name, fitted[draft.name])
            return View.of(dataset, draft, before.analysis.stratum)
    elif type(old) is type(dataset) and old.name == dataset.name:
        return _view(dataset, draft.differences, draft.name, before.analysis.stratum)
    return _view(dataset, {}, None)


def _fitted(check: Check, old: FilePeriod, new: FilePeriod) -> Check:
    """A check that compares with the earlier file, once there is one, however far back it is."""
    edit = check.edit
    assert isinstance(edit, HB)
    lag_has_gone = not edit.against and edit.lag not in new.earlier
    if new.can_look_back and (lag_has_gone or not old.can_look_back):
        return Check(edit.replace(against=None, lag=min(new.earlier)))
    return check


def _runs(check: Check, dataset: Dataset) -> bool:
    return check.attempt(dataset.panel).result is not None


def _view(
    dataset: Dataset, tuned: Mapping[str, Settings], name: str | None, stratum: str = ALL_STRATA
) -> View:
    """The view of the named check or, with a notice of why not, of the first that runs."""
    why_not = ""
    if name:
        try:
            _require_tunable(name, dataset.checks, tuned)
            return View.of(dataset, Draft.restored(dataset.checks, tuned, name), stratum)
        except DqHbError as error:
            why_not = f"{name} cannot be tuned here: {str(error).removesuffix('.')}."
    view = _first_that_runs(dataset, tuned)
    if not why_not:
        return view
    shown = view.draft.name if view.draft.name in dataset.checks else "a new HB edit"
    return replace(view, notice=f"{why_not} This page shows {shown} instead.")


def _require_tunable(name: str, checks: Mapping[str, Check], tuned: Mapping[str, Settings]) -> None:
    if name in checks:
        if not is_tunable(checks[name]):
            raise DefinitionError(f"its edit is {type(checks[name].edit).__name__}, not plain HB")
    elif "column" not in tuned.get(name, {}):
        raise DefinitionError(f"the suite has no such edit. {suggest(name, checks)}".strip())


def _first_that_runs(dataset: Dataset, tuned: Mapping[str, Settings]) -> View:
    """The view of one of the suite's HB checks, or else of the textbook's edit."""
    for draft in _drafts(dataset.checks, tuned):
        with suppress(DqHbError):
            return View.of(dataset, draft)
    return View.of(dataset, Draft.adding(dataset.checks, dataset.textbook_check()))


def _drafts(checks: Mapping[str, Check], tuned: Mapping[str, Settings]) -> Iterator[Draft]:
    for name, check in checks.items():
        if is_tunable(check):
            try:
                yield Draft.restored(checks, tuned, name)
            except DqHbError:
                yield Draft.of(checks, name)
