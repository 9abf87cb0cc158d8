"""A table or a query in a database."""

from collections.abc import Sequence

import sqlalchemy as sa

from dq_hb.errors import DataError, without_secrets
from dq_hb.reading.cells import Cells, cells_from_rows
from dq_hb.reading.database import explain, make_engine
from dq_hb.reading.header import name_columns
from dq_hb.reading.layout import MAX_SHEET_CELLS, Layout


def read_sql(
    url: sa.URL, table: str | None, query: str | None, layout: Layout, wanted: Sequence[str]
) -> Cells:
    """The rows of `table` (which may be `schema.table`), or else those of `query`."""
    engine = make_engine(url, read_only=True)
    origin = f"table {table}" if table else "the query"
    place = without_secrets(f"{engine.url}, {origin}")
    try:
        with engine.connect() as connection:
            if table:
                schema, _, name = table.rpartition(".")
                select = sa.select(sa.text("*")).select_from(sa.table(name, schema=schema or None))
                result = connection.execute(select, execution_options={"stream_results": True})
            else:
                options = {"stream_results": True, "no_parameters": True}
                result = connection.exec_driver_sql(str(query), execution_options=options)
            names = list(result.keys())
            most_rows = MAX_SHEET_CELLS // len(names)
            rows = result.fetchmany(most_rows + 1)
    except sa.exc.SQLAlchemyError as error:
        raise DataError(f"{place}: {explain(error)}") from None
    if len(rows) > most_rows:
        raise DataError(f"{place}: has more than {MAX_SHEET_CELLS:,} cells. Export it as Parquet.")
    return cells_from_rows(place, name_columns([names], layout, wanted), rows)
