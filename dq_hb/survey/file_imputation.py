"""Imputing a period that is given as plain files, without a survey."""

from collections.abc import Sequence
from pathlib import Path

from dq_hb.data.panel import Panel
from dq_hb.edits.rules.blanks import allowed_blanks
from dq_hb.edits.rules.edit import hard_rules
from dq_hb.engine.check import Check, Severity
from dq_hb.engine.document import read_value
from dq_hb.engine.suite import Suite
from dq_hb.errors import DefinitionError, located
from dq_hb.imputation.chain import Chain, suspects
from dq_hb.imputation.result import Imputation
from dq_hb.rules import read_rules
from dq_hb.survey.period_files import PeriodFiles


def read_chain(written: str) -> Chain:
    """A chain from the name of its YAML or JSON file, or from its steps written out."""
    with located(written):
        is_file = written.lower().endswith((".yaml", ".yml", ".json"))
        return Chain.of(read_value(Path(written) if is_file else written))


def impute_files(
    files: PeriodFiles,
    written_chain: str,
    *,
    columns: Sequence[str] = (),
    suite_files: Sequence[Path] = (),
    rule_files: Sequence[Path] = (),
    weight: str | None = None,
) -> Imputation:
    """Fill the current file's gaps, and make the hard rules hold.

    Args:
        files: The period, and any earlier ones.
        written_chain: The imputers, as `read_chain` takes them.
        columns: The columns to fill. The default is the chain's, or else the suite's figures.
        suite_files: Suites whose flagged values are not learned from.
        rule_files: Text files of rules that must hold.
        weight: The column of sampling weights.
    """
    suite = _combined_suite(suite_files, rule_files)
    rules = hard_rules(suite) if suite else None
    figures = tuple(suite.figures) if suite else ()
    chain = read_chain(written_chain)
    chain = chain.replace(columns=columns or chain.columns)
    panel = _read_panel(files, chain.completed(rules=bool(rules), columns=figures), suite, weight)
    if suite:
        suite = suite.resolve(panel, ignore=[weight] if weight else [])
        figures = tuple(suite.figures)
    chain = chain.completed(rules=bool(rules), columns=figures)
    with files.working("Imputing"):
        result = suite.apply(panel) if suite and suite_files else None
        locked = allowed_blanks(suite.checks.values(), panel, rules) if suite else None
        return chain.apply(panel, rules, flagged=suspects(result), weight=weight, locked=locked)


def _combined_suite(suite_files: Sequence[Path], rule_files: Sequence[Path]) -> Suite | None:
    checks: list[Check] = []
    if suite_files:
        checks.extend(Suite.load(*suite_files).checks.values())
    if rule_files:
        checks.append(Check(read_rules(rule_files), severity=Severity.CRITICAL))
    return Suite(checks) if checks else None


def _read_panel(files: PeriodFiles, chain: Chain, suite: Suite | None, weight: str | None) -> Panel:
    if suite:
        files.priors.require_enough_for(suite)
    if files.priors.paths and not files.key:
        raise DefinitionError("give --key, to match units with the earlier periods")

    spellings = list(chain.reads)
    if suite:
        spellings += suite.columns
    if weight:
        spellings.append(weight)
    layout = files.layout.replace(numbers=suite.number_columns if suite else [])
    labels = suite.label_columns if suite else []
    table = files.read(files.current, layout, labels=labels, spellings=spellings)

    paths = files.priors.by_lag
    if files.priors.lone:
        # Imputers need to know how far back a table lies. It is the one that the suite reads.
        nearest_lag = min(suite.nearest_lags, default=1) if suite else 1
        paths = {nearest_lag: files.priors.lone}
    earlier = {
        lag: files.read(path, files.layout, labels=(), spellings=spellings)
        for lag, path in paths.items()
    }
    names = {lag: str(path) for lag, path in paths.items()}
    return Panel(table, earlier, files.key or None, name=str(files.current), prior_names=names)
