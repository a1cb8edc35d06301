"""A few more replicates for a simulator that has proved noisy."""

import numpy as np

from surrogate.designs.base import REPEAT, Batch, StudyState
from surrogate.numerics.groups import equal_rows

MOST_REPEATS = 8


def repeats_wanted(state: StudyState) -> int:
    """How many runs a design may have to spend on measuring noise, should there be any."""
    if state.replicates is not None:
        return 0
    return min(MOST_REPEATS, (len(state.runs) + state.remaining) // 20)


def noise_check(state: StudyState) -> Batch | None:
    """Second runs of the first points, if the loop's own repeat came out differently.

    One repeat cannot tell noise from what a model misses. Under noise a replicate teaches a fit
    about as much as a new point, so these cost next to nothing.
    """
    runs = state.runs
    probes = np.flatnonzero((runs.tag == REPEAT) & runs.done)
    if not len(probes) or not repeats_wanted(state):
        return None
    same = runs.done & (runs.points == runs.points[probes[0]]).all(axis=1)
    if np.ptp(state.values[same]) == 0:
        return None
    first, group = equal_rows(runs.points)
    lacking = min(repeats_wanted(state) - (len(runs) - len(first)), state.remaining)
    again = first[(np.bincount(group) == 1) & runs.done[first]][: max(lacking, 0)]
    return Batch.of(runs.points[again], runs.weight[again]) if len(again) else None
