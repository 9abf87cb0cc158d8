"""Where everything is on the page."""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any

from htmltools import HTML, Tag, TagChild, tags
from shiny import ui

from dq_hb.explorer.guard import MAX_UPLOAD_BYTES

# The choice of source that stands for uploaded files. No survey can have this name.
FILES = "(files)"


def _problem(place: str) -> Tag:
    """Where an error in the controls nearby is shown."""
    return tags.div(ui.output_text(f"{place}_problem"), class_="problem", role="alert")


def _plot(name: str, title: str, height: int = 430) -> Tag:
    """Where tuning.js draws the figure of the output with this name."""
    plot = tags.div(
        id=name, class_="plotted", style=f"height: {height}px", role="img", aria_label=title
    )
    return tags.section(tags.h2(title), plot)


def _row(*children: TagChild, **attributes: Any) -> Tag:
    return tags.div(*children, class_="side-by-side", **attributes)


def _number(name: str, label: str, value: float | None = None, **limits: Any) -> Tag:
    return ui.input_numeric(name, label, value, **limits)  # type: ignore[arg-type]


def _data_controls(surveys: Sequence[str]) -> list[TagChild]:
    reading = tags.details(
        tags.summary("If a file is misread"),
        ui.input_text("sheet", "Sheet"),
        _row(
            _number("header_row", "Header row", min=1),
            ui.input_select(
                "decimal", "Decimal mark", {"": "as found", ".": "point", ",": "comma"}
            ),
        ),
        _row(
            ui.input_text("delimiter", "Delimiter"),
            ui.input_text("encoding", "Encoding", placeholder="utf-8"),
        ),
        ui.input_text("codes", "Text that means missing", placeholder="W, n.a."),
        ui.input_action_button("reread", "Read again", class_="btn-sm"),
    )
    return [
        ui.input_select(
            "source", "Data", {name: name for name in surveys} | {FILES: "my own files"}
        ),
        ui.input_select("period", "Period", []),
        ui.panel_conditional(
            f"input.source === '{FILES}'",
            ui.input_file("current", "File to check (CSV or Excel)"),
            ui.input_file("prior", "Earlier period (optional)"),
            _row(
                _number("lag", "Periods between them", 1, min=1, step=1),
                ui.input_action_link("forget", "Do without the earlier period"),
            ),
            ui.input_selectize("key", "What identifies a unit", [], multiple=True),
            reading,
            data_limit=str(MAX_UPLOAD_BYTES),
        ),
        _problem("data"),
    ]


def _edit_controls() -> list[TagChild]:
    return [
        ui.panel_conditional(
            f"input.source !== '{FILES}'", ui.input_select("start", "Edit to tune", [])
        ),
        ui.input_select("column", "Variable", []),
        ui.input_select("reference", "Compared with", []),
        _row(ui.input_select("by", "Strata", []), ui.input_select("stratum", "Show", [])),
        _row(
            _number("c", "c (width)", 4, min=0, step=1),
            _number("c_upper", "c above, if other", min=0, step=1),
        ),
        _row(
            _number("u", "u (size)", 0.5, min=0, max=1, step=0.05),
            _number("a", "a (least spread)", 0.05, min=0, step=0.01),
        ),
        _row(
            _number("lower", "Lower quantile", 0.25, min=0.01, max=0.49, step=0.01),
            _number("upper", "Upper quantile", 0.75, min=0.51, max=0.99, step=0.01),
        ),
        _problem("edit"),
        ui.download_button("save_suite", "Save as a suite", class_="btn-primary"),
    ]


def _units_page() -> list[TagChild]:
    page_buttons = [
        tags.button(label, data_turn=step, class_="btn btn-sm btn-outline-secondary")
        for label, step in (("Previous", "-1"), ("Next", "1"))
    ]
    return [
        tags.div(
            ui.input_radio_buttons(
                "rows", None, {"flagged": "Flagged", "all": "Full data"}, inline=True
            ),
            ui.input_text(
                "search",
                tags.span("Find a unit", class_="visually-hidden"),
                placeholder="Find a unit",
            ),
            ui.output_text("paging"),
            *page_buttons,
            ui.download_button("save_units", "CSV", class_="btn-sm btn-outline-secondary"),
            class_="toolbar",
        ),
        ui.output_ui("units", class_="scrolling"),
    ]


def _workload_page() -> list[TagChild]:
    return [
        tags.div(
            _number("budget", "Callbacks that you can afford", 30, min=1, step=1),
            ui.input_action_button("set_c", "Set c", class_="btn-primary btn-sm"),
            ui.input_action_button("set_all", "Set u and the quantiles too", class_="btn-sm"),
            class_="toolbar",
        ),
        _problem("budget"),
        tags.p(
            "The budget is for all strata of this period. The second button plants errors in a "
            "copy of the data, and takes the settings that find most of them.",
            class_="quiet",
        ),
        _plot("workload", "Flags against c"),
    ]


