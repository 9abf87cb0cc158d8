"""A script that runs pyreadstat, whose C code can crash its process on a damaged file.

It reads the pickled arguments of `parse`, and writes the pickled result, or else exits with the
reason. To start quickly, it imports nothing of dq_hb.
"""

import io
import pickle
import sys
from typing import Any

import numpy as np
import pyreadstat


def parse(
    data: bytes, function: str, options: dict[str, Any], most_cells: int
) -> list[dict[str, Any]] | None:
    """The fields of a `Variable` for each one in a file, or None if it has too many cells."""
    read = getattr(pyreadstat, function)
    options = options | {"output_format": "dict", "disable_datetime_conversion": True}
    _, about = read(io.BytesIO(data), metadataonly=True, **options)
    most_rows = most_cells // max(about.number_columns, 1)
    if (about.number_rows or 0) > most_rows:
        return None
    # Some files do not state their length.
    columns, about = read(io.BytesIO(data), row_limit=most_rows + 1, **options)
    if about.number_rows > most_rows:
        return None
    return [_fields(name, columns.pop(name), about) for name in list(columns)]


def _fields(name: str, values: list[Any], about: Any) -> dict[str, Any]:
    stored_as = about.readstat_variable_types[name]
    tags = None
    if name in about.missing_user_values:
        tags = [value if isinstance(value, str) else None for value in values]
        values = [None if isinstance(value, str) else value for value in values]
    return {
        "name": name or "",
        "stored": values if stored_as == "string" else np.array(values, np.float64),
        "is_float32": stored_as == "float",
        "tags": tags,
        "missing_ranges": [(span["lo"], span["hi"]) for span in about.missing_ranges.get(name, ())],
        "display_format": about.original_variable_types[name] or "",
        "labels": about.variable_value_labels.get(name, {}),
    }


if __name__ == "__main__":
    try:
        pickle.dump(parse(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
    except (UnicodeError, pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        sys.exit("Its text has another encoding" if isinstance(error, UnicodeError) else str(error))
