"""The desk as a web application."""

from collections.abc import Sequence
from pathlib import Path

from htmltools import HTML, Tag, TagChild, tags
from shiny import App, Inputs, Outputs, Session, reactive, render, ui
from starlette.routing import Router
from starlette.types import ASGIApp

from dq_hb.errors import DqHbError
from dq_hb.explorer.desk import templates
from dq_hb.explorer.desk.actions import actions
from dq_hb.explorer.desk.deciding import deciding
from dq_hb.explorer.desk.desk import Desk
from dq_hb.explorer.desk.downloads import download_routes
from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.explorer.desk.pages import page_of
from dq_hb.explorer.desk.tab import Tab
from dq_hb.explorer.desk.trail import trail, trail_page
from dq_hb.explorer.desk.view import View
from dq_hb.explorer.desk.watch import Failure
from dq_hb.explorer.frame import top_bar
from dq_hb.explorer.reviewer import signed_in, with_private_sessions
from dq_hb.survey.archive.who import whoami
from dq_hb.survey.definition import Survey


def create_app(surveys: Sequence[Survey], period: str | None) -> ASGIApp:
    """The desk. Given a `period`, it opens on that of the first survey."""
    desk = Desk(surveys)
    home = View(surveys[0].name, period) if period else View()

    def server(input: Inputs, output: Outputs, session: Session) -> None:
        with reactive.isolate():
            query = session.clientdata.url_search()
        tab = Tab(desk, session, View.at(query) if query else home)
        tab.serve()
        deciding("unit", tab)
        actions("period", tab)
        trail("trail", tab)
        _serve_outputs(tab)

    app = App(_layout(), server, static_assets={"/static": Path(__file__).with_name("static")})
    return Router(download_routes(desk), redirect_slashes=False, default=with_private_sessions(app))


def _layout() -> Tag:
    return ui.page_bootstrap(
        ui.head_content(
            tags.link(rel="stylesheet", href="static/desk.css"), tags.script(src="static/desk.js")
        ),
        ui.busy_indicators.use(spinners=False, pulse=False, fade=False),
        top_bar("./", ui.output_ui("path"), ui.output_ui("signature")),
        tags.main(
            ui.output_ui("heading"),
            ui.output_ui("notice", aria_live="polite"),
            ui.output_ui("page"),
        ),
        title="dq_hb review desk",
        lang="en",
    )


def _serve_outputs(tab: Tab) -> None:
    @render.ui
    def path() -> HTML:
        return templates.render("path.html", view=tab.view())

    @render.ui
    def signature() -> HTML:
        return templates.render("signature.html", signed_in=signed_in(tab.session), login=whoami())

    @render.ui
    def heading() -> HTML | None:
        view, period = tab.view(), tab.period()
        if not view.period or not isinstance(period, OpenPeriod):
            return None
        return templates.render("heading.html", view=view, period=period)

    @render.ui
    def notice() -> HTML | None:
        tab.period()  # the effect on the totals may come later
        return templates.render("notice.html", notice=tab.notice()) if tab.notice() else None

    @render.ui
    def page() -> TagChild:
        view = tab.view()
        if not view.period:
            surveys = {name: periods() for name, periods in tab.periods.items()}
            return templates.render("periods.html", surveys=surveys, view_of=View)
        period = tab.period()
        if not isinstance(period, OpenPeriod):
            return templates.render("absent.html", view=view, failure=period)
        if view.page == "trail":
            return trail_page("trail")
        try:
            return page_of(view, period, tab.colleagues())
        except DqHbError as error:
            return templates.render("absent.html", view=view, failure=Failure(str(error)))
