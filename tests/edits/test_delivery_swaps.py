"""Swapped columns are found in a wide table without a median for every pair of columns."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from dq_hb import Delivery
from dq_hb.edits.delivery import alignment

COLUMNS = [f"x{number}" for number in range(60)]


@pytest.mark.parametrize("seed", range(3))
def test_a_swap_among_many_columns_with_blanks_and_zeros(seed):
    rng = np.random.default_rng(seed)
    before = rng.lognormal(7, 1, (200, 1)) * rng.lognormal(0, 0.5, (200, len(COLUMNS)))
    before *= rng.choice([1, 0, np.nan], before.shape, p=[0.9, 0.05, 0.05])
    after = before * rng.lognormal(0, 0.05, before.shape)
    after[:, [7, 41]] = after[:, [41, 7]]
    current, prior = (
        pd.DataFrame(values, columns=COLUMNS).assign(id=range(200)) for values in (after, before)
    )
    with patch.object(alignment, "median", wraps=alignment.median) as median:
        failure = Delivery(COLUMNS).run(current, prior, key="id").failure
    assert "x7 is like the x41 of" in failure or "x41 is like the x7 of" in failure
    assert median.call_count < 5 * len(COLUMNS)
