"""Replace fields in delimited text. The csv module would change its quotes and line endings."""

import re
from collections.abc import Mapping

_BYTE_ORDER_MARK = "\ufeff"


def with_fields(text: str, delimiter: str, fields: Mapping[int, Mapping[int, str | None]]) -> str:
    """The text with new fields, which are given by row, from 1, and then by position, from 0."""
    separator = re.escape(delimiter)
    field = re.compile(rf'(?:"(?:[^"]|"")*+")?[^{separator}\r\n]*')
    row = re.compile(rf"{field.pattern}(?:{separator}{field.pattern})*+(?:\r\n?|\n|\Z)")
    pieces = []
    copied_to = 0
    rows = row.finditer(text, 1 if text.startswith(_BYTE_ORDER_MARK) else 0)
    for number, found in zip(range(1, max(fields) + 1), rows, strict=False):
        if number not in fields:
            continue
        start = found.start()
        for position in range(max(fields[number]) + 1):
            old = field.match(text, start)
            assert old  # even an empty field matches
            if position in fields[number]:
                new = fields[number][position] or ""
                is_quoted = old[0].startswith('"') or delimiter in new
                pieces += [text[copied_to:start], f'"{new}"' if is_quoted else new]
                copied_to = old.end()
            start = old.end() + len(delimiter)
    return "".join([*pieces, text[copied_to:]])