def _other_edits_page() -> Tag:
    others = {
        "rolling": "Range of its own last 12 periods",
        "range": "Fixed range",
        "ratio": "Ratio",
    }
    controls = tags.section(
        ui.input_radio_buttons("other", "Compare HB with", others),
        ui.panel_conditional(
            "input.other === 'rolling'", _number("tolerance", "Tolerance (%)", 35, min=0)
        ),
        ui.panel_conditional(
            "input.other === 'range'", _row(_number("least", "Least", 0), _number("most", "Most"))
        ),
        ui.panel_conditional(
            "input.other === 'ratio'",
            _row(_number("least_ratio", "Least ratio"), _number("most_ratio", "Most ratio")),
            tags.p(
                "With neither, the limits lie c quartile distances from the median.", class_="quiet"
            ),
        ),
        _problem("other"),
        ui.output_ui("cross_table"),
    )
    return _row(
        controls,
        _plot("comparison", "Which edit flags which unit", 520),
        style="grid-template-columns: 2fr 3fr",
    )


def _pages() -> dict[str, list[TagChild]]:
    """What is on each page, by the title of its tab."""
    return {
        "Units": _units_page(),
        "Scatter plots": [
            _row(
                _plot("scatter_linear", "Original scale", 340),
                _plot("scatter_log", "Log scale", 340),
            ),
            tags.div(ui.output_text("scatter_note"), class_="quiet"),
            _row(
                _plot("density_linear", "Density", 190),
                _plot("density_log", "Density on a log scale", 190),
            ),
        ],
        "Boundaries": [
            _row(
                _plot("boundary_ratio", "Ratio scale", 500),
                _plot("boundary_symmetric", "Symmetric ratio scale", 500),
            ),
            tags.div(ui.output_text("boundary_note"), class_="quiet"),
        ],
        "Statistics": [
            _row(
                tags.section(tags.h2("Summary of flags"), ui.output_ui("flag_summary")),
                tags.section(tags.h2("Summary of statistics"), ui.output_ui("statistics")),
            ),
            tags.h2("What was fitted"),
            ui.output_ui("bounds", class_="scrolling"),
        ],
        "Workload": _workload_page(),
        "Other edits": [_other_edits_page()],
        "Decisions": [
            tags.div(
                ui.download_button("save_decisions", "Decisions as CSV", class_="btn-sm"),
                ui.download_button("save_corrected", "Corrected data as CSV", class_="btn-sm"),
                class_="toolbar",
            ),
            ui.output_ui("decisions", class_="scrolling"),
        ],
        "Method": [
            HTML((files("dq_hb.explorer.tuning") / "static/method.html").read_text("utf-8"))
        ],
    }


def page(surveys: Sequence[str]) -> Tag:
    """The whole of the app's page, with these surveys to choose from."""
    panels = [ui.nav_panel(title, *content) for title, content in _pages().items()]
    return ui.page_sidebar(
        ui.sidebar(
            *_data_controls(surveys),
            tags.hr(),
            *_edit_controls(),
            width=330,
            gap=6,
            padding=14,
            open="always",
        ),
        ui.head_content(
            tags.link(rel="stylesheet", href="static/tuning.css"),
            tags.link(rel="icon", href="data:,"),
            tags.script(src="plotly.js"),
            tags.script(src="static/tuning.js"),
        ),
        ui.output_ui("heading", aria_live="polite"),
        ui.navset_underline(*panels, id="page"),
        window_title="dq_hb explorer",
        lang="en",
    )


def unit_dialog(title: str, values: Mapping[str, str], reviewer: str) -> Tag:
    """The dialog on one unit. `values` are its figures that can be decided on, by column."""
    return ui.modal(
        ui.output_ui("verdict"),
        _plot("history", "History", 250),
        _row(
            ui.input_select(
                "decided_column",
                "Decide on",
                {name: f"{name}: {value}" for name, value in values.items()},
            ),
            ui.input_text(
                "new", "The right value, to correct it", placeholder="a number, or missing"
            ),
        ),
        _row(ui.input_text("note", "Why"), ui.input_text("who", "Your name", reviewer)),
        _problem("unit"),
        title=title,
        size="l",
        easy_close=True,
        fade=False,
        footer=[
            ui.input_action_button("confirm", "Confirm", class_="btn-primary"),
            ui.input_action_button("correct", "Correct", class_="btn-primary"),
            ui.input_action_button("withdraw", "Withdraw decision"),
            ui.modal_button("Close"),
        ],
    )
