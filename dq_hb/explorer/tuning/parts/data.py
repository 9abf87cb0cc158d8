"""The controls that choose the data: a survey's period, or files."""

from collections.abc import Callable, Sequence
from pathlib import Path, PureWindowsPath

from htmltools import TagList, tags
from shiny import Inputs, Outputs, Session, module, reactive, ui

from dq_hb.errors import describe
from dq_hb.explorer.guard import MAX_UPLOAD_BYTES, MAX_UPLOAD_MIB
from dq_hb.explorer.tuning.file_period import FilePeriod
from dq_hb.explorer.tuning.opener import Opener
from dq_hb.explorer.tuning.state import State
from dq_hb.explorer.tuning.survey_period import SurveyPeriod
from dq_hb.explorer.tuning.widgets import Problem, number_input, pair, problem_ui
from dq_hb.reading.layout import Layout

# The choice of source that stands for files. No survey can have this name.
_FILES = "(files)"
# The controls that are named after the fields of a `Layout`.
_LAYOUT_CONTROLS = ("sheet", "header_row", "delimiter", "decimal", "encoding")
# How often a tab looks for new decisions and deliveries.
_POLL_SECONDS = 2
# A file that cannot be read is parsed anew at each try, which holds up every tab.
_RETRY_SECONDS = 10


@module.ui
def layout(surveys: Sequence[str]) -> TagList:
    marks = {"": "as found", ".": "point", ",": "comma"}
    reading = tags.details(
        tags.summary("If a file is misread"),
        ui.input_text("sheet", "Sheet"),
        pair(
            number_input("header_row", "Header row", min=1),
            ui.input_select("decimal", "Decimal mark", marks),
        ),
        pair(
            ui.input_text("delimiter", "Delimiter"),
            ui.input_text("encoding", "Encoding", placeholder="utf-8"),
        ),
        ui.input_text("codes", "Text that means missing", placeholder="W, n.a."),
        ui.input_action_button("reread", "Read again", class_="btn-sm"),
    )
    sources = {name: name for name in surveys} | {_FILES: "my own files"}
    return TagList(
        ui.input_select("source", "Data", sources, selected=_FILES),
        ui.input_select("period", "Period", []),
        ui.panel_conditional(
            f"input.source === '{_FILES}'",
            ui.input_file("current", "File to check (CSV or Excel)"),
            ui.input_file("prior", "Earlier period (optional)"),
            pair(
                number_input("lag", "Periods between them", 1, min=1, step=1),
                ui.input_action_link("forget", "Do without the earlier period"),
            ),
            ui.input_selectize("key", "What identifies a unit", [], multiple=True),
            reading,
            data_limit=str(MAX_UPLOAD_BYTES),
            data_too_large=module.resolve_id("too_large"),
        ),
        problem_ui(),
    )


@module.server
def server(
    input: Inputs,
    output: Outputs,
    session: Session,
    opener: Opener,
    open_address: Callable[[], None],
) -> None:
    """Open what the address asks for, and follow the controls from then on."""
    state = opener.state
    problem = Problem()

    @reactive.effect
    def _open_first() -> None:
        with reactive.isolate():
            with problem.reporting():
                open_address()
            _set_reading_controls(opener)

    @reactive.effect
    @reactive.event(state.dataset)
    def _set_controls() -> None:
        dataset = state.analysis().dataset
        periods = dict(dataset.periods) or {"": "one period"}
        ui.update_select("period", choices=periods, selected=dataset.period)
        if not isinstance(dataset, FilePeriod):
            ui.update_select("source", selected=dataset.name)
            return
        ui.update_selectize("key", choices=dataset.table.columns, selected=list(dataset.key))
        if dataset.files.took_first_sheet:
            names = ", ".join(dataset.files.layout.sheets)
            ui.update_text("sheet", placeholder=f"{names} (the first)")

    @reactive.effect
    @reactive.event(input.source, ignore_init=True)
    def _choose_source() -> None:
        dataset = state.dataset()
        on_show = dataset.name if isinstance(dataset, SurveyPeriod) else _FILES
        if input.source() == on_show:
            return
        with problem.reporting():
            if input.source() != _FILES:
                opener.open_survey(input.source())
            elif opener.current:
                opener.open_files()

    @reactive.effect
    @reactive.event(input.period, ignore_init=True)
    def _choose_period() -> None:
        dataset = state.dataset()
        if dataset and input.period() and input.period() != dataset.period:
            with problem.reporting():
                state.open(dataset.at(input.period()))

    _follow_uploads(input, opener, problem)
    _follow_reading_controls(input, opener, problem)
    _keep_current(state, problem)


