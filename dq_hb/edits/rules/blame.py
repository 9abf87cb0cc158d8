"""Which of a record's values are likeliest to be the wrong ones, by what is known of the unit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dq_hb.data import provenance
from dq_hb.data.panel import Baseline, Panel
from dq_hb.data.table import as_text
from dq_hb.logic.choice import Suspects
from dq_hb.logic.rule_set import RuleSet
from dq_hb.stats import Floats, Ints, Mask
from dq_hb.stats.beliefs import beliefs
from dq_hb.stats.plausibility import evidence

# How many units stand for the survey.
_SAMPLE_SIZE = 1000
# How many earlier periods, and how many columns that no rule names, are read.
MOST_LAGS = 3
_MOST_OTHER_COLUMNS = 30
# A category that is the same as last time is this much less likely to be wrong.
_UNCHANGED_ODDS = 0.01
# A log likelihood ratio that no other evidence outweighs.
_DECISIVE = 1e6


@dataclass(frozen=True)
class Blame:
    """Weighs the evidence against suspect cells, to choose between equally light repairs.

    Attributes:
        records: A row for each field of the rules, and a column for each unit of the panel.
    """

    rules: RuleSet
    panel: Panel
    records: Floats

    def __call__(self, suspects: Suspects) -> Floats:
        """The log likelihood ratio of each suspect cell's being wrong."""
        # By name, so that nothing depends on the order in which the rules name their fields.
        fields = np.argsort(self.rules.fields)
        is_category = np.isin(fields, [*self.rules.categories, *self.rules.untyped])
        sample = self._sample(fields)
        log_ratios = np.zeros(suspects.rows.size)

        number_fields = fields[~is_category]
        cells = np.flatnonzero(np.isin(suspects.fields, number_fields))
        if cells.size:
            log_ratios[cells] = self._against_numbers(suspects, cells, number_fields, sample)
        for field in self.rules.categories:
            cells = np.flatnonzero(suspects.fields == field)
            units = suspects.rows[cells]
            log_ratios[cells] = _rarity(self.records[field, units], self.records[field, sample])
            log_ratios[cells[self._is_unchanged(field, units)]] += np.log(_UNCHANGED_ODDS)
        if self.rules.optional:
            units, places = np.unique(suspects.rows, return_inverse=True)
            required = self.rules.required_blanks(self.records[:, units])
            log_ratios[required[suspects.fields, places]] = _DECISIVE
        return log_ratios

    def _against_numbers(
        self, suspects: Suspects, cells: Ints, number_fields: Ints, sample: Ints
    ) -> Floats:
        """The evidence against those of the suspect cells that hold numbers."""
        suspect_units, unit_places = np.unique(suspects.rows, return_inverse=True)
        units = np.append(sample, suspect_units)
        names = [self.rules.fields[field] for field in number_fields]
        now = np.vstack([self.records[np.ix_(number_fields, units)], *self._other_columns(units)])
        belief = beliefs(now, self._last_values(names, units), sample.size)

        row_of_field = np.zeros(len(self.rules.fields), int)
        row_of_field[number_fields] = np.arange(number_fields.size)
        rows = row_of_field[suspects.fields[cells]]
        columns = sample.size + unit_places[cells]
        return evidence(
            now[rows, columns],
            suspects.lower[cells],
            suspects.upper[cells],
            suspects.other[cells],
            belief.at(rows, columns),
        )

    def _is_unchanged(self, field: int, units: Ints) -> Mask:
        """Whether each unit was in the same category in the last period."""
        name = self.rules.fields[field]
        baselines = self._baselines(1) if units.size else []
        if not (baselines and baselines[0].table.has(name)):
            return np.zeros(units.size, bool)
        now = as_text(self.panel.table.labels([name]).to_series())
        before = as_text(baselines[0].table.labels([name]).to_series())
        earlier_rows = baselines[0].rows[units]
        same: Mask = now[units].eq_missing(before[np.maximum(earlier_rows, 0)]).to_numpy()
        return same & (earlier_rows >= 0)

    def _baselines(self, count: int) -> list[Baseline]:
        """The latest earlier periods. Without a key, no unit can be found in them."""
        if not self.panel.key:
            return []
        return self.panel.baselines(self.panel.nearest_lags(count))

    def _sample(self, fields: Ints) -> Ints:
        """Units of every size, chosen by their values so that the rows' order does not matter."""
        sizes = np.zeros(self.records.shape[1])
        for field in fields:
            sizes += np.fmax(np.abs(self.records[field]), 0)
        return np.argsort(sizes)[:: math.ceil(sizes.size / _SAMPLE_SIZE)]

    def _other_columns(self, units: Ints) -> list[Floats]:
        """Some units' numbers in the columns that no rule names."""
        table = self.panel.table
        taken = {*self.rules.fields, *self.panel.key, *provenance.markers(table.columns)}
        names = [name for name in sorted(set(table.columns) - taken) if table.has_numbers(name)]
        return [table.numbers(name)[units] for name in names[:_MOST_OTHER_COLUMNS]]

    def _last_values(self, names: Sequence[str], units: Ints) -> Floats:
        """Some units' latest trusted values, with a row for each name."""
        last = np.full((len(names), units.size), np.nan)
        for baseline in self._baselines(MOST_LAGS):
            for values, name in zip(last, names, strict=True):
                if baseline.has_numbers(name):
                    earlier = baseline.take(provenance.trusted(baseline.table, name), units, np.nan)
                    np.copyto(values, earlier, where=np.isnan(values))
        return last


def _rarity(reported: Floats, sample: Floats) -> Floats:
    """The log odds against each reported category, since a rare one is the likelier mistake."""
    categories, places = np.unique(reported, return_inverse=True)
    counts = np.array([np.count_nonzero(sample == category) for category in categories], int)
    rarity: Floats = np.log((sample.size - counts[places] + 1) / (counts[places] + 1))
    return rarity
