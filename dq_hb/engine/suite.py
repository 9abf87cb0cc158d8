"""Several edits run together."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from dq_hb.data.panel import Panel, Prior
from dq_hb.data.table import Frame, Key
from dq_hb.engine import suite_file
from dq_hb.engine.base_result import warn_of_unchecked
from dq_hb.engine.check import Check, Finding, Outcome
from dq_hb.engine.edit import Across, Edit
from dq_hb.engine.groups import Group, GroupResult, by_label, groups_of
from dq_hb.engine.last_trusted import RESERVE
from dq_hb.engine.members import entries_of, resolved
from dq_hb.engine.reasons import Status
from dq_hb.engine.result import Result
from dq_hb.engine.result_tables import JudgedRows, ranked_flags
from dq_hb.errors import DefinitionError, DqHbError, listing
from dq_hb.stats.blocks import in_threads


class Suite:
    """Edits that run together, and share one matching of units.

    Args:
        checks: The edits, each bare or in a `Check`. A bare edit is soft and has a default name.

    Attributes:
        checks: Each check by name. A list of columns has one for each. A pattern has a single
            stand-in until the suite is resolved, which running it does.

    Examples:
        >>> import pandas as pd
        >>> import dq_hb
        >>> never_negative = dq_hb.Check(dq_hb.Range("sales", min=0), severity="critical")
        >>> suite = Suite([never_negative, dq_hb.Ratio("sales", max=3)])
        >>> prior = pd.DataFrame({"id": ["a", "b"], "sales": [10, 50]})
        >>> result = suite.run(prior.assign(sales=[11, 500]), prior, key="id")
        >>> result.passed, result.blocked
        (False, False)
        >>> result.flags[["edit", "id", "reason"]]
                  edit id reason
        0  sales_ratio  b   high
    """

    def __init__(self, checks: Iterable[Edit | Check]) -> None:
        entries = entries_of(one if isinstance(one, Check) else Check(one) for one in checks)
        if not entries:
            raise DefinitionError("a suite needs at least one expectation")
        self._written = [entry.written for entry in entries]
        self.checks = by_label(entries)

    @classmethod
    def load(cls, *paths: str | PathLike[str], parameters: Mapping[str, Any] | None = None) -> Self:
        """Read GX suite files (JSON or YAML). `parameters` fill their `$PARAMETER` entries."""
        return cls(check for path in paths for check in suite_file.read(Path(path), parameters))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a GX suite file: JSON if the name ends in .json, and YAML otherwise."""
        suite_file.write(Path(path), self._written)

    def __repr__(self) -> str:
        return f"<Suite of {listing(list(self.groups), most=50)}>"

    @property
    def version(self) -> str:
        """A digest of what the suite demands, whatever the layout of its files."""
        entries = [suite_file.as_entry(check) for check in self._written]
        return sha256(repr(entries).encode()).hexdigest()[:16]

    @cached_property
    def groups(self) -> dict[str, Group]:
        """By name, a group for each entry as it was written. They are known without a table.

        An entry of one column is a group of one, with its check's name. More than 50 entries that
        differ only in their column are one group.
        """
        return groups_of(self.checks)

    @property
    def patterns(self) -> list[str]:
        """The patterns of columns that are yet to be resolved."""
        return _each_once(edit.patterns for edit in self.edits if isinstance(edit, Across))

    def resolve(self, table: Panel | Frame, *, ignore: Collection[str] = ()) -> "Suite":
        """The suite with a check for each column that a pattern matches in a table.

        Its `groups` keep their names, and it saves as it was written. A pattern that matches
        nothing becomes a check that cannot run.

        Args:
            table: The period to judge. With a `Panel`, its key is never matched, and a column
                that has gone since its nearest earlier period becomes a check that fails.
            ignore: Other columns that no pattern may match, such as the period.
        """
        if not self.patterns:
            return self
        panel = table if isinstance(table, Panel) else Panel(table)
        checks = self.checks.values()
        return Suite(member for check in checks for member in resolved(check, panel, ignore))

    @property
    def edits(self) -> list[Edit]:
        """The edits of its checks, in order."""
        return [check.edit for check in self.checks.values()]

    @property
    def lags(self) -> list[int]:
        """The earlier periods that its edits read."""
        return sorted({lag for edit in self.edits for lag in edit.lags})

    @property
    def reserve_lags(self) -> list[int]:
        """Its lags, and others in which to look for a value that a baseline lacks."""
        if not self.lags:
            return []
        return sorted({*self.lags, *range(1, self.nearest_lags[-1] + RESERVE + 1)})

    @property
    def nearest_lags(self) -> list[int]:
        """The lag that each edit needs most."""
        return sorted({edit.lags[0] for edit in self.edits if edit.lags})

    @property
    def number_columns(self) -> list[str]:
        """The columns that its edits read as numbers."""
        return _each_once(edit.number_columns for edit in self.edits)

    @property
    def figures(self) -> list[str]:
        """The numbers that respondents report: its number columns without sampling weights.

        Until the suite is resolved, each pattern stands here for its columns.
        """
        edits = [edit.edit if isinstance(edit, Across) else edit for edit in self.edits]
        weights = {getattr(edit, "weight", None) for edit in edits if not edit.mean_weight}
        return [name for name in self.number_columns if name not in weights] + self.patterns

    @property
    def label_columns(self) -> list[str]:
        """The columns that its edits read as labels."""
        return _each_once(edit.label_columns for edit in self.edits)

    @property
    def earlier_columns(self) -> list[str]:
        """The columns that its edits read from earlier periods as numbers."""
        return _each_once(edit.earlier_columns for edit in self.edits)

    @property
    def earlier_labels(self) -> list[str]:
        """The columns that its edits read from earlier periods as labels."""
        return _each_once(edit.earlier_labels for edit in self.edits)

    @property
    def columns(self) -> list[str]:
        """Every column that the suite is known to read. Its `patterns` may add more."""
        groups: list[Sequence[str]] = [self.number_columns, self.label_columns]
        for check in self.checks.values():
            groups.append(check.edit.subjects)
            if check.row_condition:
                groups.append(check.row_condition.columns)
        # One of GX's expectations on the whole table has no name for a subject.
        return [name for name in _each_once(groups) if name]

    def run(self, current: Frame, prior: Prior = None, key: Key = None) -> "SuiteResult":
        """Run every edit, as `Edit.run` does. If one cannot run, the error is raised."""
        suite_result = self.apply(Panel(current, prior, key))
        warn_of_unchecked(suite_result.results)
        return suite_result

    def apply(self, panel: Panel) -> "SuiteResult":
        """Run every edit on units that are already matched, and give no warnings."""
        return self.each(panel, lambda check, matched: Finding(check, check.apply(matched)))

    def each(
        self, panel: Panel, find: Callable[[Check, Panel], Finding] = Check.attempt
    ) -> "SuiteResult":
        """A finding for each check, side by side. By default, an error is kept as a finding."""
        if self.patterns:
            return self.resolve(panel).each(panel, find)
        if len(self.nearest_lags) > 1:  # last month must not pass for last year
            panel = panel.with_lone_table_at(self.nearest_lags[0])
        # What the edits share is worked out first, or each thread would do it again.
        for edit in self.edits:
            with suppress(DqHbError):  # the checks that it concerns will report it
                panel.prepare(edit.lags if edit.matches_units else (), edit.label_columns)
        checks = list(self.checks.values())
        with panel.shared.among_several():
            findings = in_threads(lambda check: find(check, panel), checks, len(panel))
        return SuiteResult(dict(zip(self.checks, findings, strict=True)))


