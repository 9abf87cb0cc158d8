"""The files that `check` and `impute` are given."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from dq_hb.cli.output import say, working
from dq_hb.engine.suite import Suite
from dq_hb.errors import BaselineError, DefinitionError
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import read_table
from dq_hb.rules import Rules


def prior_files(given: Sequence[str]) -> dict[int, Path]:
    """The file at each lag. Lag 0 is one file that serves whatever the lag."""
    files: dict[int, Path] = {}
    for text in given:
        lag, _, path = text.partition("=")
        files |= {int(lag): Path(path)} if lag.isdigit() and path else {0: Path(text)}
    if len(files) < len(given) or (0 in files and len(files) > 1):
        raise DefinitionError("give one --prior, or several as LAG=FILE, such as 12=october.csv")
    return files


def require_priors(files: Mapping[int, Path], suite: Suite) -> None:
    needs = {name: own.edit.lags for name, own in suite.checks.items() if own.edit.lags}
    if 0 in files and len({lags[0] for lags in needs.values()}) > 1:
        raise DefinitionError("the suite reads different periods: give each --prior as LAG=FILE")
    for name, lags in needs.items():
        if not files.keys() & {0, *lags}:
            wanted = f"--prior {lags[0]}=FILE" if files else "--prior FILE"
            raise BaselineError(f"{name} could not run: it needs an earlier period, {wanted}")


def read_rules(paths: Sequence[Path]) -> Rules:
    """The files' rules as one set, so that errors are located against all of them at once."""
    return Rules(list(dict.fromkeys(rule for path in paths for rule in Rules.load(path).rules)))


def read(
    path: Path, key: Sequence[str], labels: Sequence[str], layout: Layout, spellings: Sequence[str]
) -> pl.DataFrame:
    with working(f"Reading {path}"):
        sheet = read_table(path, key=key, labels=labels, layout=layout)
    for note in sheet.notes:
        say(f"{sheet.place}: {note}")
    return sheet.table.rename(respelling(sheet.table.columns, spellings))
