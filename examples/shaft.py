"""The simulator of shaft.toml."""

import numpy as np

POSITION = np.linspace(0.02, 1, 50)  # m from the clamped end, of each load
RADIUS = 0.04  # m


def stress(vertical, sideways):
    """The bending stress (MPa) at the root of a round shaft under 100 point loads (N).

    The loads matter only through two bending moments: two hidden directions.
    """
    moment = np.hypot(POSITION @ vertical, POSITION @ sideways)
    return 4 * moment / (np.pi * RADIUS**3) / 1e6
