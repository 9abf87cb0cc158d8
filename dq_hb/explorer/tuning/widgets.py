"""Small pieces that several parts of the page use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from htmltools import Tag, TagChild, tags
from shiny import module, reactive, render, ui
from shiny.render.renderer import Jsonifiable, Renderer

from dq_hb.errors import describe
from dq_hb.explorer.tuning.figures import Figure


class Problem:
    """What has gone wrong in a module, which its `problem_ui` shows."""

    def __init__(self) -> None:
        self.message = reactive.Value("")

        @render.text
        def problem() -> str:
            return self.message()

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show any error in its place on the page, where Shiny would end the session."""
        try:
            yield
            self.message.set("")
        except Exception as error:
            self.message.set(describe(error))


def problem_ui() -> Tag:
    return tags.div(ui.output_text("problem"), class_="problem", role="alert")


class Plotted(Renderer[Figure]):
    """Sends a figure to the `plot_ui` of its function's name, for tuning.js to draw."""

    async def transform(self, value: Figure) -> Jsonifiable:
        return value


def plot_ui(name: str, title: str, height: int = 430) -> Tag:
    plot = tags.div(
        id=module.resolve_id(name),
        class_="plotted",
        style=f"height: {height}px",
        role="img",
        aria_label=title,
    )
    return tags.section(tags.h2(title), plot)


def pair(*controls: TagChild) -> Tag:
    """Small controls side by side."""
    return tags.div(*controls, class_="pair")


def halves(*sections: TagChild) -> Tag:
    """Sections side by side, or on a narrow screen one above the other."""
    return ui.layout_column_wrap(*sections, width="330px", heights_equal="row", fillable=False)


def toolbar(*controls: TagChild) -> Tag:
    return tags.div(*controls, class_="toolbar")


def number_input(name: str, label: str, value: float | None = None, **limits: Any) -> Tag:
    """A control for a number, which may start empty."""
    return ui.input_numeric(name, label, value, **limits)  # type: ignore[arg-type]


def saving_dialog(title: str, *content: TagChild) -> Tag:
    """A dialog that says what is in a download. The module's output `download` gives it."""
    buttons = [
        ui.download_button("download", "Download", class_="btn-primary"),
        ui.modal_button("Close"),
    ]
    return ui.modal(*content, title=title, footer=buttons, size="l", easy_close=True, fade=False)
