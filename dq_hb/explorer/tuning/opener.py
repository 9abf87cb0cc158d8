"""Opening a survey's period, or files, in one browser tab."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dq_hb.errors import DataError, DqHbError, suggest
from dq_hb.explorer.tuning.address import Address
from dq_hb.explorer.tuning.data_files import DataFiles
from dq_hb.explorer.tuning.file_period import FilePeriod
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.survey_period import SurveyPeriod
from dq_hb.explorer.tuning.view import addressed
from dq_hb.reading.layout import Layout
from dq_hb.survey.definition import Survey


@dataclass(frozen=True)
class Launch:
    """What the explorer was started with.

    Attributes:
        surveys: The surveys on offer, by name.
        files: A data file and perhaps an earlier one, which are opened unless a survey is named.
        period: The period to open, if not the latest.
        store: Where decisions on files go.
    """

    surveys: Mapping[str, Survey]
    files: Sequence[Path]
    period: str | None
    store: Path


@dataclass
class Opener:
    """Opens data, and remembers what has been said about the files.

    Attributes:
        current: The file to check.
        prior: The earlier file.
        key: The key, if it was chosen by hand.
        lag: How many periods lie between the files.
        layout: How to read them.
        awaited: The address of a tab that was reloaded, until its uploads are there again.
    """

    state: State
    launch: Launch
    current: Path | None = None
    prior: Path | None = None
    key: tuple[str, ...] = ()
    lag: int = 1
    layout: Layout = field(default_factory=Layout)
    awaited: Address | None = None

    def open_address(self, address: Address) -> None:
        """Open what the page's address asks for, or else any files that the explorer was given."""
        self.key, self.lag, self.layout = address.key, address.lag, address.layout
        if not address.upload:
            self.use(self.launch.files)
        period = address.period or self.launch.period
        if address.survey:
            dataset = SurveyPeriod.open(self._survey(address.survey), period)
            self.state.show(addressed(dataset, address))
        elif self.current:
            files = self._read()
            self.state.show(addressed(files.at(period) if period else files, address))
        elif address.upload:
            self.awaited = address

    def open_survey(self, name: str) -> None:
        self.state.open(SurveyPeriod.open(self._survey(name)))

    def use(self, paths: Sequence[Path]) -> None:
        """Take a file to check and perhaps an earlier one, or none, without opening them."""
        self.current, self.prior, *_ = [*paths, None, None]

    def replace_current(self, path: Path) -> None:
        """Open another file to check. It keeps a key that was chosen by hand, if that fits it."""
        self.current = path
        try:
            self.open_files()
        except DataError:
            if not self.key:
                raise
            self._open_with_key(())

    def choose_key(self, key: tuple[str, ...], dataset: FilePeriod) -> None:
        """Give a key to the files on show, and not to a later one that could not be read."""
        self.use(dataset.files.paths)
        self._open_with_key(key)

    def _open_with_key(self, key: tuple[str, ...]) -> None:
        before, self.key = self.key, key
        try:
            self.open_files()
        except DqHbError:
            self.key = before
            raise

    def open_files(self) -> None:
        """Read the files, and stay at the period on show if it is of the same file."""
        dataset = self._read()
        before = self.state.dataset()
        if self.awaited and self.awaited.upload == dataset.name:
            self._resume(dataset, self.awaited)
            return
        is_same_file = isinstance(before, FilePeriod) and before.files.paths[0] == self.current
        if before and is_same_file and before.period in dataset.periods:
            dataset = dataset.at(before.period)
        self.state.open(dataset)

    def _resume(self, dataset: FilePeriod, address: Address) -> None:
        if address.period and address.period in dataset.periods:
            dataset = dataset.at(address.period)
        view = addressed(dataset, address)
        self.state.show(view)
        if not view.notice:  # otherwise, the earlier file may be yet to come
            self.awaited = None

    def _read(self) -> FilePeriod:
        if not self.current:
            raise DataError("Choose the file to check as well.")
        paths = [path for path in (self.current, self.prior) if path]
        try:
            files = DataFiles.read(paths, self.layout, self.key)
        except DqHbError as error:
            for path in paths:  # the folder of an upload means nothing to its owner
                error.args = (str(error).replace(f"{path.parent}{os.sep}", ""),)
            raise
        return FilePeriod.latest(files, self.launch.store, self.lag)

    def _survey(self, name: str) -> Survey:
        surveys = self.launch.surveys
        if name not in surveys:
            raise DataError(f"This explorer has no survey {name!r}. {suggest(name, surveys)}")
        return surveys[name]

    def address(self, tab: str | None) -> Address:
        """The address of what is on show."""
        view = self.state.view()
        dataset = view.analysis.dataset
        address = Address(
            period=dataset.period if dataset.periods else None,
            edit=view.draft.name,
            tab=tab,
            stratum=view.analysis.stratum,
            tuned={name: dict(settings) for name, settings in view.draft.differences.items()},
        )
        if not isinstance(dataset, FilePeriod):
            return address.replace(survey=dataset.name)
        is_uploaded = list(dataset.files.paths) != list(self.launch.files)
        upload = dataset.name if is_uploaded else None
        return address.replace(upload=upload, key=self.key, lag=self.lag, layout=self.layout)
