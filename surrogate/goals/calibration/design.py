"""Where to run: where the posterior is, and where another mode could hide."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Mask, Matrix, Vector
from surrogate.contracts.design import StudyState
from surrogate.designs.candidates import with_labels
from surrogate.goals.calibration.inference import Inference
from surrogate.goals.calibration.process import VectorProcess
from surrogate.goals.calibration.rivals import REACH, rival_steps
from surrogate.goals.calibration.unknowns import Unknowns
from surrogate.numerics.groups import nearest_rows, new_rows
from surrogate.numerics.tempering import prior_draws

FIRST_SPREAD = 0.7  # of each input's normal score, in the first runs
#: Half the candidates are of the posterior stretched by this, since slopes show best at its rim.
WIDER = 1.5
#: Another mode is ruled out where the emulator would have to miss by this many standard errors.
RULED_OUT = 3.0
#: With many inputs that is never so in every corner. The search then ends at so many runs.
SEARCH, SEARCH_EACH = 20, 10  # in all, and for each unknown
OVERTIME = 1.5  # times as many, while a descent in another valley is still gaining
FEWEST_EACH = 3  # runs for each term of a plane, before the emulator may rule anything out
#: Added to a squared misfit. A point whose error is a fifth of its root is known well enough.
_KNOWN = 25.0
_REFERENCE = 200
_SEARCHED, _REFINED, _REFINEMENTS = 1000, 200, 5


def first_points(state: StudyState, settings: Matrix, count: int) -> Matrix:
    """The median, and steps from it at right angles, which give a plane. Then longer such steps."""
    unknowns, taken = Unknowns(state.inputs, ~np.isnan(settings[0])), state.runs.points
    rng, d = np.random.default_rng(state.seed), unknowns.count
    frames = [np.zeros((1, d))]
    for k in range(4 * (len(taken) + count + 16) // d):
        frame = np.linalg.qr(rng.standard_normal((d, d)))[0] * rng.choice([-1, 1], (d, 1))
        frames.append(
            FIRST_SPREAD * np.sqrt(d) * frame * (rng.uniform(0.3, 2.5, (d, 1)) if k else 1)
        )
    x = _in_turn(unknowns.points(unknowns.of_scores(np.vstack(frames))), settings)
    x = x[new_rows(x, taken) & state.viable(x)][:count]
    labelled = np.where(unknowns.fixed, x, with_labels(state.inputs, x, taken, rng))
    return labelled[new_rows(labelled, taken)]


def _in_turn(x: Matrix, settings: Matrix) -> Matrix:
    """At the settings of one experiment after another, in strides that spread over them all."""
    count = len(settings)
    stride = next(k for k in range(int(0.62 * count) or 1, count + 2) if np.gcd(k, count) == 1)
    own = settings[np.arange(len(x)) * stride % count]
    return np.where(np.isnan(own), x, own)


def is_searched(inference: Inference, finished: int) -> bool:
    """Whether other modes have been looked for well enough."""
    unknowns, experiments = inference.unknowns, len(inference.likelihood.observed.settings)
    levels = [unknowns.inputs.marginals[k].levels for k in np.flatnonzero(~unknowns.fixed)]
    if finished >= experiments * math.prod(math.inf if k is None else len(k) for k in levels):
        return True
    if finished < FEWEST_EACH * (unknowns.count + 1):
        return False
    quota = SEARCH + SEARCH_EACH * unknowns.count + experiments - 1
    if finished < quota and hiding_places(inference, np.random.default_rng(0))[1].min() < RULED_OUT:
        return False
    return finished >= OVERTIME * quota or not len(rival_steps(inference.emulation, unknowns, 1))


def hiding_places(inference: Inference, rng: Generator) -> tuple[Matrix, Vector]:
    """Points at which the emulator need be least wrong for the data to be matched.

    With each comes that error in standard errors.
    """
    unknowns, likelihood = inference.unknowns, inference.likelihood
    normal = ~unknowns.bounded[: unknowns.count]
    least = min(inference.emulation.misfits[0], len(likelihood.observed.values))

    def surprise(variables: Matrix) -> Vector:
        x = unknowns.points(variables)
        misfit, doubt = likelihood.misfit(x)
        rarity = np.maximum(variables**2 @ normal - 2 * normal.sum() - 4, 0)
        squares = (np.maximum(misfit - least, 0) + _KNOWN) / doubt + rarity
        return np.where(inference.failing(x), np.inf, np.sqrt(squares))

    trail = rng.choice(np.vstack(inference.particles.trail), _SEARCHED)
    variables = np.vstack([trail, prior_draws(unknowns.bounded, _SEARCHED, rng)])[:, : len(normal)]
    surprises = surprise(variables)
    best = np.argsort(surprises)[: 2 * _REFINED : 2]
    variables, surprises = variables[best], surprises[best]
    for _ in range(_REFINEMENTS):
        steps = rng.choice([0.1, 0.3], (len(best), 1)) * (variables - rng.permutation(variables))
        tried = unknowns.inside(variables + steps)
        better = (found := surprise(tried)) < surprises
        variables[better], surprises[better] = tried[better], found[better]
    return unknowns.points(variables), surprises


@dataclass(frozen=True, eq=False)
class RunChooser:
    inference: Inference
    state: StudyState
    rng: Generator

    def refining(self, count: int, pending: Matrix) -> Matrix:
        """Those that most lower the mean, over the posterior, of log(1 + the emulator's variance).

        The variance is in units of the noise's. Its logarithm is what is left to learn of the
        likelihood at a point, so a few wild points do not take all the runs.
        """
        inference, likelihood = self.inference, self.inference.likelihood
        if not count:
            return pending[:0]
        unknowns, settings = inference.unknowns, likelihood.observed.settings
        draws = inference.draws[_REFERENCE : 2 * _REFERENCE + 2 * count]
        wider = unknowns.inside(draws + (WIDER - 1) * (draws - draws.mean(axis=0)))
        candidates = _in_turn(unknowns.points(np.vstack([draws, wider])), settings)
        candidates = candidates[self._usable(candidates, pending)]
        points = np.vstack([_in_turn(inference.x[:_REFERENCE], settings), candidates])
        doubt = _Doubt(likelihood.process, points, self._with_failed(pending))
        scale, chosen = likelihood.variance / np.median(inference.levels), list[int]()
        for _ in range(min(count, len(candidates))):
            removed = doubt.covariance[:_REFERENCE, _REFERENCE:] ** 2 / doubt.of_a_run[_REFERENCE:]
            after = np.maximum(doubt.variance[:_REFERENCE, None] - removed, 0)
            left = np.log1p(scale * after).sum(axis=0)
            left[chosen] = np.inf
            chosen.append(int(left.argmin()))
            doubt.add(_REFERENCE + chosen[-1])
        return candidates[chosen]

    def checking(self, pending: Matrix) -> Matrix:
        """The best fit, if a discrepancy term rests on it, in the least known experiment."""
        likelihood = self.inference.likelihood
        x = likelihood.observed.in_experiments(self.inference.emulation.unchecked)
        x = x[new_rows(x, np.vstack([self.state.runs.points, pending]))]
        return x[np.argsort(-likelihood.process.at(x)[1])[:1]]

    def descending(self, count: int, pending: Matrix) -> Matrix:
        """Steps down other valleys, but none while a run near the same point is pending."""
        inference, unknowns = self.inference, self.inference.unknowns
        if not count:
            return pending[:0]
        x = rival_steps(inference.emulation, unknowns, count)
        settings = np.roll(inference.likelihood.observed.settings, len(self.state.runs), axis=0)
        x = _in_turn(x, settings)
        at, waiting = (unknowns.of_points(each) / unknowns.prior_sd for each in (x, pending))
        free = np.all(np.mean((at[:, None] - waiting) ** 2, axis=2) > (REACH / 2) ** 2, axis=1)
        return x[free & self._usable(x, pending)] if len(x) else x

    def exploring(self, count: int, pending: Matrix) -> Matrix:
        """The likeliest `hiding_places`, each given the runs at those before it."""
        if not count:
            return pending[:0]
        process, chosen = self.inference.likelihood.process, list[int]()
        x, surprises = hiding_places(self.inference, self.rng)
        x = _in_turn(x, self.inference.likelihood.observed.settings)
        usable = self._usable(x, pending)
        if not usable.any():
            return first_points(
                self.state, self.inference.likelihood.observed.settings, count * (not len(pending))
            )
        x, squares = x[usable], surprises[usable] ** 2 * process.at(x[usable])[1]
        # A remote run hardly lowers the process's variance, but is not worth making again.
        points = self.inference.emulation.points
        near = points[np.unique(nearest_rows(process.features(x), process.features(points)))]
        doubt = _Doubt(process, x, np.vstack([self._with_failed(pending), near]))
        for _ in range(min(count, len(x))):
            costs = np.log(np.minimum(squares, 1e300)) - np.log(doubt.variance)
            costs[chosen] = np.inf
            chosen.append(int(costs.argmin()))
            doubt.add(chosen[-1])
        return x[chosen]

    def _usable(self, x: Matrix, pending: Matrix) -> Mask:
        """Points that are new, unless runs are noisy, and whose nearest run did not fail."""
        runs, process = self.state.runs, self.inference.likelihood.process
        taken = runs.points[:0] if process.noisy else np.vstack([runs.points, pending])
        usable = new_rows(x, taken) & self.state.viable(x)
        if runs.failed.any():
            nearest = nearest_rows(process.features(x), process.features(runs.points))
            if (safe := usable & ~runs.failed[nearest]).any() or len(x) < _REFERENCE:
                return safe
        return usable

    def _with_failed(self, pending: Matrix) -> Matrix:
        """The points at which there is no more to learn, unless runs fail by chance."""
        runs = self.state.runs
        failed = runs.points[runs.failed & (self.state.failures is not None)]
        return np.vstack([failed[-_REFERENCE:], pending])


class _Doubt:
    """The process's covariance between points, as it will be once some of them have been run."""

    def __init__(self, process: VectorProcess, x: Matrix, pending: Matrix) -> None:
        self._whole, self._count = process.covariance(np.vstack([x, pending])), len(x)
        self._nugget = process.kernel.nugget + 1e-9 * np.abs(self._whole.diagonal()) + 1e-300
        for row in range(len(x), len(self._whole)):
            self.add(row)

    @property
    def covariance(self) -> Matrix:
        return self._whole[: self._count, : self._count]

    @property
    def variance(self) -> Vector:
        return np.maximum(self.covariance.diagonal(), 1e-300)

    @property
    def of_a_run(self) -> Vector:
        return self.variance + self._nugget[: self._count]

    def add(self, row: int) -> None:
        own = max(self._whole[row, row], 0) + self._nugget[row]
        limit = np.sqrt(np.maximum(self._whole.diagonal(), 0))  # which rounding may pass
        column = np.clip(self._whole[row] / np.sqrt(own), -limit, limit)
        self._whole -= np.outer(column, column)
