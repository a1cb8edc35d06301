"""Runs that the loop adds to a design's points: fixed replicates, or a test for noise."""

import numpy as np

from surrogate.designs.base import REPEAT, Batch
from surrogate.result.record import Settings
from surrogate.runs import Runs

_SMALLEST_BUDGET_TO_PROBE = 6
_MOST_PROBES = 3  # a seeded simulator of counts may tie with itself by chance


def _probes(settings: Settings) -> bool:
    return settings.replicates is None and settings.budget >= _SMALLEST_BUDGET_TO_PROBE


def points_affordable(settings: Settings, unspent: int, first: bool) -> int:
    """How many of a design's points `unspent` runs can pay for."""
    return (unspent - (_probes(settings) and first)) // (settings.replicates or 1)


def replicated(settings: Settings, batch: Batch, most: int, first: bool) -> Batch:
    """The runs to make for the first `most` points of a batch."""
    copies = np.full(min(len(batch.points), most), settings.replicates or 1)
    copies[:1] += first and _probes(settings)
    rows = np.repeat(np.arange(len(copies)), copies)
    is_copy = np.diff(rows, prepend=-1) == 0
    return Batch(batch.points[rows], batch.weight[rows], np.where(is_copy, REPEAT, batch.tag[rows]))


def noise_probe(settings: Settings, runs: Runs, seeded: bool) -> int | None:
    """A run to repeat, if it is still unknown whether the simulator is noisy."""
    repeats = np.flatnonzero(runs.tag == REPEAT)
    done = np.flatnonzero(runs.done & ~runs.given)
    if not _probes(settings) or len(repeats) >= _MOST_PROBES or not len(done):
        return None
    tied = False
    for repeat in repeats:
        twins = (runs.points == runs.points[repeat]).all(axis=1)
        if (twins & runs.pending).any():
            return None
        if np.sum(twins := twins & runs.done) > 1:
            if any(np.ptp(values[twins], axis=0).any() for values in runs.outputs.values()):
                return None
            tied = True
    return None if tied and not seeded else int(done[-1])
