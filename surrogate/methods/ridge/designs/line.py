"""One ridge: a steep point, its gradient, and a spline along that direction."""

from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Vector
from surrogate.contracts.design import Batch, Design, StudyState
from surrogate.contracts.model import Model
from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.methods.ridge.designs.gradient_survey import ActiveSubspace, GradientSurvey
from surrogate.methods.ridge.designs.link_sampling import link_batch, scattered
from surrogate.methods.ridge.designs.stencil import refuse_discrete, ridge_for
from surrogate.methods.ridge.designs.tagged_runs import Role, draw, inside, limits
from surrogate.methods.ridge.model import Ridge
from surrogate.methods.ridge.spline import LEAST_KNOTS, distinct_knots
from surrogate.validation.spline_error import interpolation_error

USUAL = 3.8  # standard deviations along the direction that the first knots span
REACH = 6.0  # standard deviations along the direction, where the inputs have no bounds
RARE = 0.1  # how much an error counts where the inputs hardly ever fall
CHECK_EVERY = 12  # one run in this many is a random point, which checks the model


@dataclass(frozen=True)
class RidgeLine(Design):
    """The three steps for f(x) = g(a·x) in Mayer's poster on the complexity of learning a neuron.

    The line runs between the two corners where a·x is least and greatest, so it covers every value
    that a·x can take. If the simulator is noisy, or is not one ridge, it goes on as `Stencil` does.
    """

    def resolve(self, model: Model, inputs: Inputs) -> tuple[Design, Model]:
        refuse_discrete(inputs, "RidgeLine")
        model = ridge_for(model)
        if isinstance(model, Ridge):
            if model.rank not in (None, 1):
                raise InputError(
                    f'RidgeLine finds one direction, not {model.rank}. Use design="stencil".'
                )
            model = replace(model, link="spline")
        return self, model

    def propose(self, state: StudyState, count: int, rng: np.random.Generator) -> Batch:
        found = GradientSurvey(state, rng).next()
        if isinstance(found, Batch):
            return found
        if found is None:
            return scattered(state, min(count, state.remaining), rng)
        if len(found.directions) > 1 or found.left > 0.08:
            return link_batch(state, found, count, rng)
        return _line_batch(state, found, count, rng)


def _line_batch(
    state: StudyState, found: ActiveSubspace, count: int, rng: np.random.Generator
) -> Batch:
    runs, scaling, direction = state.runs, found.scaling, found.directions[0]
    on_line = runs.tag == Role.LINK.tag()
    if np.any(on_line & runs.pending):
        return Batch.of(np.empty((0, len(direction))), 0)
    typical = scaling(draw(state, 500, np.random.default_rng(state.seed))) @ direction
    middle, sd = typical.mean(), typical.std()
    low, high = scaling(inside(state.inputs, limits(state.inputs)))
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
        reach = max(least, middle - USUAL * sd), min(most, middle + USUAL * sd)
        t = np.linspace(*reach, min(state.remaining, 7))
    elif done.sum() < LEAST_KNOTS:
        t = rng.choice(typical, min(LEAST_KNOTS, state.remaining), replace=False)
    else:
        count = min(max(count, len(made) // 6), len(made) // 2, state.remaining)
        owed = len(made) // CHECK_EVERY - np.sum(runs.tag == Role.LINK.tag(stage=1))
        checks = int(np.clip(owed, 0, count))
        t = _worst_gaps(made, state.values[on_line], middle, sd)
        # Outward by stages, so that no gap is much wider than the next, if the runs will stretch.
        if len(made) + state.remaining >= 14:
            further = np.clip(
                middle + 1.7 * (np.array([made.min(), made.max()]) - middle), least, most
            )
            t = np.append(further[np.abs(further - [made.min(), made.max()]) > 1e-3 * sd], t)
        t = t[: count - checks]
    # Straight from the middle of the inputs to either corner.
    side = ends[(t > 0).astype(int)]
    points = inside(state.inputs, scaling.inverse(side * (t / (side @ direction))[:, None]))
    is_check = np.repeat([0, 1], [len(t), checks])
    tags = np.where(is_check, Role.LINK.tag(stage=1), Role.LINK.tag())
    return Batch(np.vstack([points, draw(state, checks, rng)]), is_check.astype(float), tags)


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
