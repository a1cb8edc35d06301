"""Where in the inputs' space the simulator fails."""

from dataclasses import dataclass

import numpy as np

from surrogate.arrays import Mask, Matrix
from surrogate.inputs import Inputs
from surrogate.saved import Saved


@dataclass(frozen=True, eq=False)
class FailureRegion(Saved):
    """The region in which failures cluster. `share` is its probability under the inputs."""

    share: float = 0.0

    def contains(self, x: Matrix) -> Mask:
        return np.zeros(len(x), dtype=bool)

    def describe(self) -> str:
        """Where the region lies, in words."""
        return ""


def failure_region(inputs: Inputs, points: Matrix, failed: Mask) -> FailureRegion | None:
    """From the finished runs at `points`; None if no run failed, or the failures are scattered."""
    return None
