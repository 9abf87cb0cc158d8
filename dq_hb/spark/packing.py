"""Python objects as rows of bytes, and back."""

import gc
import pickle
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from dq_hb.errors import DqHbError

PACKET = pa.schema({"address": pa.int32(), "body": pa.binary()})


def packet(address: int, item: object) -> pa.RecordBatch:
    """An object with its address, as one row."""
    sink = pa.BufferOutputStream()
    _Pickler(sink, pickle.HIGHEST_PROTOCOL).dump(item)
    body = sink.getvalue()
    ends = pa.py_buffer(np.array([0, body.size]))
    bodies = pa.Array.from_buffers(pa.large_binary(), 1, [None, ends, body])
    return pa.record_batch([[address], bodies.cast(pa.binary())], PACKET)


def unpacked(rows: Iterator[pa.RecordBatch]) -> Iterator[Any]:
    """The objects in some packets. One that is an error is raised."""
    for batch in rows:
        for body in batch["body"]:
            if body.is_valid:
                item = pickle.loads(body.as_buffer())
                if isinstance(item, DqHbError):
                    raise item
                yield item


@cache
def freeze_imports() -> None:
    """Spare Spark's collection of garbage, after each task, from going through all modules."""
    gc.freeze()


class _Pickler(pickle.Pickler):
    """Leaves tables to Arrow, which writes them several times as fast as Polars pickles them."""

    def reducer_override(self, item: object) -> Any:
        if not isinstance(item, pl.DataFrame):
            return NotImplemented
        table, sink = item.to_arrow(), pa.BufferOutputStream()
        narrow = [
            field.with_type(pa.string()) if field.type == pa.large_string() else field
            for field in table.schema
        ]
        table = table.cast(pa.schema(narrow))
        with pa.ipc.new_stream(sink, table.schema) as stream:
            stream.write(table)
        return _read_table, (sink.getvalue(),)


def _read_table(stream: pa.Buffer) -> pl.DataFrame:
    return pl.DataFrame(pa.ipc.open_stream(stream).read_all())