def _follow_uploads(input: Inputs, opener: Opener, problem: Problem) -> None:
    def uploaded(control: str) -> Path:
        # The reader tells a file's kind by its name, which Shiny has replaced.
        [upload] = input[control]()
        path = Path(upload["datapath"])
        return path.rename(path.with_name(PureWindowsPath(upload["name"]).name))

    @reactive.effect
    @reactive.event(input.current)
    def _upload_current() -> None:
        with problem.reporting():
            opener.replace_current(uploaded("current"))

    @reactive.effect
    @reactive.event(input.prior)
    def _upload_prior() -> None:
        with problem.reporting():
            opener.prior = uploaded("prior")
            opener.open_files()

    @reactive.effect
    @reactive.event(input.forget)
    def _forget_prior() -> None:
        with problem.reporting():
            opener.prior = None
            opener.open_files()

    @reactive.effect
    @reactive.event(input.too_large)
    def _refuse_large_file() -> None:
        problem.message.set(f"{input.too_large()} is larger than {MAX_UPLOAD_MIB} MiB.")


def _follow_reading_controls(input: Inputs, opener: Opener, problem: Problem) -> None:
    @reactive.effect
    @reactive.event(input.key, ignore_init=True)
    def _choose_key() -> None:
        dataset = opener.state.dataset()
        if isinstance(dataset, FilePeriod) and input.key():
            with problem.reporting():
                if tuple(input.key()) != dataset.key:
                    opener.choose_key(tuple(input.key()), dataset)

    @reactive.effect
    @reactive.event(input.lag, ignore_init=True)
    def _choose_lag() -> None:
        lag = max(int(input.lag() or 1), 1)
        if lag != opener.lag:
            opener.lag = lag
            if opener.current:
                with problem.reporting():
                    opener.open_files()

    @reactive.effect
    @reactive.event(input.reread)
    def _read_again() -> None:
        settings = {name: input[name]() for name in _LAYOUT_CONTROLS}
        settings["codes"] = [code.strip() for code in input.codes().split(",") if code.strip()]
        with problem.reporting():
            opener.layout = Layout(**{name: value for name, value in settings.items() if value})
            if opener.current:
                opener.replace_current(opener.current)


def _set_reading_controls(opener: Opener) -> None:
    settings = opener.layout.settings()
    ui.update_numeric("lag", value=opener.lag)
    ui.update_numeric("header_row", value=settings.get("header_row"))
    ui.update_select("decimal", selected=settings.get("decimal"))
    ui.update_text("codes", value=", ".join(opener.layout.codes))
    for name in ("sheet", "delimiter", "encoding"):
        ui.update_text(name, value=settings.get(name))


def _keep_current(state: State, problem: Problem) -> None:
    last_failure = ""

    @reactive.effect
    def _poll() -> None:
        nonlocal last_failure
        with reactive.isolate():
            try:
                state.catch_up()
            except Exception as error:
                last_failure = f"This page may be out of date: {describe(error)}"
                problem.message.set(last_failure)
            else:
                if problem.message() == last_failure:
                    problem.message.set("")
                last_failure = ""
        reactive.invalidate_later(_RETRY_SECONDS if last_failure else _POLL_SECONDS)