def _each_once(groups: Iterable[Sequence[str]]) -> list[str]:
    return list(dict.fromkeys(chain.from_iterable(groups)))


@dataclass(frozen=True, repr=False)
class SuiteResult:
    """Each check's finding. `result["revenue_hb"]` is that edit's own result."""

    findings: dict[str, Finding]

    def __repr__(self) -> str:
        return repr(self.summary)

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    @cached_property
    def results(self) -> dict[str, Result]:
        """By name, the result of each check that could run."""
        return {name: finding.result for name, finding in self.findings.items() if finding.result}

    @cached_property
    def groups(self) -> dict[str, GroupResult]:
        """By the name of each of the suite's groups, its findings with their totals."""
        groups = groups_of({name: finding.check for name, finding in self.findings.items()})
        return {
            name: GroupResult(group, {check: self.findings[check] for check in group.checks})
            for name, group in groups.items()
        }

    @property
    def by_group(self) -> dict[str, dict[str, Finding]]:
        """By the name of each of the suite's groups, its checks' findings by name."""
        return {name: group.findings for name, group in self.groups.items()}

    @property
    def passed(self) -> bool:
        """Every check ran, judged its units and found nothing to fail on."""
        return all(finding.outcome is Outcome.PASSED for finding in self.findings.values())

    @property
    def blocked(self) -> bool:
        """A hard edit failed, or some edit could not run."""
        return any(finding.blocks for finding in self.findings.values())

    @cached_property
    def flags(self) -> pd.DataFrame:
        """Every edit's flags, highest score first, with an `edit` column."""
        results = list(self.results.values())
        parts = [JudgedRows(result.judgement, result.flagged_rows) for result in results]
        return ranked_flags(results[0].panel, parts, list(self.results))

    @cached_property
    def units(self) -> pd.DataFrame:
        """A row for each edit and unit."""
        tables = {name: result.units for name, result in self.results.items()}
        units = pd.concat(tables, names=["edit"])
        return units.reset_index("edit").reset_index(drop=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per check: its severity, outcome, counts and notes."""
        rows = []
        for name, finding in self.findings.items():
            row: dict[str, object] = {"edit": name, "severity": finding.check.severity.value}
            row["outcome"] = finding.outcome.value
            for status in Status:
                row[status.value] = finding.result.count(status) if finding.result else 0
            row["notes"] = (
                " ".join(finding.result.summary.notes) if finding.result else finding.error
            )
            rows.append(row)
        return pd.DataFrame(rows)
