"""What the ridge designs share: the tags on their runs, and where those runs may lie."""

from enum import IntEnum

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix
from surrogate.designs.base import StudyState
from surrogate.inputs import Inputs
from surrogate.models.base import Observations

MARGIN = 0.015  # centres keep this much probability between them and each input's ends


class Kind(IntEnum):
    """What a run is for. Its tag also holds its centre's run and its stage."""

    SCATTER = 0
    CENTRE = 1
    LINE = 2
    SLOPE = 3
    PROBE = 4
    LINK = 5
    CORNER = 6
    PAIR = 7

    def tag(self, centre: int = 0, stage: int = 0) -> int:
        return self.value + 8 * stage + 256 * centre

    def among(self, tags: Integers) -> Mask:
        mask: Mask = (tags >= 0) & (tags % 8 == self.value)
        return mask


def centre_of(tags: Integers) -> Integers:
    return tags // 256


def stage_of(tags: Integers) -> Integers:
    return tags // 8 % 32


def observations(state: StudyState) -> Observations:
    done, runs = state.runs.done, state.runs
    return Observations.of(
        state.inputs, runs.points[done], state.values[done], runs.weight[done], state.failures
    )


def draw(state: StudyState, count: int, rng: np.random.Generator, margin: float = 0) -> Matrix:
    """Random points, from where runs are expected to succeed if enough of them are."""
    spare = 1 if state.failures is None else 4
    cube = np.clip(rng.random((spare * count, state.inputs.dimension)), margin, 1 - margin)
    points = state.inputs.from_unit_cube(cube)
    return points[np.argsort(~state.viable(points), kind="stable")[:count]]


def limits(inputs: Inputs) -> Matrix:
    """How far (2, d) a placed point may go. Unlike `inputs.range`, these always have logarithms."""
    return inputs.quantiles_at([1e-9, 1 - 1e-9])


def inside(inputs: Inputs, points: Matrix) -> Matrix:
    return inputs.nearest_valid(np.clip(points, *limits(inputs)))


def corners(state: StudyState, count: int, rng: np.random.Generator) -> Matrix:
    """Random points with every input near one of its ends."""
    cube = rng.choice([MARGIN, 1 - MARGIN], (count, state.inputs.dimension))
    return state.inputs.from_unit_cube(cube)
