"""From the runs to a likelihood: which of them match the data, and a process around those."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.goals.calibration.adequacy import Adequacy
from surrogate.goals.calibration.likelihood import DataLikelihood, predicted_readings
from surrogate.goals.calibration.noise import Noise
from surrogate.goals.calibration.observed import Observed
from surrogate.goals.calibration.peaks import best_fit
from surrogate.goals.calibration.process import BoxCoxFeatures, VectorProcess
from surrogate.goals.calibration.unknowns import Unknowns
from surrogate.inputs import Inputs
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Runs

MOST_RUNS = 320  # in the process, since each of the sampler's steps costs their square
MOST_SCORES = 48
_MOST_SCORES_IN_ALL = 600  # over the experiments
#: Runs before the simulator may be refuted, in all and for each unknown. Until then, a poor match
#: is more likely a local one.
_TRIED, _TRIED_EACH = 6, 4
_NEAR = 12  # points over which the covariance between experiments is averaged


@dataclass(frozen=True, eq=False)
class Emulation:
    """`rows` are the runs that it uses, the best first, with their `misfits` and `remoteness`."""

    likelihood: DataLikelihood
    rows: Integers
    points: Matrix
    misfits: Vector
    remoteness: Vector
    adequacy: Adequacy
    misfitted: bool  # the simulator is refuted, after enough runs to have found a better match

    @classmethod
    def of(cls, inputs: Inputs, runs: Runs, observed: Observed, discrepancy: bool) -> Emulation:
        rows, y, noisy = averaged(runs, lambda done: observed.readings(runs, done))
        x, features = runs.points[rows], BoxCoxFeatures.of(inputs)
        most = int(np.clip(_MOST_SCORES_IN_ALL // len(observed.settings), 6, MOST_SCORES))
        noise, matched = Noise.of(observed, None), y
        if observed.fixed.any():  # a run is of one experiment at most, so the others are predicted
            some = _kept(np.arange(len(rows))[::-1])
            flat = np.zeros(len(some))
            pilot = VectorProcess.fit(features, x[some], y[some] / noise.sd, flat, noisy, most)
            matched = noise.sd * in_blocks(
                lambda at: predicted_readings(pilot, observed, at)[0], x, 4096
            )
        misfits = noise.misfits(observed.values - matched)
        for last in (False, True):
            noise = Noise.of(observed, matched[misfits.argmin()], discrepancy and last)
            misfits = noise.misfits(observed.values - matched)
        order = _kept(np.argsort(misfits, kind="stable"))
        x, misfits = x[order], misfits[order]
        # Within the posterior, the misfit exceeds its least by about the number of inputs.
        excess = np.maximum(misfits - misfits[0] - 2 * inputs.dimension, 0)
        remoteness = (excess / (np.quantile(excess, 0.9) or excess.max() or 1)) ** 2
        process = VectorProcess.fit(features, x, y[order] / noise.sd, remoteness, noisy, most)
        pairs = np.random.default_rng(0).integers(min(len(x), _NEAR), size=(2, _NEAR))
        near = np.where(inputs.discrete, x[pairs[0]], x[pairs].mean(axis=0))
        likelihood, unknowns = (
            DataLikelihood(observed, noise, process, near),
            Unknowns(inputs, observed.fixed),
        )
        best = best_fit(likelihood, unknowns, x)
        adequacy = Adequacy.of(likelihood, best)
        misfitted = adequacy.refuted and len(x) >= _TRIED + _TRIED_EACH * unknowns.count
        if misfitted:
            noise = noise.widened(observed.values - likelihood.predicted(best)[0][0])
            likelihood = replace(likelihood, noise=noise, anchor=best)
        return cls(likelihood, rows[order], x, misfits, remoteness, adequacy, misfitted)

    def misses(self, runs: Runs, rows: Integers) -> tuple[Vector, Vector, Mask]:
        """How far these runs are from their predictions, and how far they were expected to be.

        Both are in units of the noise. The last says if a run may lie within the posterior.
        """
        likelihood, process = self.likelihood, self.likelihood.process
        observed, noise, x = likelihood.observed, likelihood.noise, runs.points[rows]
        own = np.all((x[:, None] == observed.settings) | ~observed.fixed, axis=2)[
            :, observed.experiment
        ]
        missed = (observed.readings(runs, rows) - noise.sd * process.mean(x)) * own
        predicted = likelihood.predicted(x)[0]
        misfit = np.minimum(
            *(noise.misfits(observed.values - y) for y in (predicted, predicted + missed))
        )
        doubt = process.at(x)[1] + process.kernel.nugget * process.noisy
        expected = np.sqrt(doubt * (own @ (process.errors**2 @ process.basis**2)))
        plausible = misfit < self.misfits[0] + 2 * x.shape[1] + 10
        return np.sqrt(noise.misfits(missed)), expected, plausible


def averaged(runs: Runs, read: Callable[[Integers], Matrix]) -> tuple[Integers, Matrix, bool]:
    """The first run at each point, the mean of what `read` gives there, and whether it scatters."""
    done = np.flatnonzero(runs.done)
    (first, group), y = equal_rows(runs.points[done]), read(done)
    if len(first) == len(done):
        return done, y, False
    offsets, shifts = y - y[first][group], np.zeros((len(first), y.shape[1]))
    np.add.at(shifts, group, offsets)
    return done[first], y[first] + shifts / np.bincount(group)[:, None], bool(offsets.any())


def _kept(order: Integers) -> Integers:
    """The first of them, and an even choice of the rest, which rules out other places."""
    if len(order) <= MOST_RUNS:
        return order
    first = 3 * MOST_RUNS // 4
    rest = np.linspace(first, len(order) - 1, MOST_RUNS - first).astype(int)
    return np.concatenate([order[:first], order[rest]])
