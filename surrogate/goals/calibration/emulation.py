"""From the runs to a likelihood: which of them match the data, and a process around those."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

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
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Runs

MOST_RUNS = 320  # in the process, since each of the sampler's steps costs their square
MOST_SCORES = 48
_MOST_SCORES_IN_ALL = 600  # over the experiments
#: Runs before the simulator may be refuted, in all and for each unknown. Until then, a poor match
#: is more likely a local one.
_TRIED, _TRIED_EACH = 6, 4
_CHECKED = 0.1  # of its residuals, which the error of a best fit may be
_MOST_AROUND = 100
_NEAR = 12  # points over which the covariance between experiments is averaged


@dataclass(frozen=True, eq=False)
class Emulation:
    """`rows` are the runs that it uses, the best first, with their `misfits` and `remoteness`.

    `misfitted` says that the simulator is refuted, after enough runs to have found a better match.
    `unchecked` has the best fit, if a discrepancy term rests on it and it still needs a run.
    """

    likelihood: DataLikelihood
    rows: Integers
    points: Matrix
    misfits: Vector
    remoteness: Vector
    readings: Matrix
    adequacy: Adequacy
    misfitted: bool
    unchecked: Matrix

    @classmethod
    def of(cls, inputs: Inputs, runs: Runs, observed: Observed, discrepancy: bool) -> Emulation:
        rows, y, noisy = averaged(runs, lambda done: observed.readings(runs, done))
        x, unknowns = runs.points[rows], Unknowns(inputs, observed.fixed)
        most = int(np.clip(_MOST_SCORES_IN_ALL // len(observed.settings), 6, MOST_SCORES))
        fit = partial(VectorProcess.fit, BoxCoxFeatures.of(inputs), noisy=noisy, most=most)
        noise, matched = Noise.of(observed, None), y
        if observed.fixed.any():  # a run is of one experiment at most, so the others are predicted
            some = _kept(np.arange(len(rows))[::-1])
            pilot = fit(x[some], y[some] / noise.sd, np.zeros(len(some)))
            matched = noise.sd * predicted_readings(pilot, observed, x)[0]
        for _ in range(2):  # the best run gives the noise, which weighs the outputs
            noise = Noise.of(observed, matched[noise.misfits(observed.values - matched).argmin()])

        def around_the_best(noise: Noise) -> Emulation:
            misfits = noise.misfits(observed.values - matched)
            order = _kept(np.argsort(misfits, kind="stable"))
            remoteness = _remoteness(misfits[order], unknowns.count)
            process = fit(x[order], y[order] / noise.sd, remoteness)
            likelihood = DataLikelihood(observed, noise, process, _near(inputs, x[order]))
            best = best_fit(likelihood, unknowns, x[order])
            adequacy = Adequacy.of(likelihood, best)
            used = rows[order], x[order], misfits[order], remoteness, y[order]
            return cls(likelihood, *used, adequacy, False, x[:0])

        found = around_the_best(noise)
        if discrepancy:
            best = found.adequacy.best
            misfit, doubt = found.likelihood.misfit(best)
            noise = Noise.of(observed, found.likelihood.predicted(best)[0][0], discrepancy=True)
            found = replace(around_the_best(noise), unchecked=best[doubt > _CHECKED**2 * misfit])
        if not found.adequacy.refuted or len(x) < _TRIED + _TRIED_EACH * unknowns.count:
            return found
        best = found.adequacy.best
        noise = noise.widened(observed.values - found.likelihood.predicted(best)[0][0])
        likelihood = replace(found.likelihood, noise=noise, anchor=best)
        return replace(found, likelihood=likelihood, misfitted=True)

    def centred_on(self, run: int) -> DataLikelihood:
        """With a process that is most exact around the run at this place in `rows`."""
        likelihood, process = self.likelihood, self.likelihood.process
        z = process.features(self.points)
        squares = np.sum((z - z[run]) ** 2, axis=1)
        order = np.argsort(squares)[:_MOST_AROUND]
        y, remoteness = self.readings[order] / likelihood.noise.sd, (squares / squares.max()) ** 2
        settings = process.noisy, len(process.errors)
        local = VectorProcess.fit(
            process.features, self.points[order], y, remoteness[order], *settings
        )
        return replace(likelihood, process=local, near=self.points[order[:_NEAR]], anchor=None)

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


def _remoteness(misfits: Vector, unknowns: int) -> Vector:
    """The fourth power of a run's residuals, as the squared error of a plane would grow."""
    # Within the posterior, the misfit exceeds its least by about the number of unknowns.
    excess = np.maximum(misfits - misfits[0] - 2 * unknowns, 0)
    return np.asarray((excess / (np.quantile(excess, 0.9) or excess.max() or 1)) ** 2)


def _near(inputs: Inputs, x: Matrix) -> Matrix:
    """Points halfway between some of the first of x."""
    pairs = np.random.default_rng(0).integers(min(len(x), _NEAR), size=(2, _NEAR))
    return np.where(inputs.discrete, x[pairs[0]], x[pairs].mean(axis=0))


def _kept(order: Integers) -> Integers:
    """The first of them, and an even choice of the rest, which rules out other places."""
    if len(order) <= MOST_RUNS:
        return order
    first = 3 * MOST_RUNS // 4
    rest = np.linspace(first, len(order) - 1, MOST_RUNS - first).astype(int)
    return np.concatenate([order[:first], order[rest]])
