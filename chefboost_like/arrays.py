"""Names for the array types that pass between the layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Record = Any  # one item of a structured array, inside a kernel
type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Flags = NDArray[np.bool_]
