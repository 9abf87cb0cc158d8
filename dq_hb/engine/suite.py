"""Several edits run together."""

import warnings
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any, Self

import pandas as pd

from dq_hb.data.panel import Key, Panel, Prior
from dq_hb.data.table import Frame
from dq_hb.engine import suite_file
from dq_hb.engine.check import Check, Finding, Outcome
from dq_hb.engine.edit import Edit
from dq_hb.engine.last_trusted import RESERVE
from dq_hb.engine.result import Result
from dq_hb.engine.result_tables import JudgedRows, ranked_flags
from dq_hb.errors import DefinitionError, DqHbError, UncheckedWarning
from dq_hb.stats.blocks import in_threads


class Suite:
    """Edits that share one matching of units. A bare edit is a soft check with a default name."""

    def __init__(self, checks: Iterable[Edit | Check]) -> None:
        self.checks: dict[str, Check] = {}
        for entry in checks:
            check = entry if isinstance(entry, Check) else Check(entry)
            label, copies = check.label, 1
            while label in self.checks:
                if check.name:
                    raise DefinitionError(f"two checks are named {check.name!r}")
                copies += 1
                label = f"{check.label}_{copies}"
            self.checks[label] = check
        if not self.checks:
            raise DefinitionError("a suite needs at least one expectation")

    @classmethod
    def load(cls, *paths: str | PathLike[str], parameters: Mapping[str, Any] | None = None) -> Self:
        """Read GX suite files (JSON or YAML). `parameters` fill their `$PARAMETER` entries."""
        return cls(check for path in paths for check in suite_file.read(Path(path), parameters))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a GX suite file: JSON if the name ends in .json, and YAML otherwise."""
        suite_file.write(Path(path), self.checks.values())

    def __repr__(self) -> str:
        return f"<Suite of {', '.join(self.checks)}>"

    @property
    def version(self) -> str:
        """A digest of what the suite demands, whatever the layout of its files."""
        entries = [suite_file.as_entry(check) for check in self.checks.values()]
        return sha256(repr(entries).encode()).hexdigest()[:16]

    @property
    def lags(self) -> list[int]:
        return sorted({lag for check in self.checks.values() for lag in check.edit.lags})

    @property
    def reserve_lags(self) -> list[int]:
        """Its lags, and others in which to look for a value that a baseline lacks."""
        if not self.lags:
            return []
        return sorted({*self.lags, *range(1, self.nearest_lags[-1] + RESERVE + 1)})

    @property
    def nearest_lags(self) -> list[int]:
        """The lag that each edit needs most."""
        return sorted({check.edit.lags[0] for check in self.checks.values() if check.edit.lags})

    @property
    def number_columns(self) -> list[str]:
        edits = [check.edit for check in self.checks.values()]
        return list(dict.fromkeys(name for edit in edits for name in edit.number_columns))

    @property
    def figures(self) -> list[str]:
        """The numbers that respondents report, of those that the suite reads."""
        edits = [check.edit for check in self.checks.values()]
        weights = {getattr(edit, "weight", None) for edit in edits if not edit.mean_weight}
        return [name for name in self.number_columns if name not in weights]

    @property
    def label_columns(self) -> list[str]:
        edits = [check.edit for check in self.checks.values()]
        return list(dict.fromkeys(name for edit in edits for name in edit.label_columns))

    @property
    def earlier_columns(self) -> list[str]:
        edits = [check.edit for check in self.checks.values()]
        return list(dict.fromkeys(name for edit in edits for name in edit.earlier_columns))

    @property
    def earlier_labels(self) -> list[str]:
        edits = [check.edit for check in self.checks.values()]
        return list(dict.fromkeys(name for edit in edits for name in edit.earlier_labels))

    @property
    def columns(self) -> list[str]:
        """Every column that the suite is known to read."""
        names = [*self.number_columns, *self.label_columns]
        for check in self.checks.values():
            names += [
                *check.edit.subjects,
                *(check.row_condition.columns if check.row_condition else ()),
            ]
        return list(dict.fromkeys(filter(None, names)))

    def run(self, current: Frame, prior: Prior = None, key: Key = None) -> "SuiteResult":
        """Run every edit, as `Edit.run` does. If one cannot run, the error is raised."""
        findings = self.apply(Panel(current, prior, key))
        for name, result in findings.results.items():
            if result.unchecked:
                warnings.warn(f"{name}: {result.unchecked}", UncheckedWarning, 2)
        return findings

    def apply(self, panel: Panel) -> "SuiteResult":
        """The same on units that are already matched, without warnings."""
        return self.each(panel, lambda check, own: Finding(check, check.apply(own)))

    def each(
        self, panel: Panel, find: Callable[[Check, Panel], Finding] = Check.attempt
    ) -> "SuiteResult":
        """A finding for each check, side by side. By default, an error is kept as a finding."""
        if len(self.nearest_lags) > 1:  # last month must not pass for last year
            panel = panel.with_lone_table_at(self.nearest_lags[0])
        for check in self.checks.values():
            with suppress(DqHbError):  # the checks that it concerns will report it
                panel.baselines(check.edit.lags if check.edit.matches_units else ())
                panel.strata(check.edit.label_columns).groups.prepare()
        findings = in_threads(lambda check: find(check, panel), [*self.checks.values()], len(panel))
        return SuiteResult(dict(zip(self.checks, findings, strict=True)))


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
        return {name: found.result for name, found in self.findings.items() if found.result}

    @property
    def passed(self) -> bool:
        """Every check ran, judged its units and found nothing to fail on."""
        return all(found.outcome is Outcome.PASSED for found in self.findings.values())

    @property
    def blocked(self) -> bool:
        """A hard edit failed, or some edit could not run."""
        return any(found.blocks for found in self.findings.values())

    @cached_property
    def flags(self) -> pd.DataFrame:
        """Every edit's flags, highest score first, with an `edit` column."""
        results = list(self.results.values())
        parts = [JudgedRows(result.judgement, result.flagged_rows) for result in results]
        return ranked_flags(results[0].panel, parts, list(self.results))

    @cached_property
    def units(self) -> pd.DataFrame:
        """A row for each edit and unit."""
        units = pd.concat({name: own.units for name, own in self.results.items()}, names=["edit"])
        return units.reset_index("edit").reset_index(drop=True)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row per check: its severity, outcome, counts and notes."""
        rows = []
        for name, found in self.findings.items():
            row: dict[str, object] = {"edit": name, "severity": found.check.severity.value}
            row["outcome"] = found.outcome.value
            for status in ("accepted", "flagged", "excluded"):
                row[status] = found.result.count(status) if found.result else 0
            row["notes"] = " ".join(found.result.summary.notes) if found.result else found.error
            rows.append(row)
        return pd.DataFrame(rows)
