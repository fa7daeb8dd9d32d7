"""Names for array types. Docstrings give shapes, and the exact dtype where it matters."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Floats = NDArray[np.floating[Any]]
type Ints = NDArray[np.integer[Any]]
type Mask = NDArray[np.bool_]
type Pixels = NDArray[np.uint8]
"""An upright RGB picture, (height, width, 3)."""
