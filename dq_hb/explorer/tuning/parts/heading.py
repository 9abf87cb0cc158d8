"""What is on show, and how much of it is flagged."""

from htmltools import Tag, TagList, tags
from shiny import Inputs, Outputs, Session, module, render, ui

from dq_hb.errors import counted
from dq_hb.explorer.tuning import tables
from dq_hb.explorer.tuning.opener import Opener
from dq_hb.explorer.tuning.view import View

_MOST_UNREAD_SHOWN = 3


@module.ui
def layout() -> Tag:
    return ui.output_ui("text", aria_live="polite")


@module.server
def server(input: Inputs, output: Outputs, session: Session, opener: Opener) -> None:
    @render.ui
    def text() -> Tag | TagList:
        if view := opener.state.latest():
            return _summary(view)
        advice = "Choose a file to check and perhaps an earlier one, or else a survey."
        if opener.awaited:
            advice = (
                f"Uploads are not kept. Choose {opener.awaited.upload} and any earlier file again, "
                "and your settings and decisions will be back."
            )
        return tags.div(tags.h1("Tune an HB edit"), tags.p(advice), class_="no-data")


def _summary(view: View) -> TagList:
    analysis = view.analysis
    dataset = analysis.dataset
    counts = analysis.flag_counts()
    share = counts.flagged / max(counts.judged, 1)
    places = dict.fromkeys([dataset.name, dataset.title, analysis.stratum])
    where = ", ".join(place for place in places if place)
    unread = [f"Not on offer, because {why}" for why in dataset.unread[:_MOST_UNREAD_SHOWN]]
    notes = [*analysis.result.summary.notes, *dataset.notes]
    return TagList(
        tags.h1(f"{analysis.edit.column} against {analysis.reference_name}"),
        tags.p(
            tags.b(f"{counts.flagged:,} of {counted(counts.judged, 'unit')} flagged ({share:.1%})"),
            f", {counts.excluded:,} excluded. {where}.",
        ),
        tags.div(*map(tags.div, filter(None, [view.notice, *unread])), class_="problem"),
        tables.folded(counted(len(notes), "note"), notes),
    )
