"""The controls that choose the data: a survey's period, or files."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from urllib.parse import parse_qsl

from shiny import Inputs, Session, reactive, ui

from dq_hb.engine.check import Check
from dq_hb.errors import DataError, DqHbError, suggest
from dq_hb.explorer.analysis import Analysis
from dq_hb.explorer.dataset import Dataset
from dq_hb.explorer.files import Files
from dq_hb.explorer.guard import MAX_UPLOAD_MIB
from dq_hb.explorer.layout import FILES
from dq_hb.explorer.settings import adopt
from dq_hb.explorer.state import State
from dq_hb.explorer.survey_period import SurveyPeriod
from dq_hb.reading.layout import Layout
from dq_hb.survey.definition import Survey

_READING = ("sheet", "header_row", "delimiter", "decimal", "encoding")


@dataclass(frozen=True)
class Start:
    """What the command was given."""

    surveys: Mapping[str, Survey]
    files: Sequence[Path]
    period: str | None
    store: Path


def watch_sources(input: Inputs, session: Session, state: State, start: Start) -> None:
    paths = dict(enumerate(start.files))

    def present() -> Dataset | None:
        return analysis.dataset if (analysis := state.latest()) else None

    def show(dataset: Dataset, wanted: str | None = None) -> None:
        """Open a dataset with the edit that is wanted, or else the present one if that fits it."""
        taken_up, before = state.taken_up(), state.latest()
        analysis = None
        if wanted in dataset.starts:
            taken_up, analysis = wanted, Analysis(dataset, dataset.starts[wanted])
        elif (
            before
            and type(before.dataset) is type(dataset)
            and before.dataset.checks == dataset.checks
        ):
            check = before.check
            moved = not (before.edit.against or before.edit.lag in dataset.earlier)
            if (
                isinstance(dataset, Files)
                and dataset.earlier
                and (moved or not before.dataset.earlier)
            ):
                check = Check(before.edit.replace(against=None, lag=min(dataset.earlier)))
            with suppress(DqHbError):
                analysis = Analysis(dataset, check, before.stratum)
        if not analysis:
            taken_up, analysis = _first_that_runs(dataset)
        state.taken_up.set(taken_up)
        adopt(state, analysis)
        files = dataset if isinstance(dataset, Files) else None
        ui.update_select("source", selected=FILES if files else dataset.name)
        ui.update_select(
            "period", choices=dict(dataset.periods) or {"": "one period"}, selected=dataset.period
        )
        ui.update_selectize("key", choices=dataset.table.columns, selected=list(dataset.key))
        if files and files.sheets:
            ui.update_text("sheet", placeholder=f"{files.layout.sheet} (the first)")

    def read(key: Sequence[str] = ()) -> None:
        if 0 not in paths:
            raise DataError("Choose the file to check as well.")
        given = {name: input[name]() for name in _READING}
        given["codes"] = [code.strip() for code in input.codes().split(",") if code.strip()]
        layout = Layout(**{name: value for name, value in given.items() if value})
        lag = max(int(input.lag() or 1), 1)
        try:
            files = Files([paths[place] for place in sorted(paths)], start.store, layout, key, lag)
            before = present()
            same = isinstance(before, Files) and before.paths[0] == paths[0]
            show(
                files.at(before.period)
                if before and same and before.period in files.periods
                else files
            )
        except DqHbError as error:  # the folder of an upload means nothing to its owner
            for path in paths.values():
                error.args = (str(error).replace(f"{path.parent}{os.sep}", ""),)
            raise

    @reactive.effect
    def _open_first() -> None:
        with reactive.isolate(), state.reporting("data"):
            query = dict(parse_qsl(session.clientdata.url_search().lstrip("?")))
            if start.files and "survey" not in query:
                read()
                if start.period and (dataset := present()):
                    show(dataset.at(start.period))
                return
            name = query.get("survey") or next(iter(start.surveys))
            if name not in start.surveys:
                raise DataError(
                    f"This explorer has no survey {name!r}. {suggest(name, start.surveys)}"
                )
            show(
                SurveyPeriod(start.surveys[name], query.get("period") or start.period),
                query.get("edit"),
            )

    @reactive.effect
    @reactive.event(input.source, ignore_init=True)
    def _choose_source() -> None:
        dataset, name = present(), input.source()
        with state.reporting("data"):
            if name in start.surveys and not (
                isinstance(dataset, SurveyPeriod) and dataset.name == name
            ):
                show(SurveyPeriod(start.surveys[name]))
            elif name == FILES and paths and not isinstance(dataset, Files):
                read()

    @reactive.effect
    @reactive.event(input.period, ignore_init=True)
    def _choose_period() -> None:
        if (dataset := present()) and input.period() not in ("", None, dataset.period):
            with state.reporting("data"):
                show(dataset.at(input.period()))

    @reactive.effect
    @reactive.event(input.key, ignore_init=True)
    def _choose_key() -> None:
        if isinstance(dataset := present(), Files) and input.key():
            with state.reporting("data"):
                if tuple(input.key()) != dataset.key:
                    paths.clear()  # a file that could not be read is given up
                    paths.update(enumerate(dataset.paths))
                    read(input.key())

    @reactive.effect
    @reactive.event(input.reread, input.lag, ignore_init=True)
    def _read_again() -> None:
        if paths:
            with state.reporting("data"):
                read()

    def watch_upload(name: str, place: int) -> None:
        @reactive.effect
        @reactive.event(input[name])
        def _upload() -> None:
            with state.reporting("data"):
                # The reader tells a file's kind by its name, which Shiny has replaced.
                [upload] = input[name]()
                path = Path(upload["datapath"])
                paths[place] = path.rename(path.with_name(PureWindowsPath(upload["name"]).name))
                read()

    watch_upload("current", 0)
    watch_upload("prior", 1)

    @reactive.effect
    @reactive.event(input.forget)
    def _forget_the_earlier_file() -> None:
        with state.reporting("data"):
            paths.pop(1, None)
            read()

    @reactive.effect
    @reactive.event(input.too_large)
    def _refuse() -> None:
        state.problems["data"].set(f"{input.too_large()} is larger than {MAX_UPLOAD_MIB} MiB.")


def _first_that_runs(dataset: Dataset) -> tuple[str | None, Analysis]:
    """One of the suite's HB checks, or else the textbook's edit."""
    options: list[tuple[str | None, Check]] = [*dataset.starts.items()]
    for name, check in options:
        with suppress(DqHbError):
            return name, Analysis(dataset, check)
    return None, Analysis(dataset, dataset.textbook_check())
