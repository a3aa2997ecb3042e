"""Names for the types that signatures use. Shapes are stated where each array is introduced."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

Value = str | int | float | bool
"""An answer, a label or a state."""
