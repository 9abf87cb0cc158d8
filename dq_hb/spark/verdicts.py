"""A suite's checks on the executors: what each needs of the whole survey, and then its verdicts."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from dq_hb.data.table import Key
from dq_hb.edits.adaptive_hb.edit import AdaptiveHB
from dq_hb.edits.delivery.edit import Delivery
from dq_hb.edits.hb.edit import HB
from dq_hb.edits.hb.fitting import SURVEY_FIT
from dq_hb.edits.hb.pairs import MEDIAN_RATIO
from dq_hb.edits.range import Range
from dq_hb.edits.ratio import Ratio
from dq_hb.edits.rolling_range import RollingRange
from dq_hb.engine.builtin import BuiltIn
from dq_hb.engine.check import Check
from dq_hb.engine.edit import Edit
from dq_hb.engine.suite import Suite
from dq_hb.errors import DefinitionError
from dq_hb.spark import overall
from dq_hb.spark.delivery import delivery_figures
from dq_hb.spark.distributed import DistributedResult, Judged, Report, judged_rows
from dq_hb.spark.matched import Figures, Layout, Matched, Units
from dq_hb.spark.periods import Periods, SparkPrior
from dq_hb.spark.rounds import adaptive_figures
from dq_hb.spark.spread import DRIVER


def judge_on_executors(
    suite: Suite, current: DataFrame, prior: SparkPrior, key: Key
) -> dict[str, DistributedResult]:
    """Each check's result. They share what the cluster keeps, which an error frees."""
    for check in suite.checks.values():
        _refuse_if_unsupported(check)
    periods = Periods.of(suite, current, prior, key)
    with ExitStack() as kept:
        with ExitStack() as briefly:
            if any(type(edit) is Delivery for edit in suite.edits):
                periods = periods.persist(briefly)
            matched = Matched.of(suite, periods, kept)
            figures = _figures(suite.checks, matched)
        judged = _judge(suite.checks, figures, matched, kept)
        unpersist = kept.pop_all().close
    return {
        name: DistributedResult(check, matched, judged[name], unpersist)
        for name, check in suite.checks.items()
    }


def _refuse_if_unsupported(check: Check) -> None:
    if isinstance(check.edit, BuiltIn):
        raise DefinitionError(f"{check.label} does not run on Spark. Give it to GX's Spark batch.")
    if check.edit.learns:
        raise DefinitionError(f"{check.label} trains on whole periods, and does not run on Spark.")


def _as_judged(check: Check, matched: Matched) -> Edit:
    """The edit that does a check's work, which for some is plain HB."""
    edit = check.edit
    if type(edit) is AdaptiveHB and len(lags := matched.history(check)) <= 1:
        return edit.as_plain_hb(lags)
    if isinstance(edit, Ratio):
        return edit.as_hb or edit
    return edit


def _figures(checks: Mapping[str, Check], matched: Matched) -> dict[str, Figures]:
    """By name, what each check will ask `Panel.overall` for, unless it must see all units."""
    figures: dict[str, Figures] = {}
    edits = {name: _as_judged(check, matched) for name, check in checks.items()}
    limits = {
        name: check
        for name, check in checks.items()
        if isinstance(edits[name], Range | RollingRange | Ratio)
    }
    # A subclass, such as MeanHB of HB, may need more of the survey than its base does.
    adaptive = {name: check for name, check in checks.items() if type(edits[name]) is AdaptiveHB}
    comparisons = [edit for edit in edits.values() if type(edit) is HB or isinstance(edit, Ratio)]
    movements = overall.movements(comparisons, matched)

    for name, own in overall.limit_figures(limits, matched, movements).items():
        figures[name] = {**movements, **own}
    figures |= adaptive_figures(adaptive, matched)
    for name, edit in edits.items():
        check = checks[name]
        if type(edit) is Delivery:
            figures[name] = delivery_figures(edit, matched.periods, matched.history(check))
        elif type(edit) is HB:
            own = {**movements, MEDIAN_RATIO: overall.usual_ratio(edit, check, matched)}
            figures[name] = _UnlessAllStrataAreFitted(own)
            if not edit.by:
                figures[name] = _with_survey_fit(check, own, matched)
    return figures


class _NeedsSurveyFitError(Exception):
    """A stratum is too small to be fitted by itself."""


class _UnlessAllStrataAreFitted(dict[str, Any]):
    """HB's figures without the survey's fit, which costs more than all the rest."""

    def __missing__(self, name: str) -> Any:
        raise _NeedsSurveyFitError if name == SURVEY_FIT else KeyError(name)


def _with_survey_fit(check: Check, figures: Figures, matched: Matched) -> Figures:
    edit = _as_judged(check, matched)
    assert isinstance(edit, HB)
    return {**figures, SURVEY_FIT: overall.survey_fit(edit, check, matched, figures)}


def _judge(
    checks: Mapping[str, Check], figures: Mapping[str, Figures], matched: Matched, kept: ExitStack
) -> dict[str, Judged]:
    """One job for all checks that need the units laid out alike."""
    alike: dict[tuple[str, ...] | None, dict[str, Check]] = defaultdict(dict)
    for name, check in checks.items():
        edit = _as_judged(check, matched)
        strata = edit.by if isinstance(edit, HB) else ()
        alike[strata if name in figures else None][name] = check

    results: dict[str, Judged] = {}
    for by, group in alike.items():
        if by is None:
            layout = matched.in_one_task([*group.values()])
        else:
            layout = matched.by_strata(by, [*group.values()]) if by else matched.by_key
        results |= _judge_in(layout, group, figures, kept)
        if again := {name: check for name, check in group.items() if name not in results}:
            fuller = {name: _with_survey_fit(again[name], figures[name], matched) for name in again}
            results |= _judge_in(layout, again, fuller, kept)
    return results


def _judge_in(
    layout: Layout,
    checks: Mapping[str, Check],
    figures: Mapping[str, Figures],
    kept: ExitStack,
) -> dict[str, Judged]:
    """The results of the checks, but for those that turn out to need the survey's fit."""
    own = {name: figures.get(name) for name in checks}
    addresses = {name: address for address, name in enumerate(checks, DRIVER + 1)}
    work = partial(_verdicts, checks=checks, figures=own, addresses=addresses)
    cached = layout.parts.flat_map(work).packed().persist(kept)
    reports = defaultdict(list)
    for name, report in cached.collect():
        reports[name].append(report)
    return {
        name: Judged(layout, own[name], cached.at(addresses[name]), Report.of_all(reports[name]))
        for name in checks
        if all(reports[name])
    }


def _verdicts(
    units: Units,
    checks: Mapping[str, Check],
    figures: Mapping[str, Figures | None],
    addresses: Mapping[str, int],
) -> Iterator[tuple[int, Any]]:
    """Each check's flags, which stay on the executor, and a report for the driver."""
    for name, check in checks.items():
        try:
            result = check.apply(units.panel(figures[name]))
        except _NeedsSurveyFitError:
            yield DRIVER, (name, None)
            continue
        yield addresses[name], judged_rows(result, result.flagged_rows)
        yield DRIVER, (name, Report.of(result))
