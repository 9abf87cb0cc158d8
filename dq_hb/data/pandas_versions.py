"""What pandas 2 and 3 do differently, so that the rest of the package need not know."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

_IS_PANDAS_2 = pd.__version__.startswith("2.")
_TEXT: Any = pd.api.types.pandas_dtype("str")


def independent_copy(frame: pd.DataFrame) -> pd.DataFrame:
    """A copy that neither sees nor causes changes in the original. Copy-on-write makes it free."""
    shares_changes = _IS_PANDAS_2 and pd.get_option("mode.copy_on_write") is not True
    return frame.copy(deep=shares_changes)


def text_array(texts: pa.Array | NDArray[Any]) -> Any:
    """Text in the type that pandas gives it by default. A missing value stays missing."""
    if not _IS_PANDAS_2:
        return pd.array(texts, _TEXT)
    # Here, "str" would spell a missing value as "None".
    return pa.array(texts, pa.large_string(), from_pandas=True).to_pandas().array


def spelt(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Each value as text. A missing one stays missing, where pandas 2 would spell it "nan"."""
    texts = column.astype("str").to_numpy(object)
    return pd.Series(text_array(np.where(column.isna(), np.array(None), texts)), column.index)
