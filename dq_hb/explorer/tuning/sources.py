"""The controls that choose the data: a survey's period, or files."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from urllib.parse import parse_qsl

from shiny import Inputs, Session, reactive, ui

from dq_hb.engine.check import Check
from dq_hb.errors import DataError, DqHbError, suggest
from dq_hb.explorer.guard import MAX_UPLOAD_MIB
from dq_hb.explorer.tuning.analysis import Analysis
from dq_hb.explorer.tuning.data_files import DataFiles
from dq_hb.explorer.tuning.dataset import Dataset
from dq_hb.explorer.tuning.file_period import FilePeriod
from dq_hb.explorer.tuning.layout import FILES
from dq_hb.explorer.tuning.settings import show_analysis
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.survey_period import SurveyPeriod
from dq_hb.reading.layout import Layout
from dq_hb.survey.definition import Survey

# The controls that are named after the fields of a `Layout`.
_LAYOUT_CONTROLS = ("sheet", "header_row", "delimiter", "decimal", "encoding")
# The controls that take a file, in the order in which `DataFiles` takes them.
_FILE_CONTROLS = ("current", "prior")


@dataclass(frozen=True)
class Launch:
    """What the explorer was started with.

    Attributes:
        surveys: The surveys on offer, by name.
        files: A data file and perhaps an earlier one, which are opened rather than a survey.
        period: The period to open, if not the latest.
        store: Where decisions on files go.
    """

    surveys: Mapping[str, Survey]
    files: Sequence[Path]
    period: str | None
    store: Path


@dataclass
class _Opener:
    """Opens data in one browser tab. `paths` are the chosen files, by the name of their control."""

    input: Inputs
    state: State
    launch: Launch
    paths: dict[str, Path] = field(default_factory=dict)

    def choose_files(self, paths: Sequence[Path]) -> None:
        self.paths = dict(zip(_FILE_CONTROLS, paths, strict=False))

    def open_first(self, query: Mapping[str, str]) -> None:
        """Open what the page's address asks for, or else what the explorer was started with."""
        launch = self.launch
        if launch.files and "survey" not in query:
            self.open_files()
            dataset = self.state.dataset()
            if launch.period and dataset:
                _show(self.state, dataset.at(launch.period))
            return
        name = query.get("survey") or next(iter(launch.surveys))
        if name not in launch.surveys:
            hint = suggest(name, launch.surveys)
            raise DataError(f"This explorer has no survey {name!r}. {hint}")
        period = query.get("period") or launch.period
        _show(self.state, SurveyPeriod.open(launch.surveys[name], period), query.get("edit"))

    def open_source(self, name: str) -> None:
        """Open a survey or the chosen files, unless that is what is open already."""
        dataset = self.state.dataset()
        if name in self.launch.surveys:
            if not (isinstance(dataset, SurveyPeriod) and dataset.name == name):
                _show(self.state, SurveyPeriod.open(self.launch.surveys[name]))
        elif name == FILES and self.paths and not isinstance(dataset, FilePeriod):
            self.open_files()

    def open_files(self, key: Sequence[str] = ()) -> None:
        """Read the chosen files as the controls say. With no `key`, it is guessed."""
        if "current" not in self.paths:
            raise DataError("Choose the file to check as well.")
        paths = [self.paths[name] for name in _FILE_CONTROLS if name in self.paths]
        layout = _layout_from_controls(self.input)
        lag = max(int(self.input.lag() or 1), 1)
        try:
            dataset = FilePeriod.latest(DataFiles.read(paths, layout, key), self.launch.store, lag)
            before = self.state.dataset()
            if (
                isinstance(before, FilePeriod)
                and before.files.paths[0] == paths[0]
                and before.period in dataset.periods
            ):
                dataset = dataset.at(before.period)
            _show(self.state, dataset)
        except DqHbError as error:
            # The folder of an upload means nothing to its owner.
            for path in self.paths.values():
                error.args = (str(error).replace(f"{path.parent}{os.sep}", ""),)
            raise


def serve(input: Inputs, session: Session, state: State, launch: Launch) -> None:
    """Open the first dataset in one browser tab, and follow the controls from then on."""
    opener = _Opener(input, state, launch)
    opener.choose_files(launch.files)

    @reactive.effect
    def _open_first() -> None:
        with reactive.isolate(), state.reporting("data"):
            opener.open_first(dict(parse_qsl(session.clientdata.url_search().lstrip("?"))))

    @reactive.effect
    @reactive.event(input.source, ignore_init=True)
    def _choose_source() -> None:
        with state.reporting("data"):
            opener.open_source(input.source())

    @reactive.effect
    @reactive.event(input.period, ignore_init=True)
    def _choose_period() -> None:
        dataset = state.dataset()
        if dataset and input.period() and input.period() != dataset.period:
            with state.reporting("data"):
                _show(state, dataset.at(input.period()))

    _watch_file_controls(input, state, opener)


