"""What the desk and the tuning pages have around them."""

from htmltools import Tag, TagChild, tags
from shiny import ui


def top_bar(root: str, *content: TagChild) -> Tag:
    """The bar at the top of a page, and what shows when the server has gone.

    Args:
        root: The address of the desk, relative to the page. A proxy may serve it under any path.
        content: What follows the product's name.
    """
    return tags.header(
        ui.head_content(
            tags.link(rel="icon", href="data:,"),
            tags.link(rel="stylesheet", href=f"{root}frame/frame.css"),
            tags.script(src=f"{root}frame/frame.js"),
        ),
        tags.nav(tags.a("dq_hb", href=root, class_="brand"), *content, class_="top-bar"),
        tags.div(
            "The connection to dq-hb explore has been lost. All that was recorded is safe. ",
            tags.a("Reload the page", href=""),
            " once it is running again.",
            id="disconnected",
            role="alert",
            hidden=True,
        ),
    )
