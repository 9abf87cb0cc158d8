"""Each page of an open period, as its template with what that needs."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import polars as pl
from htmltools import HTML

from dq_hb.edits.hb.edit import HB
from dq_hb.errors import DataError
from dq_hb.explorer.desk.deciding import next_unit
from dq_hb.explorer.desk.history_chart import history_chart
from dq_hb.explorer.desk.open_period import OpenPeriod
from dq_hb.explorer.desk.templates import render
from dq_hb.explorer.desk.unit_values import unit_values
from dq_hb.explorer.desk.view import View
from dq_hb.report import groups
from dq_hb.report.addresses import breakdown_named
from dq_hb.report.flags import reference_name
from dq_hb.report.plots import plots_of
from dq_hb.survey.totals.totals import Against

_PAGE_OF_UNITS = 50
_MOST_DOMAINS = 200
_MOST_UNUSUAL = 10
_MOST_DRIVERS = 10
_MOST_NOTES_OFFERED = 20


def page_of(view: View, period: OpenPeriod, colleagues: Mapping[str, str]) -> HTML:
    """The page that a view asks for. It raises a `DqHbError` if the period has no such thing."""
    if view.page == "totals":
        return _total(view, period) if view.column else _totals(view, period)
    if view.page == "edits":
        return render("edits.html", view=view, groups=period.review.result.groups, words=groups)
    if view.page == "search":
        units = period.units_like(view.text)
        return render("search.html", view=view, units=units, most=_PAGE_OF_UNITS)
    if view.page:
        raise DataError(f"The desk has no page {view.page!r}.")
    return _unit(view, period, colleagues) if view.unit else _queue(view, period, colleagues)


def _queue(view: View, period: OpenPeriod, colleagues: Mapping[str, str]) -> HTML:
    queue = period.queue_of(view.edit)
    last_start = max(len(queue) - 1, 0) // _PAGE_OF_UNITS * _PAGE_OF_UNITS
    start = min(int(view.start), last_start) if view.start.isdecimal() else 0
    edit = period.edit(view.edit) if view.edit else None
    findings = edit.findings if edit else {}
    return render(
        "queue.html",
        view=view,
        period=period,
        colleagues=colleagues,
        units=queue.slice(start, _PAGE_OF_UNITS).to_dicts(),
        count=len(queue),
        start=start,
        step=_PAGE_OF_UNITS,
        first=next_unit(period, period, view, colleagues),
        edit=edit,
        plots=plots_of(edit, partial(reference_name, period.review)) if edit else {},
        tunable=next((name for name, one in findings.items() if type(one.check.edit) is HB), None),
        words=groups,
    )


def _unit(view: View, period: OpenPeriod, colleagues: Mapping[str, str]) -> HTML:
    review = period.review
    row = period.row_of(view.unit)
    order = period.queue_of(view.edit)["unit"]
    place = order.index_of(view.unit)
    recent_notes = period.entries.table["note"].reverse().unique(maintain_order=True)
    label = review.survey.label
    return render(
        "unit.html",
        view=view,
        period=period,
        name=review.units[row, label] if label else None,
        is_absent=row >= len(review.reported),
        colleague=colleagues.get(view.unit),
        place=place,
        count=len(order),
        previous=order[place - 1] if place else None,
        following=next_unit(period, period, view, {view.unit, *colleagues}),
        flags=period.flags.filter(row=row).to_dicts(),
        values=unit_values(period, row),
        chart_of=partial(history_chart, title=period.title),
        entries=period.entries_on(view.unit),
        states=review.fates.states(),
        recent_notes=recent_notes.head(_MOST_NOTES_OFFERED).to_list(),
    )


def _totals(view: View, period: OpenPeriod) -> HTML:
    unusual = period.totals.unusual
    return render(
        "totals.html",
        view=view,
        totals=period.overall.to_dicts(),
        unusual=unusual.head(_MOST_UNUSUAL).to_dicts(),
        unusual_count=len(unusual),
        notes=period.totals.notes,
    )


def _total(view: View, period: OpenPeriod) -> HTML:
    """One column's total, overall or in a domain, with its domains and the units that drive it."""
    totals = period.totals
    by = breakdown_named(view.by) if view.by else next(iter(period.breakdowns), ())
    domains = totals.table(by, view.column)
    domain = view.domain or None
    drivers = totals.drivers(view.column, by, domain, _MOST_DRIVERS)

    def total(against: Against) -> dict[str, Any]:
        table = totals.table(by if domain else (), view.column, against=against)
        return table.filter(pl.col("domain").eq_missing(domain)).row(0, named=True)

    movement = (pl.col("total") - pl.col("previous").fill_null(0)).abs()
    domains = domains.sort(pl.col("unusual").is_null(), -movement)
    return render(
        "total.html",
        view=view,
        total=total("previous"),
        on_year=total("last_year"),
        notes=totals.notes,
        by=by,
        breakdowns=list(dict.fromkeys([*period.breakdowns, by])) if by else [],
        domains=domains.head(_MOST_DOMAINS).to_dicts() if by else [],
        domain_count=len(domains),
        drivers=drivers.to_dicts(),
        waiting=set(period.queue["unit"]),
    )
