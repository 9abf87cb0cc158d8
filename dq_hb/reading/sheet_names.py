"""Which of a workbook's sheets, or of an archive's files, the setting `sheet` stands for."""

from collections.abc import Collection, Sequence

from dq_hb.engine.edit import WILDCARD
from dq_hb.engine.patterns import fits
from dq_hb.errors import DataError, suggest
from dq_hb.reading.header import folded


def matching(
    declared: Sequence[str], names: Sequence[str], hidden: Collection[str] = ()
) -> list[str]:
    """The names that are declared, or that fit a declared pattern and are not `hidden`."""
    found = set()
    for entry in declared:
        if entry in names:
            found.add(entry)
            continue
        alike = {name for name in names if fits(folded(name), [folded(entry)])}
        found |= alike.difference(hidden) if WILDCARD in entry else alike
    return [name for name in names if name in found]


def none_matches(kind: str, declared: Sequence[str], names: Sequence[str]) -> DataError:
    """The error for a file that has no sheet, or other `kind` of part, that is declared."""
    sought = " or ".join(map(repr, declared))
    return DataError(f"has no {kind} {sought}. {suggest(declared[-1], names)}")
