"""Keys and strata of types that pandas, Polars and Arrow do not share."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import dq_hb
from dq_hb.data.table import records

UNITS = 60
PRIOR = pd.DataFrame({"id": range(UNITS), "x": np.random.default_rng(0).lognormal(5, 1, UNITS)})
CURRENT = PRIOR.assign(x=PRIOR.x * np.r_[1000, np.linspace(0.98, 1.02, UNITS - 1)])
THIRDS = PRIOR.id % 3


@pytest.mark.parametrize(
    "strata",
    [
        pd.qcut(PRIOR.x, 3),
        pd.qcut(PRIOR.x, 3).astype("interval"),
        pd.Series(pd.period_range("2020-01", periods=3, freq="M")[THIRDS]),
        pd.to_timedelta(THIRDS, "D"),
        THIRDS.astype(object) + 2**70,
    ],
    ids=["qcut", "intervals", "periods", "durations", "long integers"],
)
def test_strata_judge_as_their_codes_do(strata):
    edit = dq_hb.HB("x", by="size")
    result = edit.run(CURRENT.assign(size=strata), PRIOR, key="id")
    by_codes = edit.run(CURRENT.assign(size=pd.factorize(strata)[0]), PRIOR, key="id")
    assert 0 in list(result.flags.id)
    assert list(result.flags.id) == list(by_codes.flags.id)
    assert set(result.bounds["size"]) == set(strata)
    assert len({json.dumps(row["size"]) for row in records(result.bounds)}) == 3


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_keys_of_more_than_64_bits_are_exact(library):
    keys = [2**70 + number for number in range(UNITS)]
    if library == "pandas":
        current, prior = (table.assign(id=keys) for table in (CURRENT, PRIOR))
    else:
        ids = pl.Series(keys, dtype=pl.Int128)
        current, prior = (pl.from_pandas(table).with_columns(id=ids) for table in (CURRENT, PRIOR))
    result = dq_hb.Ratio("x", max=1.1).run(current, prior[::-1], key="id")
    assert [row["id"] for row in records(result.flags)] == [2**70]


def test_lists_form_no_strata():
    with pytest.raises(dq_hb.DataError, match=r"column 'tags' .* cannot form strata"):
        dq_hb.HB("x", by="tags").run(CURRENT.assign(tags=[["a"]] * UNITS), PRIOR, key="id")
