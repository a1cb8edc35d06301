"""Runs where they most reduce the integrated mean squared error."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix
from surrogate.contracts.design import Batch, Design, Shortlist, StudyState
from surrogate.contracts.model import FitContext, FittedModel, Guide
from surrogate.designs.candidates import outward_points, with_labels
from surrogate.methods.gp.model import FEWEST_POINTS, GaussianProcess
from surrogate.numerics.groups import equal_rows, new_rows
from surrogate.numerics.latin import nested_latin_cube
from surrogate.validation.extrapolation import has_untried_label

FIRST_DOUBLINGS = 4
FIRST_POINTS = 2**FIRST_DOUBLINGS  # spread evenly, before any model has a say
REFERENCE_POINTS = 512
CANDIDATES = 256
MOST_CHOSEN = 512  # one at a time; the rest of a larger batch is spread evenly
NEGLIGIBLE = 1e-5  # a stated error below which runs are better spent on looking for surprises
CHECK_EVERY = 4  # of a noisy simulator's runs, one in this many is spread evenly
#: For a model that does not favour edges, one run in this many may still go there. On the real
#: simulators, errors are 8% larger if all may. If none may, the tails go unchecked, and 76% of
#: stated errors are within 1.5 times the truth, in place of 88%.
EDGE_EVERY = 4


@dataclass(frozen=True)
class Adaptive(Design):
    """Evenly spread points at first, then those that are worth most to the study's goal.

    For the default goal, those cut the most from the mean squared error. Runs that are still
    pending count as made. For a noisy simulator, earlier points compete with new ones.

    A model that has missed a feature sees no reason to look there. So runs go back to being spread
    evenly where nothing else would show that: all of them once the model seems exact, and a
    share of them if noise may hide its misfit.
    """

    adaptive: ClassVar[bool] = True

    def propose(self, state: StudyState, count: int, rng: Generator) -> Batch:
        runs = state.runs
        # Once a refit costs much and a few runs change little, batches grow with the study.
        share = 0 if len(runs) < 320 else 1 / 16 if len(runs) < 1000 else 1 / 6
        count = min(max(count, int(share * len(runs))), state.remaining)
        guide = _guide(state) if len(runs) >= FIRST_POINTS else None
        if guide is None:
            return Batch.of(_spread_evenly(state, count), 1.0)
        if len(untried := _with_untried_labels(state, count, rng)):
            return Batch.of(untried, 0.0)
        if state.tolerance is None and guide.model.error < NEGLIGIBLE:
            return Batch.of(_spread_evenly(state, count), 0.0)
        chosen = _chosen(state, guide, min(count, MOST_CHOSEN), rng)
        rest = _spread_evenly(state, count - len(chosen), chosen)
        return Batch.of(np.vstack([chosen, rest]), 0.0)


def _guide(state: StudyState) -> Guide | None:
    """That of the study's own model or, if it offers none, of a quick Gaussian process."""
    if state.fitted is None:
        return None
    if guide := state.fitted.guide():
        return guide
    data = state.observations
    if len(data.y) < FEWEST_POINTS or np.ptp(data.y) == 0:
        return None
    return GaussianProcess().fit(data, FitContext(effort="update", seed=state.seed)).guide()


def _spread_evenly(state: StudyState, count: int, *also_taken: Matrix) -> Matrix:
    """The first points of the study's even sequence that are viable and not yet run."""
    taken = np.vstack([state.runs.points, *also_taken])
    if count <= 0:
        return taken[:0]
    for factor in (1, 32):  # more are needed only where inputs are discrete or runs fail
        fresh = _new(state, _sequence(state, factor * (len(taken) + count)), taken)
        if len(fresh) >= count:
            break
    return fresh[:count]


def _with_untried_labels(state: StudyState, count: int, rng: Generator) -> Matrix:
    """Up to `count` evenly spread points, each with a label that no run has."""
    inputs, taken = state.inputs, state.runs.points
    if not inputs.categorical.any():
        return taken[:0]
    points = with_labels(inputs, _spread_evenly(state, count), taken, rng)
    return _new(state, points[has_untried_label(inputs, points, taken)], taken)


