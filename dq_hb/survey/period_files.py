"""One period and its earlier ones as plain files, to be checked or imputed without a survey."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from dq_hb.data.panel import LONE, Panel, Slot
from dq_hb.engine.suite import Suite
from dq_hb.errors import BaselineError, DefinitionError
from dq_hb.reading.header import respelling
from dq_hb.reading.layout import Layout
from dq_hb.reading.reader import read_table


@dataclass(frozen=True)
class PriorFiles:
    """The earlier periods: a file for each lag, or a lone file that serves whatever the lag."""

    by_lag: Mapping[int, Path] = field(default_factory=dict)
    lone: Path | None = None

    @property
    def paths(self) -> list[Path]:
        return [self.lone] if self.lone else list(self.by_lag.values())

    def require_enough_for(self, suite: Suite) -> None:
        """Refuse a suite in which some edit would not get the period that it compares with."""
        if self.lone:
            if len(suite.nearest_lags) > 1:
                raise DefinitionError(
                    "the suite reads different periods: give each --prior as LAG=FILE"
                )
            return
        for name, check in suite.checks.items():
            lags = check.edit.lags
            if lags and self.by_lag.keys().isdisjoint(lags):
                wanted = f"--prior {lags[0]}=FILE" if self.by_lag else "--prior FILE"
                raise BaselineError(f"{name} could not run: it needs an earlier period, {wanted}")


@dataclass(frozen=True)
class PeriodFiles:
    """The files of a period and of its earlier ones, and how to read them.

    Attributes:
        on_note: Is told each thing that the reader has to say about a file.
        working: Is entered around each slow step, with a description of it.
    """

    current: Path
    priors: PriorFiles
    key: Sequence[str]
    layout: Layout
    on_note: Callable[[str], None]
    working: Callable[[str], AbstractContextManager[object]]

    def read(
        self, path: Path, layout: Layout, *, labels: Sequence[str], spellings: Sequence[str]
    ) -> pl.DataFrame:
        """A file's table. Columns that are close to one of the `spellings` take that name."""
        with self.working(f"Reading {path}"):
            sheet = read_table(path, key=self.key, labels=labels, layout=layout)
        for note in sheet.notes:
            self.on_note(f"{sheet.place}: {note}")
        # Edits allow for single precision, if they know of it.
        narrow = [name for name, dtype in sheet.types.items() if dtype == pl.Float32]
        table = sheet.table.cast(
            {name: pl.Float32 for name in narrow if sheet.table[name].dtype.is_float()}
        )
        return table.rename(respelling(table.columns, spellings))

    def panel_for(self, suite: Suite) -> Panel:
        """Read the current period, and the earlier ones if the suite compares with any."""
        self.priors.require_enough_for(suite)
        priors = self.priors if suite.lags else PriorFiles()
        layout = self.layout.replace(numbers=suite.number_columns)
        earlier_layout = self.layout.replace(numbers=suite.earlier_columns)

        def read_earlier(path: Path) -> pl.DataFrame:
            labels = suite.earlier_labels
            return self.read(path, earlier_layout, labels=labels, spellings=suite.columns)

        table = self.read(self.current, layout, labels=suite.label_columns, spellings=suite.columns)
        earlier: pl.DataFrame | dict[int, pl.DataFrame]
        names: dict[Slot, str]
        if priors.lone:
            earlier = read_earlier(priors.lone)
            names = {LONE: str(priors.lone)}
        else:
            earlier = {lag: read_earlier(path) for lag, path in priors.by_lag.items()}
            names = {lag: str(path) for lag, path in priors.by_lag.items()}
        return Panel(table, earlier, self.key, name=str(self.current), prior_names=names)
