"""Descents from runs that lie in other valleys of the misfit, each of which may end at a mode.

The main process is centred on the best run and discounts distant ones, so it cannot lead there.
"""

import numpy as np
from scipy.spatial.distance import cdist

from surrogate.arrays import Integers, Matrix
from surrogate.goals.calibration.emulation import Emulation
from surrogate.goals.calibration.peaks import step_down
from surrogate.goals.calibration.unknowns import Unknowns

REACH = 0.7  # of one step, in each input's standard deviation on average
APART = 0.9  # a run that is this far from every better one may be in a valley of its own
_WORTH_A_RUN = 0.2  # of the misfit, which a step must hope to remove
_NEIGHBOURS = 4  # better runs, from each of which a hill must part a nearer run
_ALONG = np.array([0.25, 0.5, 0.75])
_MOST_TRIED = 4  # valleys at a time, since each needs a fit


def rival_steps(emulation: Emulation, unknowns: Unknowns, count: int) -> Matrix:
    """Up to `count` points, each a step down from the best run of another valley."""
    found = emulation.points[:0]
    for seed in _seeds(emulation, unknowns)[:_MOST_TRIED].tolist():
        if len(found) == count:
            break
        local, before = emulation.centred_on(seed), emulation.misfits[seed]
        x = step_down(local, unknowns, emulation.points[[seed]], REACH)
        misfit, doubt = np.sqrt(local.misfit(x))[:, 0]
        hoped = max(misfit - doubt, 0) ** 2
        if before - hoped > max(_WORTH_A_RUN * before, 2 * unknowns.count):
            found = np.vstack([found, x])
    return found


def _seeds(emulation: Emulation, unknowns: Unknowns) -> Integers:
    """The runs, best first, that distance or a hill in the misfit parts from all better ones."""
    x, likelihood = emulation.points, emulation.likelihood
    at = unknowns.of_points(x)
    z = at / unknowns.prior_sd
    squares = cdist(z, z, "sqeuclidean") + np.triu(np.full((len(x),) * 2, np.inf))
    better = np.argsort(squares, axis=1)[:, :_NEIGHBOURS]
    better = np.where(better < np.arange(len(x))[:, None], better, 0)
    between = at[:, None, None] + _ALONG[:, None] * (at[better] - at[:, None])[:, :, None]
    misfits = likelihood.misfit(unknowns.points(between.reshape(-1, unknowns.count)))[0]
    heights = misfits.reshape(len(x), -1, len(_ALONG)).max(axis=2).min(axis=1)
    own = np.maximum(emulation.misfits, likelihood.misfit(x)[0])
    apart = squares.min(axis=1) > APART**2 * unknowns.count
    return np.flatnonzero(((heights > own) | apart) & (emulation.remoteness > 0))
