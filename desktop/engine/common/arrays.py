"""NumPy array types."""

import numpy as np
from numpy.typing import NDArray

type ImageArray = NDArray[np.uint8]
"""Shape (height, width, 3). RGB, unless the variable's name says BGR."""
type FloatArray = NDArray[np.float32]
type IntArray = NDArray[np.int64]