def _watch_file_controls(input: Inputs, state: State, opener: _Opener) -> None:
    @reactive.effect
    @reactive.event(input.key, ignore_init=True)
    def _choose_key() -> None:
        dataset = state.dataset()
        if isinstance(dataset, FilePeriod) and input.key():
            with state.reporting("data"):
                if tuple(input.key()) != dataset.key:
                    # The key is for the files on show, not for a later one that could not be read.
                    opener.choose_files(dataset.files.paths)
                    opener.open_files(input.key())

    @reactive.effect
    @reactive.event(input.reread, input.lag, ignore_init=True)
    def _read_again() -> None:
        if opener.paths:
            with state.reporting("data"):
                opener.open_files()

    def watch_upload(control: str) -> None:
        @reactive.effect
        @reactive.event(input[control])
        def _upload() -> None:
            with state.reporting("data"):
                # The reader tells a file's kind by its name, which Shiny has replaced.
                [upload] = input[control]()
                path = Path(upload["datapath"])
                name = PureWindowsPath(upload["name"]).name
                opener.paths[control] = path.rename(path.with_name(name))
                opener.open_files()

    for control in _FILE_CONTROLS:
        watch_upload(control)

    @reactive.effect
    @reactive.event(input.forget)
    def _forget_the_earlier_file() -> None:
        with state.reporting("data"):
            opener.paths.pop("prior", None)
            opener.open_files()

    @reactive.effect
    @reactive.event(input.too_large)
    def _refuse_large_file() -> None:
        state.problems["data"].set(f"{input.too_large()} is larger than {MAX_UPLOAD_MIB} MiB.")


def _layout_from_controls(input: Inputs) -> Layout:
    settings = {name: input[name]() for name in _LAYOUT_CONTROLS}
    settings["codes"] = [code.strip() for code in input.codes().split(",") if code.strip()]
    return Layout(**{name: value for name, value in settings.items() if value})


def _show(state: State, dataset: Dataset, wanted_check: str | None = None) -> None:
    """Show a dataset by the wanted check, or else the present one, or else any that runs."""
    check_name: str | None
    if wanted_check in dataset.tunable_checks:
        check_name = wanted_check
        analysis = Analysis.of(dataset, dataset.tunable_checks[wanted_check])
    elif carried_over := _carry_over(state.latest(), dataset):
        check_name = state.check_name()
        analysis = carried_over
    else:
        check_name, analysis = _first_that_runs(dataset)
    state.check_name.set(check_name)
    show_analysis(state, analysis)
    _set_controls(dataset)


def _carry_over(before: Analysis | None, dataset: Dataset) -> Analysis | None:
    """The analysis of a new dataset by the edit that was being tuned, if that fits it."""
    if not before or type(before.dataset) is not type(dataset):
        return None
    if before.dataset.checks != dataset.checks:
        return None
    check = before.check
    if isinstance(dataset, FilePeriod) and dataset.earlier:
        lag_has_gone = not before.edit.against and before.edit.lag not in dataset.earlier
        earlier_is_new = not before.dataset.earlier
        if lag_has_gone or earlier_is_new:
            check = Check(before.edit.replace(against=None, lag=min(dataset.earlier)))
    try:
        return Analysis.of(dataset, check, before.stratum)
    except DqHbError:
        return None


def _first_that_runs(dataset: Dataset) -> tuple[str | None, Analysis]:
    """One of the suite's HB checks with its name, or else the textbook's edit, which has none."""
    for name, check in dataset.tunable_checks.items():
        with suppress(DqHbError):
            return name, Analysis.of(dataset, check)
    return None, Analysis.of(dataset, dataset.textbook_check())


def _set_controls(dataset: Dataset) -> None:
    ui.update_select("source", selected=FILES if isinstance(dataset, FilePeriod) else dataset.name)
    periods = dict(dataset.periods) or {"": "one period"}
    ui.update_select("period", choices=periods, selected=dataset.period)
    ui.update_selectize("key", choices=dataset.table.columns, selected=list(dataset.key))
    if isinstance(dataset, FilePeriod) and dataset.files.took_first_sheet:
        ui.update_text("sheet", placeholder=f"{dataset.files.layout.sheet} (the first)")
