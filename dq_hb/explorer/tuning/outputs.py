"""Ways to tie a function to a place on the page, beyond those that Shiny has."""

from collections.abc import Callable
from typing import TypeVar

from shiny.render.renderer import Jsonifiable, Renderer

from dq_hb.explorer.tuning.figures import Figure

T = TypeVar("T")


class Plotted(Renderer[Figure]):
    """Sends a figure to the element of its function's name, for tuning.js to draw."""

    async def transform(self, value: Figure) -> Jsonifiable:
        return value


def named(name: str, function: Callable[[], T]) -> Callable[[], T]:
    """A function under another name, as Shiny finds an output's element by its function's name."""

    def output() -> T:
        return function()

    output.__name__ = name
    return output
