"""Find each unit's row in an earlier period, exactly, by its key."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl
from numpy.typing import NDArray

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
    return keys.hash_rows().to_numpy()


def match(current: pl.DataFrame, prior: pl.DataFrame, names: tuple[str, str]) -> Positions:
    """For each current row, the prior row with the same key, or -1. Repeated keys are refused.

    `names` are what messages call the two tables.
    """
    _require_keys(current, names[0])
    _require_keys(prior, names[1])

    def look_up_once(current: pl.DataFrame, prior: pl.DataFrame) -> Positions:
        _refuse_repeats(current, names[0])
        _refuse_repeats(prior, names[1])
        return look_up(current, prior)

    return _pair(*_comparable(current, prior), look_up_once)


def first_matches(current: pl.DataFrame, prior: pl.DataFrame) -> Positions:
    """What `look_up` gives, but sooner if few of the keys are repeated."""
    return _pair(current, prior, look_up)


def look_up(sought: pl.DataFrame, labels: pl.DataFrame) -> Positions:
    """For each sought row, the first row of `labels` that is the same, or -1."""
    # A name that is longer than any column's cannot be one of them.
    row = "row of " + "".join(labels.columns)
    first = labels.with_row_index(row).unique(labels.columns, keep="first")
    found = sought.join(first, labels.columns, "left", nulls_equal=True, maintain_order="left")
    return found[row].cast(pl.Int64).fill_null(-1).to_numpy()


def _pair(
    current: pl.DataFrame,
    prior: pl.DataFrame,
    join: Callable[[pl.DataFrame, pl.DataFrame], Positions],
) -> Positions:
    """Sorting hashes is several times as fast as a hash join, whose table outgrows the cache.

    Hashes only propose pairs and the keys decide, so the answer is exact whatever they do.
    """
    prior = prior.rechunk()  # its rows are gathered at random
    prior_rows, crowded = _propose_pairs(_sorted_entries(current, prior), len(current))
    if len(prior):
        by_blocks(partial(_drop_false_pairs, current, prior, prior_rows), len(current))
    if crowded.size:  # collisions or repeated keys: few rows, left to a plain join
        in_current = crowded[crowded < len(current)]
        in_prior = crowded[crowded >= len(current)] - len(current)
        pairs = join(current[in_current], prior[in_prior])
        prior_rows[in_current] = np.append(in_prior, -1)[pairs]
    return prior_rows


def _row_bits(rows: int) -> int:
    """A mask of the low bits that can hold the number of any row."""
    return (1 << rows.bit_length()) - 1


def _sorted_entries(current: pl.DataFrame, prior: pl.DataFrame) -> NDArray[np.int64]:
    """Each row as the top of its key's hash above its number. Prior rows are numbered last."""
    entries = np.empty(len(current) + len(prior), np.int64)
    row_bits = _row_bits(entries.size)

    def pack(keys: pl.DataFrame, first: int, rows: slice) -> None:
        block = entries[first:][rows]
        np.bitwise_and(_hashes(keys[rows]).view(np.int64), ~row_bits, out=block)
        block |= np.arange(first + rows.start, first + rows.stop)

    jobs = [(current, 0, rows) for rows in blocks(len(current))]
    jobs += [(prior, len(current), rows) for rows in blocks(len(prior))]
    in_threads(lambda job: pack(*job), jobs, entries.size)
    sort(entries)
    return entries


def _propose_pairs(entries: NDArray[np.int64], current_rows: int) -> tuple[Positions, Ints]:
    """Pair the rows where a hash belongs to one row of each table, and to no other.

    Returns each current row's prior row or -1, and the numbers of the rows in any other crowd.
    """
    row_bits = _row_bits(entries.size)
    prior_rows = np.full(current_rows, -1)

    def pair(block: slice) -> Ints:
        # The window has a neighbour on each side, so that a crowd is seen across blocks.
        start = max(block.start - 1, 0)
        window = entries[start : block.stop + 2]
        like_previous = np.zeros(window.size + 1, bool)
        differences = (window[1:] ^ window[:-1]).view(np.uint64)
        np.less_equal(differences, row_bits, out=like_previous[1:-1])
        firsts = np.flatnonzero(like_previous[1:][block.start - start : block.stop - start])
        firsts += block.start - start
        left = window.take(firsts) & row_bits
        right = window[1:].take(firsts) & row_bits
        has_third = like_previous.take(firsts) | like_previous[2:].take(firsts)
        is_crowded = has_third | (left >= current_rows) | (right < current_rows)
        crowded = np.concatenate([left[is_crowded], right[is_crowded]])
        if crowded.size:
            left, right = left[~is_crowded], right[~is_crowded]
        prior_rows[left] = right - current_rows
        return crowded

    return prior_rows, np.unique(np.concatenate(by_blocks(pair, entries.size)))


def _drop_false_pairs(
    current: pl.DataFrame, prior: pl.DataFrame, prior_rows: Positions, block: slice
) -> None:
    proposed = prior[np.maximum(prior_rows[block], 0).astype(np.uint32)]
    for now, before in zip(current[block], proposed, strict=True):
        prior_rows[block][now.ne_missing(before).arg_true().to_numpy()] = -1


def _comparable(current: pl.DataFrame, prior: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give both sides one type, so that 123, 123.0 and "123" are the same unit."""
    for now, before in zip(current, prior, strict=True):
        if now.dtype == before.dtype:
            continue
        if now.dtype.is_integer() and before.dtype.is_integer():
            now, before = now.cast(pl.Int128), before.cast(pl.Int128)
        else:
            now, before = as_text(now).str.strip_chars(), as_text(before).str.strip_chars()
        current, prior = current.with_columns(now), prior.with_columns(before)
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
        entering, leaving = (joined(keys.select(respell)) for keys in sides)
        same = entering.is_in(leaving.implode()).arg_true()
        if len(same) > min(len(entries), len(exits)) / 2:
            entry = entries[same[0]]
            twin = exits[int(leaving.index_of(entering[same[0]]) or 0)]
            return (
                f"{counted(len(same), 'key')} would match but for {cause}, such as "
                f"{joined(entry)[0]!r} and {joined(twin)[0]!r}."
            )
    return None
