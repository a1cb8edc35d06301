"""The error of a model whose runs were chosen by someone else, and may leave gaps.

Leaving out one run at a time tests a model only where there are runs. A table may stop short of
the inputs' range, or hold an input at a few levels. So the model is fitted again with a like gap
cut out of the table, and what that costs is added to its stated error. No such test can show a
change of behaviour beyond the runs, so reaching far beyond them has a least cost.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Mask, Matrix, Vector
from surrogate.contracts.model import FitContext, FittedModel, Model, Observations
from surrogate.errors import TooFewRunsError
from surrogate.inputs import Inputs

#: Where no test is possible, the error over the standard deviation is stated as at least this.
UNTESTED_ERROR = 0.3
SAFE_REACH = 0.1  # beyond the runs, as a share of their span
# One run in a gap hides it from these tests, and says little of it. So what the table alone leaves
# open fades over as many of the study's own runs as it takes to confirm a tolerance.
_RUNS_TO_FILL = 8
_HELD_SHARE = 0.3
_MOST_LEVELS = 12
_MOST_TESTS_OF_LEVELS = 6
# A missing level doubles the spacing, which multiplies the error by 4 on a smooth curve.
_LEVEL_WEIGHT = 1 / 4**2


@dataclass(frozen=True, eq=False)
class ExtrapolationPenalty(Model):
    """`model`, with an error that counts the gaps. What it returns is that model's own fit."""

    model: Model
    own: Mask  # for each observation, whether the study chose it

    def fit(self, data: Observations, context: FitContext) -> FittedModel:
        fitted = self.model.fit(data, context)
        added = 0.0 if self.own.all() else self._tested(data, context, fitted, fitted.held_out)
        if 0 < (filled := self.own.sum() / _RUNS_TO_FILL) < 1 and np.sum(~self.own) > 1:
            table = self._tested(
                data.without(self.own), context, fitted, fitted.held_out[~self.own]
            )
            added = max(added, (1 - filled) ** 2 * table)
        # A label is like no other, so an untried one may differ by as much as the output does.
        added += _untried_share(data) * fitted.sd**2
        return fitted.penalised(float(np.sqrt(added)))

    def _tested(
        self, data: Observations, context: FitContext, fitted: FittedModel, held_out: Vector
    ) -> float:
        """The squared error that the gaps among continuous inputs add."""
        afresh = replace(context, previous=None, effort="update")
        added, untested = 0.0, why_untestable(data.inputs, data.x) is not None
        for held, weight in [*_edge_test(data), *_level_tests(data)]:
            try:
                guess = self.model.fit(data.without(held), afresh).predict(data.x[held])
            except TooFewRunsError:
                untested = True
                continue
            usual = np.mean((held_out[held] - data.y[held]) ** 2)
            added += weight * max(float(np.mean((guess - data.y[held]) ** 2) - usual), 0)
        least = UNTESTED_ERROR * (1 if untested else min(_far_reach(data), 1))
        return max(added, (least * fitted.sd) ** 2 - fitted.rmse**2) + _invented(data, fitted)


def has_untried_label(inputs: Inputs, x: Matrix, tried: Matrix) -> Mask:
    untried = np.zeros(len(x), dtype=bool)
    for column in np.flatnonzero(inputs.categorical):
        untried |= ~np.isin(x[:, column], tried[:, column])
    return untried


def _untried_share(data: Observations) -> float:
    if not data.inputs.categorical.any():
        return 0.0
    return float(np.mean(has_untried_label(data.inputs, data.reference(1024), data.x)))


def why_untestable(inputs: Inputs, x: Matrix) -> str | None:
    """What the points (m, d) can say nothing about, whichever of them are left out."""
    for name, discrete, column in zip(inputs.columns, inputs.discrete, x.T, strict=True):
        if len(np.unique(column)) == 2 and not discrete:
            return f'"{name}" has only two values, so what lies between them is unknown'
    if _baseline(x) is not None:
        return "the runs vary one input at a time, so how the inputs act together is unknown"
    return None


def _baseline(x: Matrix) -> Vector | None:
    """The point from which every run differs in one input at most, if there is one."""
    levels = [np.unique(column, return_counts=True) for column in x.T]
    commonest = np.array([values[counts.argmax()] for values, counts in levels])
    return commonest if x.shape[1] > 1 and (x != commonest).sum(axis=1).max() == 1 else None


