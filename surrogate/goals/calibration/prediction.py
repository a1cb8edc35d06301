"""Any output under the posterior, from a process that is fitted around it."""

from typing import Any

import numpy as np

from surrogate.analysis.estimate import estimate
from surrogate.arrays import Integers, Matrix, Vector
from surrogate.goals.calibration.emulation import MOST_SCORES, averaged
from surrogate.goals.calibration.observed import in_experiments
from surrogate.goals.calibration.process import BoxCoxFeatures, VectorProcess
from surrogate.inputs import Inputs
from surrogate.numerics.blocks import in_blocks
from surrogate.runs import Runs

DRAWS = 1000


def predicted_output(
    name: str,
    inputs: Inputs,
    runs: Runs,
    rows: Integers,
    remoteness: Vector,
    x: Matrix,
    settings: Matrix,
) -> Any:
    """Means with 90% intervals (settings, *shape) over the draws x, by the runs `rows`."""
    values = runs.outputs[name]
    first, y, noisy = averaged(runs, lambda done: values[done].reshape(len(done), -1))
    y, features = y[np.searchsorted(first, rows)], BoxCoxFeatures.of(inputs)
    process = VectorProcess.fit(features, runs.points[rows], y, remoteness, noisy, MOST_SCORES)
    rng, found = np.random.default_rng(0), []
    for setting in settings:
        scores, doubt = process.at(in_experiments(x[:DRAWS], setting[None]))
        errors = np.sqrt(doubt)[:, None] * process.errors * rng.standard_normal(scores.shape)

        def ends(shapes: Matrix, drawn: Matrix = scores + errors) -> Matrix:
            return np.asarray(np.quantile(shapes @ drawn.T, [0.05, 0.95], axis=1).T)

        mean = scores.mean(axis=0) @ process.basis
        found.append(process.first + np.vstack([mean, in_blocks(ends, process.basis.T, 2048).T]))
    return estimate(*np.swapaxes(found, 0, 1).reshape(3, len(settings), *values.shape[1:]))
