"""One ridge: a steep point, its gradient, and a spline along that direction."""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Vector
from surrogate.designs.base import Batch, Design, StudyState
from surrogate.designs.stencil import refuse_discrete, ridge_for
from surrogate.designs.stencil_scatter import scattered
from surrogate.designs.stencil_survey import Kind, Subspace, Survey, draw
from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.models.base import Model
from surrogate.models.ridge import Ridge
from surrogate.models.ridge_spline import LEAST_KNOTS, distinct_knots, interpolation_error

REACH = 6.0  # standard deviations along the direction, where the inputs have no bounds
RARE = 0.02  # how much an error counts where the inputs hardly ever fall
CHECK_EVERY = 12  # one run in this many is a random point, which checks the model


@dataclass(frozen=True)
class RidgeLine(Design):
    """The three steps for f(x) = g(a·x) in Mayer's poster on the complexity of learning a neuron.

    The line runs between the two corners where a·x is least and greatest, so it covers every value
    that a·x can take. If the simulator is noisy, or is not one ridge, the runs are scattered.
    """

    def resolve(self, model: Model, inputs: Inputs) -> tuple[Design, Model]:
        refuse_discrete(inputs, "RidgeLine")
        model = ridge_for(model)
        if isinstance(model, Ridge):
            if model.rank not in (None, 1):
                raise InputError(
                    f'RidgeLine finds one direction, and rank is {model.rank}. Use design="stencil".'
                )
            model = replace(model, link="spline")
        return self, model

    def propose(self, state: StudyState, count: int, rng: np.random.Generator) -> Batch:
        found = Survey(state, rng, rank=1).next()
        if isinstance(found, Batch):
            return found
        if found is None or not found.complete:
            return scattered(state, min(count, state.remaining), rng)
        return _line_batch(state, found, count, rng)


def _line_batch(state: StudyState, found: Subspace, count: int, rng: np.random.Generator) -> Batch:
    runs, scaling, direction = state.runs, found.scaling, found.directions[0]
    on_line = runs.tag == Kind.LINK.tag()
    if np.any(on_line & runs.pending):
        return Batch.of(np.empty((0, len(direction))), 0)
    typical = scaling(draw(state, 500, np.random.default_rng(state.seed))) @ direction
    middle, sd = typical.mean(), typical.std()
    low, high = scaling(state.inputs.range)
    ends = np.array([np.where(direction > 0, low, high), np.where(direction > 0, high, low)])
    ends[:, direction == 0] = 0
    least, most = ends @ direction
    if not np.isfinite(state.inputs.bounds).all():
        least = max(least, min(middle - REACH * sd, typical.min()))
        most = min(most, max(middle + REACH * sd, typical.max()))

    made = scaling(runs.points[on_line]) @ direction
    done = runs.done[on_line]
    checks = 0
    if not on_line.any():
        t = _first_knots(least, most, middle, sd, min(state.remaining, 9))
    elif done.sum() < LEAST_KNOTS:
        t = rng.choice(typical, min(LEAST_KNOTS, state.remaining), replace=False)
    else:
        count = min(max(count, len(made) // 6), len(made) // 2, state.remaining)
        owed = len(made) // CHECK_EVERY - np.sum(runs.tag == Kind.LINK.tag(stage=1))
        checks = int(np.clip(owed, 0, count))
        t = _worst_gaps(made, state.values[on_line], middle, sd)[: count - checks]
    # Straight from the middle of the inputs to either corner.
    side = ends[(t > 0).astype(int)]
    points = state.inputs.nearest_valid(scaling.inverse(side * (t / (side @ direction))[:, None]))
    is_check = np.repeat([0, 1], [len(t), checks])
    tags = np.where(is_check, Kind.LINK.tag(stage=1), Kind.LINK.tag())
    return Batch(np.vstack([points, draw(state, checks, rng)]), is_check.astype(float), tags)


def _first_knots(least: float, most: float, middle: float, sd: float, count: int) -> Vector:
    """From end to end, closer together where the inputs usually fall."""
    ends = np.arcsinh((np.array([least, most]) - middle) / sd)
    return np.asarray(middle + sd * np.sinh(np.linspace(*ends, count)))


def _worst_gaps(t: Vector, values: Vector, middle: float, sd: float) -> Vector:
    """The midpoints between neighbouring runs, in falling order of the spline's error there."""
    done = np.isfinite(values)
    keep = distinct_knots(t[done])
    knots = t[done][keep]
    error = interpolation_error(knots, values[done][keep])
    # Failed runs split gaps as well, so that no point is asked for twice.
    tried = np.unique(t)
    halves, widths = (tried[1:] + tried[:-1]) / 2, np.diff(tried)
    piece = np.clip(np.searchsorted(knots, halves) - 1, 0, len(error) - 1)
    error = error[piece] * np.minimum(widths / np.diff(knots)[piece], 1) ** 4
    nearest = np.maximum(np.abs(halves - middle) - widths / 2, 0) / sd
    # A feature can hide between knots that agree, so width alone counts for a little.
    suspect = error + 1e-3 * np.nanstd(values) * (widths / sd) ** 4 / (1 + nearest**4)
    return np.asarray(halves[np.argsort(-suspect * (RARE + np.exp(-(nearest**2) / 4)))])
