"""The rejection rule, which decides between the statuses `ok` and `unsure`."""

from dataclasses import dataclass
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

EMPTY_SCORE_THRESHOLD = 0.5
"""The decision boundary of the sigmoid that produces the empty score."""


@dataclass(frozen=True, slots=True)
class RejectionRule:
    """The thresholds at one strictness.

    They are NumPy scalars because a Python float would be rounded to a float32 array's precision,
    and the rule could then decide differently for an array than for its elements.
    """

    min_familiarity: np.float64
    min_confidence: np.float64

    @overload
    def accepts(self, confidence: float, familiarity: float, is_empty: bool) -> np.bool_: ...

    @overload
    def accepts(
        self, confidence: NDArray[Any], familiarity: NDArray[Any], is_empty: NDArray[Any]
    ) -> NDArray[np.bool_]: ...

    def accepts(self, confidence: Any, familiarity: Any, is_empty: Any) -> Any:
        """Whether a prediction is `ok`. Takes scalars, or arrays of one shape elementwise."""
        is_confident = confidence >= self.min_confidence
        is_familiar = familiarity >= self.min_familiarity
        return is_confident & is_familiar & np.logical_not(is_empty)
