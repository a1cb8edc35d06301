"""The measurements beside what the posterior expects of them, kept for the report."""

from dataclasses import dataclass

import numpy as np

from surrogate.analysis.estimate import REACH
from surrogate.arrays import Matrix, Vector
from surrogate.goals.calibration.inference import Inference
from surrogate.saved import Saved

MOST_BANDS, MOST_POINTS = 12, 1000
_DRAWS = 64


@dataclass(frozen=True, eq=False)
class Band(Saved):
    """`table` has the columns: place along `axis`, measurement, prediction, and 90% half-width."""

    output: str
    axis: str
    experiment: str
    table: Matrix


def bands_of(inference: Inference) -> tuple[Band, ...]:
    """One for each curve of each experiment. Lone values go together, and so do a field's."""
    likelihood, inputs = inference.likelihood, inference.unknowns.inputs
    observed, noise, bands = likelihood.observed, likelihood.noise, list[Band]()
    predicted, variance = likelihood.predicted(inference.x[:_DRAWS])
    variance = variance + predicted.var(axis=0)
    for group, level in zip(noise.groups, inference.levels.mean(axis=1), strict=True):
        variance[group.rows] += level * group.variances * noise.sd[group.rows] ** 2
    whole = np.column_stack([observed.values, predicted.mean(axis=0), REACH * np.sqrt(variance)])
    for series, rows in zip(observed.series, observed.rows, strict=True):
        places: Vector = np.arange(len(rows), dtype=float)
        axis, parts, varied = "measurement", 0 * series.experiment, observed.varied
        if len(series.axes) == 1:
            axis, places, parts = series.axes[0], series.coordinates[:, 0], series.experiment
        elif not series.axes and len(varied) == 1:
            axis, places = inputs.columns[varied[0]], observed.settings[series.experiment, varied]
        several = len(numbers := np.unique(parts)) > 1
        for number in numbers[: MOST_BANDS - len(bands)].tolist():
            table = np.column_stack([places, whole[rows]])[parts == number]
            table = table[np.argsort(table[:, 0], kind="stable")][:: 1 + len(table) // MOST_POINTS]
            words = observed.setting_in_words(inputs, number) if several else ""
            bands.append(Band(series.name, axis, words, table))
    return tuple(bands)
