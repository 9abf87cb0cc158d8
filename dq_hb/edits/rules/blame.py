"""Which of a record's values are likeliest to be the wrong ones, by what is known of the unit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Panel
from dq_hb.data.table import as_text
from dq_hb.logic.choice import Suspects
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.beliefs import beliefs
from dq_hb.stats.plausibility import Belief, evidence

# How many units stand for the survey, and how many earlier periods and other columns are read.
_SAMPLE, MOST_LAGS, _MOST_OTHERS = 1000, 3, 30
# A category that is the same as last time is this much less likely to be wrong.
_STEADY = 0.01


@dataclass(frozen=True)
class Blame:
    """`records` has a row for each field of the rules, and a column for each unit of the panel."""

    rules: RuleSet
    panel: Panel
    records: Floats

    def __call__(self, suspects: Suspects) -> Floats:
        """The log likelihood ratio of each suspect cell's being wrong."""
        # By name, so that nothing depends on the order in which the rules name their fields.
        fields = np.argsort(self.rules.fields)
        sample = self._sample(fields)
        rows, places = np.unique(suspects.rows, return_inverse=True)
        units, places = np.append(sample, rows), places + sample.size
        found = np.zeros(places.size)

        is_category = np.isin(fields, list(self.rules.categories))
        numbers = fields[~is_category]
        cells = np.flatnonzero(np.isin(suspects.fields, numbers))
        if cells.size:
            names = [self.rules.fields[field] for field in numbers]
            now = np.vstack([self.records[np.ix_(numbers, units)], *self._other_columns(units)])
            belief = beliefs(now, self._last_values(names, units), sample.size)
            position = np.zeros(fields.size, int)
            position[numbers] = np.arange(numbers.size)
            at = position[suspects.fields[cells]], places[cells]
            found[cells] = evidence(
                now[at],
                suspects.lower[cells],
                suspects.upper[cells],
                suspects.other[cells],
                Belief(*(part[..., at[0], at[1]] for part in belief)),
            )
        for field in fields[is_category]:
            cells = np.flatnonzero(suspects.fields == field)
            found[cells] = _rarity(
                self.records[field, suspects.rows[cells]], self.records[field, sample]
            )
            found[cells] += np.log(_STEADY) * self._is_unchanged(field, suspects.rows[cells])
        return found

    def _is_unchanged(self, field: int, units: Ints) -> Mask:
        name, panel = self.rules.fields[field], self.panel
        for baseline in panel.baselines(panel.nearest_lags()) if panel.key and units.size else ():
            if baseline.table.has(name):
                now, last = (
                    as_text(t.labels([name]).to_series()) for t in (panel.table, baseline.table)
                )
                rows = baseline.rows[units]
                same: Mask = now[units].eq_missing(last[np.maximum(rows, 0)]).to_numpy() & (
                    rows >= 0
                )
                return same
        return np.zeros(units.size, bool)

    def _sample(self, fields: Ints) -> Ints:
        """Units of every size, chosen by their values so that the order of the rows is nothing."""
        sizes = np.zeros(self.records.shape[1])
        for field in fields:
            sizes += np.fmax(np.abs(self.records[field]), 0)
        order = np.argsort(sizes)
        return order[:: -(-order.size // _SAMPLE)]

    def _other_columns(self, units: Ints) -> list[Floats]:
        table, panel = self.panel.table, self.panel
        taken = {*self.rules.fields, *panel.key, *provenance.markers(table.columns)}
        names = [name for name in sorted(set(table.columns) - taken) if table.has_numbers(name)]
        return [table.numbers(name)[units] for name in names[:_MOST_OTHERS]]

    def _last_values(self, names: Sequence[str], units: Ints) -> Floats:
        last, panel = np.full((len(names), units.size), np.nan), self.panel
        for baseline in panel.baselines(panel.nearest_lags(MOST_LAGS)) if panel.key else ():
            for values, name in zip(last, names, strict=True):
                if baseline.has_numbers(name):
                    earlier = baseline.take(provenance.trusted(baseline.table, name), units, np.nan)
                    np.copyto(values, earlier, where=np.isnan(values))
        return last


def _rarity(reported: Floats, sample: Floats) -> Floats:
    """A rare category is the likelier mistake."""
    categories, places = np.unique(reported, return_inverse=True)
    counts = np.array([np.count_nonzero(sample == category) for category in categories], int)
    rarity: Floats = np.log((sample.size - counts[places] + 1) / (counts[places] + 1))
    return rarity