def _invented(data: Observations, fitted: FittedModel) -> float:
    """The mean square of the model's interactions, if no run varies two inputs to show any.

    They are f(x) - f(c) - Σ_i (f(c with x_i) - f(c)), for the baseline c.
    """
    if (baseline := _baseline(data.x)) is None:
        return 0.0
    x, centre = data.reference(256), fitted.predict(baseline[None])
    singly = (np.where(one, x, baseline) for one in np.eye(len(baseline), dtype=bool))
    additive = sum((fitted.predict(points) - centre for points in singly), centre)
    return float(np.mean((fitted.predict(x) - additive) ** 2))


def covered(inputs: Inputs, x: Matrix) -> Matrix:
    """The range (2, d) that runs at x speak for: infinite where they are a fair sample."""
    ends, outward = np.array([x.min(axis=0), x.max(axis=0)]), np.array([[-1], [1]])
    below, above = inputs.probabilities(ends)
    short = np.array([below, 1 - above]) > left_by_chance(len(x), 0.001 / ends.size)
    scaled = inputs.scaling(ends)  # a log-distributed input's span is counted in decades
    limits = inputs.scaling.inverse(scaled + outward * SAFE_REACH * np.ptp(scaled, axis=0))
    return np.where(short & ~inputs.discrete, limits, outward * np.inf)


def left_by_chance(runs: int, probability: float) -> float:
    """A fair sample leaves a share s beyond its greatest value with probability (1 - s)^runs."""
    return float(max(1 - probability ** (1 / runs), 0.005))


def _far_reach(data: Observations) -> float:
    """The root mean square of how far the inputs lie beyond `covered`, in spans of the runs."""
    wanted, scaling = data.reference(1024), data.inputs.scaling
    beyond = scaling(wanted) - scaling(np.clip(wanted, *covered(data.inputs, data.x)))
    spans = np.ptp(scaling(data.x), axis=0) + 1e-12
    return float(np.sqrt(np.mean(np.max((beyond / spans) ** 2, axis=1))))


def _edge_test(data: Observations) -> Iterator[tuple[Mask, float]]:
    """The runs nearest to where the table stops short, and the weight of their squared error.

    That is the share of the distribution beyond the table, times the square of how much further
    the model must reach there than in the test.
    """
    continuous, count = ~data.inputs.discrete, len(data.x)
    runs = data.inputs.scaling(data.x)[:, continuous]
    wanted = data.inputs.scaling(data.reference(1024))[:, continuous]
    if count >= 10 * runs.shape[1] > 10:  # inputs that moved together leave a gap across them
        axes = np.linalg.eigh(np.cov(runs.T)).eigenvectors
        runs, wanted = np.hstack([runs, runs @ axes]), np.hstack([wanted, wanted @ axes])
    runs, wanted = np.hstack([runs, -runs]), np.hstack([wanted, -wanted])
    chance = left_by_chance(count, 0.02 / max(runs.shape[1], 1))
    short = np.mean(wanted > runs.max(axis=0), axis=0) > chance
    if not short.any():
        return
    runs, wanted = runs[:, short], wanted[:, short]
    scale = np.ptp(runs, axis=0) + 1e-12

    def beyond(points: Matrix, known: Matrix) -> Vector:
        return np.asarray(((points - known.max(axis=0)) / scale).max(axis=1))

    nearness = beyond(runs, runs)
    held = nearness >= np.quantile(nearness, 1 - _HELD_SHARE)
    if held.mean() > 0.7:  # a grid, whose runs are nearly all on an edge
        held = runs[:, 0] >= np.quantile(runs[:, 0], 1 - _HELD_SHARE)
        held &= runs[:, 0] > runs[:, 0].min()
    needed = np.mean(np.maximum(beyond(wanted, runs), 0) ** 2)
    if held.any():
        tested = np.mean(np.maximum(beyond(runs[held], runs[~held]), 0) ** 2)
        yield held, float(needed / max(tested, needed / 100))


def _level_tests(data: Observations) -> Iterator[tuple[Mask, float]]:
    """For each continuous input that was run at a few levels, the runs at some inner ones."""
    tests = []
    for column in data.x.T[~data.inputs.discrete]:
        levels = np.unique(column)
        if 3 <= len(levels) <= min(len(column) / 2, _MOST_LEVELS):
            tests.append(np.isin(column, levels[1:-1][::-3]))
    # Where there are many, those with the most effect on the output stand for all.
    tests.sort(key=lambda held: -abs(data.y[held].mean() - data.y[~held].mean()))
    for held in tests[:_MOST_TESTS_OF_LEVELS]:
        yield held, _LEVEL_WEIGHT
