"""The Pandera schema that a period's responses must meet before any edit runs."""

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from dq_hb.data.matching import require_unique
from dq_hb.engine.suite import Suite
from dq_hb.errors import DataError, located, suggest
from dq_hb.survey.definition import Survey


def require_structure(table: pl.DataFrame, survey: Survey, suite: Suite, place: str) -> None:
    numbers = [*suite.number_columns, survey.weight] if survey.weight else suite.number_columns
    columns = {name: pa.Column(nullable=True) for name in [*survey.key, *suite.columns]}
    columns |= {name: pa.Column(float, nullable=True) for name in numbers}
    with located(place):
        try:
            pa.DataFrameSchema(columns).validate(
                table.cast({pl.selectors.numeric(): pl.Float64}), lazy=True
            )
        except SchemaErrors as errors:
            absent = [name for name in columns if name not in table.columns]
            faults = [f"has no column {name!r}. {suggest(name, table.columns)}" for name in absent]
            raise DataError(" ".join(faults or map(str, errors.schema_errors))) from None
        # Ours is quicker than Pandera's test of uniqueness, and names the keys.
        require_unique(table.select(survey.key), "the period")
