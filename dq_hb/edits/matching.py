"""Find each unit's row in an earlier period, exactly, by its key."""

import numpy as np
import polars as pl

from dq_hb.edits.table import as_text, joined
from dq_hb.errors import DataError, counted, listing
from dq_hb.stats import Ints


def require_keys(keys: pl.DataFrame, table: str) -> None:
    """Refuse rows with no key at all. A blank part of a composite key is a value of its own."""
    if all(column.has_nulls() for column in keys):
        rows = keys.select(pl.all_horizontal(pl.all().is_null())).to_series().arg_true()
        if len(rows):
            raise DataError(
                f"{table} has {counted(len(rows), 'row')} with no {'/'.join(keys.columns)}: "
                f"row {listing(rows.to_list())} (counting from 0)"
            )


def require_unique(keys: pl.DataFrame, table: str) -> None:
    """Refuse rows that share a key, naming the keys."""
    hashes = np.sort(_hashes(keys))
    if (hashes[1:] == hashes[:-1]).any():
        _refuse_repeats(keys, table)


def _refuse_repeats(keys: pl.DataFrame, table: str) -> None:
    repeated = keys.filter(keys.is_duplicated()).unique().sort(pl.all())
    if len(repeated):
        shown = listing(joined(repeated.head(10)).to_list(), total=len(repeated), most=10)
        raise DataError(
            f"{table} has more than one row for {'/'.join(keys.columns)} {shown}. "
            "Remove the repeats, or add the column that tells them apart to the key."
        )


def _hashes(keys: pl.DataFrame) -> Ints:
    return (keys.to_series().hash() if keys.width == 1 else keys.hash_rows()).to_numpy()


def match(current: pl.DataFrame, prior: pl.DataFrame, names: tuple[str, str]) -> Ints:
    """For each current row, the prior row with the same key, or -1. Repeated keys are refused.

    Sorting hashes is about three times as fast as a hash join, whose table outgrows the cache.
    Hashes only propose pairs and the keys decide, so the answer is exact whatever they do.
    """
    current, prior = _comparable(current, prior)
    size = len(current)
    rows, same = _sorted_by_hash(current, prior)

    # A hash that one row of each table has, and no other row, proposes a pair.
    paired = same[1:-1] & ~same[:-2] & ~same[2:] & (rows[:-1] < size) & (rows[1:] >= size)
    first = np.flatnonzero(paired)
    found = np.full(size, -1, rows.dtype)
    found[rows.take(first)] = rows[1:].take(first) - size
    for ours, theirs in zip(current, prior, strict=True):
        if len(prior):
            found[ours.ne_missing(theirs.gather(found)).arg_true().to_numpy()] = -1

    # Any other shared hash is a collision or a repeated key: few rows, left to a plain join.
    crowded = np.flatnonzero(same[1:-1] ^ paired)
    if crowded.size:
        crowd = np.union1d(rows[crowded], rows[crowded + 1])
        left, right = crowd[crowd < size], crowd[crowd >= size] - size
        found[left] = np.append(right, -1)[_join(current[left], prior[right], names)]
    return found


def _sorted_by_hash(current: pl.DataFrame, prior: pl.DataFrame) -> tuple[Ints, np.ndarray]:
    """Both tables' rows in hash order, and whether each (padded by one) repeats the last hash."""
    total = len(current) + len(prior)
    low_bits = np.uint64(2 ** total.bit_length() - 1)
    packed = np.concatenate([_hashes(current), _hashes(prior)])
    packed &= ~low_bits
    packed |= np.arange(total, dtype=np.uint32)
    packed.sort()
    rows = packed.astype(np.int32)
    rows &= int(low_bits)
    packed |= low_bits
    same = np.zeros(total + 1, bool)
    np.equal(packed[1:], packed[:-1], out=same[1:-1])
    return rows, same


def _join(current: pl.DataFrame, prior: pl.DataFrame, names: tuple[str, str]) -> Ints:
    _refuse_repeats(current, names[0])
    _refuse_repeats(prior, names[1])
    row = "row of " + "".join(prior.columns)
    numbered = prior.with_columns(pl.int_range(pl.len()).alias(row))
    pairs = current.join(
        numbered, on=current.columns, how="left", nulls_equal=True, maintain_order="left"
    )
    return pairs[row].fill_null(-1).to_numpy()


def _comparable(current: pl.DataFrame, prior: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give both sides one type, so that 123, 123.0 and "123" are the same unit."""
    for ours, theirs in zip(current, prior, strict=True):
        if ours.dtype == theirs.dtype:
            continue
        if ours.dtype.is_integer() and theirs.dtype.is_integer():
            ours, theirs = ours.cast(pl.Int128), theirs.cast(pl.Int128)
        else:
            ours, theirs = as_text(ours).str.strip_chars(), as_text(theirs).str.strip_chars()
        current, prior = current.with_columns(ours), prior.with_columns(theirs)
    return current, prior


_SPELLINGS = {
    "leading zeros": pl.all().str.strip_chars_start("0"),
    "spaces": pl.all().str.replace_all(r"\s", ""),
    "upper and lower case": pl.all().str.to_lowercase(),
    "punctuation": pl.all().str.replace(r"\.0+$", "").str.replace_all(r"[^\w]", ""),
}


def likely_mismatch(entries: pl.DataFrame, exits: pl.DataFrame) -> str | None:
    """The difference in spelling, if any, that keeps most entries from matching exits."""
    sides = [pl.DataFrame([as_text(column) for column in keys]) for keys in (entries, exits)]
    for cause, respell in _SPELLINGS.items():
        ours, theirs = (joined(keys.select(respell)) for keys in sides)
        same = ours.is_in(theirs.implode()).arg_true()
        if len(same) > min(len(entries), len(exits)) / 2:
            here, there = entries[same[0]], exits[int(theirs.index_of(ours[same[0]]) or 0)]
            return (
                f"{counted(len(same), 'key')} would match but for {cause}, such as "
                f"{joined(here)[0]!r} and {joined(there)[0]!r}"
            )
    return None
