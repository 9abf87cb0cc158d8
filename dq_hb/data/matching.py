"""Find each unit's row in an earlier period, exactly, by its key."""

import numpy as np
import polars as pl

from dq_hb.data.table import as_text, joined
from dq_hb.errors import DataError, counted, listing
from dq_hb.stats import Ints, Positions
from dq_hb.stats.blocks import blocks, by_blocks, in_threads, sort


def _require_keys(keys: pl.DataFrame, table: str) -> None:
    """Refuse rows with no key at all. A blank part of a composite key is a value of its own."""
    if all(column.has_nulls() for column in keys):
        rows = keys.select(pl.all_horizontal(pl.all().is_null())).to_series().arg_true()
        if len(rows):
            raise DataError(
                f"{table} has {counted(len(rows), 'row')} with no {'/'.join(keys.columns)}: "
                f"row {listing(rows.to_list())} (counting from 0)"
            )


def require_unique(keys: pl.DataFrame, table: str) -> None:
    """Refuse rows that share a key, naming the keys, and rows that have none."""
    _require_keys(keys, table)
    hashes = _hashes(keys).copy()
    sort(hashes)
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


def match(current: pl.DataFrame, prior: pl.DataFrame, names: tuple[str, str]) -> Positions:
    """For each current row, the prior row with the same key, or -1. Repeated keys are refused.

    Sorting hashes is several times as fast as a hash join, whose table outgrows the cache.
    Hashes only propose pairs and the keys decide, so the answer is exact whatever they do.
    """
    _require_keys(current, names[0])
    _require_keys(prior, names[1])
    current, prior = _comparable(current, prior)
    size, total = len(current), len(current) + len(prior)
    # Each entry is the top of a key's hash with the row's number, prior rows last, below it.
    low_bits = 2 ** total.bit_length() - 1
    packed, found = np.empty(total, np.int64), np.full(size, -1)

    def pack(keys: pl.DataFrame, first: int, rows: slice) -> None:
        own = packed[first:][rows]
        np.bitwise_and(_hashes(keys[rows]).view(np.int64), ~low_bits, out=own)
        own |= np.arange(first + rows.start, first + rows.stop)

    def pair(block: slice) -> Ints:
        """Note the pairs that start in a block, and give the rows of any other shared hash."""
        start = max(block.start - 1, 0)
        window = packed[start : block.stop + 2]
        same = np.zeros(window.size + 1, bool)
        np.less_equal((window[1:] ^ window[:-1]).view(np.uint64), low_bits, out=same[1:-1])
        links = np.flatnonzero(same[1:][block.start - start : block.stop - start])
        links += block.start - start
        ours, theirs = window.take(links) & low_bits, window[1:].take(links) & low_bits
        # A hash that one row of each table has, and no other row, proposes a pair.
        crowded = same.take(links) | same[2:].take(links) | (ours >= size) | (theirs < size)
        crowd = np.concatenate([ours[crowded], theirs[crowded]])
        if crowd.size:
            ours, theirs = ours[~crowded], theirs[~crowded]
        found[ours] = theirs - size
        return crowd

    def verify(rows: slice) -> None:
        proposed = prior[np.maximum(found[rows], 0).astype(np.uint32)]
        for ours, theirs in zip(current[rows], proposed, strict=True):
            found[rows][ours.ne_missing(theirs).arg_true().to_numpy()] = -1

    parts = [(current, 0, rows) for rows in blocks(size)]
    in_threads(
        lambda part: pack(*part), parts + [(prior, size, own) for own in blocks(len(prior))], total
    )
    sort(packed)
    crowd = np.unique(np.concatenate(by_blocks(pair, total)))
    if len(prior):
        by_blocks(verify, size)
    if crowd.size:  # collisions or repeated keys: few rows, left to a plain join
        left, right = crowd[crowd < size], crowd[crowd >= size] - size
        found[left] = np.append(right, -1)[_join(current[left], prior[right], names)]
    return found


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
    "spaces": pl.all().str.replace_all(" ", "", literal=True).str.strip_chars(),
    "upper and lower case": pl.all().str.to_lowercase(),
    "punctuation": pl.all().str.replace_all(r"\.0+$|[-.,'/_]", ""),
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
                f"{joined(here)[0]!r} and {joined(there)[0]!r}."
            )
    return None
