"""A period's files, at addresses that always give the current ones."""

from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Route

from dq_hb.errors import DqHbError, describe
from dq_hb.explorer.desk.desk import Desk
from dq_hb.explorer.desk.view import View
from dq_hb.report.export import SUFFIXES, export
from dq_hb.report.period import Report
from dq_hb.survey.archive.archive import Archive
from dq_hb.survey.review.review import Review

_Endpoint = Callable[[Archive, str], Response]


def download_routes(desk: Desk) -> list[Route]:
    """The report and the final, each of the period that the query names."""

    def of_period(endpoint: _Endpoint, request: Request) -> Response:
        view = View.at(request.url.query)
        try:
            survey = desk.survey(view.survey)
            return endpoint(Archive(survey), survey.calendar.parse(view.period))
        except DqHbError as error:
            return PlainTextResponse(describe(error), 404)

    endpoints: dict[str, _Endpoint] = {"/report": _report}
    for suffix in SUFFIXES:
        endpoints[f"/final{suffix}"] = partial(_final, suffix)
    return [Route(path, partial(of_period, endpoint)) for path, endpoint in endpoints.items()]


def _report(archive: Archive, period: str) -> Response:
    report = Report(Review(archive, period))
    report.write()
    return RedirectResponse(f"reports/{quote(report.name)}/report.html")


def _final(suffix: str, archive: Archive, period: str) -> Response:
    name = quote(f"{archive.survey.name}-{period}{suffix}")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(export(archive, period, suffix), 200, headers, "application/octet-stream")