def _sequence(state: StudyState, count: int) -> Matrix:
    """A Latin hypercube, which lets the first runs start sooner, and then Sobol points."""
    inputs, rng = state.inputs, np.random.default_rng(state.seed)
    first = inputs.from_unit_cube(nested_latin_cube(FIRST_DOUBLINGS, inputs.dimension, rng))
    if count <= len(first):
        return first[:count]
    return np.vstack([first, inputs.sobol(count - len(first), state.seed)])


def _new(state: StudyState, points: Matrix, taken: Matrix) -> Matrix:
    points = points[new_rows(points, taken)]
    return points[state.viable(points)]


def _chosen(state: StudyState, guide: Guide, count: int, rng: Generator) -> Matrix:
    inputs, runs, model = state.inputs, state.runs, guide.model
    reference = inputs.sobol(REFERENCE_POINTS, int(rng.integers(2**31)))
    reference = reference[state.viable(reference)]
    size = CANDIDATES + 4 * count
    candidates = _new(state, outward_points(inputs, size, rng), runs.points)
    checks = runs.points[:0]
    if model.noise > 0.1 * model.rmse:
        checks = _checks(state, count)
        if state.replicates is None:
            earlier = rng.permutation(runs.points[runs.done])
            candidates = np.vstack([candidates, earlier[: CANDIDATES // 4]])
    count = min(count - len(checks), len(candidates))
    if not count or not len(reference):
        return checks

    pending = np.vstack([_not_in_fit(state, model), checks])[-2 * MOST_CHOSEN :]
    extreme = _unseen_extreme(state, model, reference, pending)
    pending, count = np.vstack([pending, extreme]), count - len(extreme)
    assert state.most_valuable is not None
    chosen = np.vstack([checks, extreme])
    if not guide.favours_edges:
        usual = _new(state, inputs.sample(size, rng), np.vstack([runs.points, chosen]))
        if wanted := min(count - _due(state, count, EDGE_EVERY), len(usual)):
            best = state.most_valuable(Shortlist(usual, pending, wanted, reference, guide))
            chosen, pending = np.vstack([chosen, best]), np.vstack([pending, best])
            candidates = candidates[new_rows(candidates, best)]
            count = min(count - wanted, len(candidates))
    if not count:
        return chosen
    best = state.most_valuable(Shortlist(candidates, pending, count, reference, guide))
    return np.vstack([chosen, best])


def _due(state: StudyState, count: int, every: int) -> int:
    """How many of the next `count` runs have a number that divides by `every`."""
    return (len(state.runs) + count) // every - len(state.runs) // every


def _checks(state: StudyState, count: int) -> Matrix:
    """Those of `count` more runs of a noisy simulator that the model has no say in."""
    runs, repeats = state.runs, state.runs.points[:0]
    if state.replicates is None:
        # Only true replicates tell noise from detail that the model has missed.
        lacking = 3 + len(runs) // 32 - (len(runs) - len(equal_rows(runs.points)[0]))
        repeats = runs.points[runs.done][::-1][: np.clip(lacking, 0, (count + 3) // 4)]
    due = _due(state, count, CHECK_EVERY)
    return np.vstack([repeats, _spread_evenly(state, min(due, count - len(repeats)))])


def _not_in_fit(state: StudyState, model: FittedModel) -> Matrix:
    """The pending points and, since the fit may lag, the finished ones that it has not seen."""
    done = state.runs.points[state.runs.done]
    later = equal_rows(done)[0][len(model.held_out) :]
    return np.vstack([done[later], state.runs.points[state.runs.pending]])


def _unseen_extreme(
    state: StudyState, model: FittedModel, points: Matrix, pending: Matrix
) -> Matrix:
    """The point, if any, predicted farthest beyond all the runs' values, by a tenth of their range.

    A posterior takes its output warping as known, so it is too sure of a peak that no run climbed.
    """
    untried = _new(state, points, state.runs.points)
    known = np.append(state.observations.y, model.predict(pending))
    values = model.predict(untried)
    beyond = np.maximum(values - known.max(), known.min() - values)
    return untried[[np.argmax(beyond)] if np.any(beyond > np.ptp(known) / 10) else []]
