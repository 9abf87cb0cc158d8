"""Array mathematics. Nothing here knows about tables."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Positions = NDArray[np.intp]
Mask = NDArray[np.bool_]
