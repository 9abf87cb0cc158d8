"""Array mathematics. Nothing here knows about tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]

# How far a 32-bit float may be from the number that it stands for, as a share of that.
FLOAT32_ROUNDING = 2.0**-23
