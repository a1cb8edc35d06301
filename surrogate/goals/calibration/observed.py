"""The measurements as one vector, and how to read the same quantities off a run."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.inputs import Inputs
from surrogate.runs import Runs


@dataclass(frozen=True, eq=False)
class Series:
    """The measurements of one output. `reading` is a sparse matrix (m, the output's size).

    `sd` is NaN if the noise is to be inferred. If `relative`, it is a share of the true value.
    """

    name: str
    values: Vector
    sd: Vector
    relative: bool
    experiment: Integers
    axes: tuple[str, ...]
    coordinates: Matrix  # (m, axes)
    reading: Any


@dataclass(frozen=True, eq=False)
class Observed:
    """`settings` (experiments, d) has the inputs that the data fix, and NaN for the others."""

    series: tuple[Series, ...]
    settings: Matrix

    @cached_property
    def values(self) -> Vector:
        return np.concatenate([each.values for each in self.series])

    @cached_property
    def experiment(self) -> Integers:
        return np.concatenate([each.experiment for each in self.series])

    @cached_property
    def rows(self) -> list[Integers]:
        """Of each series, among all the values."""
        ends = np.cumsum([len(each.values) for each in self.series])
        return np.split(np.arange(ends[-1]), ends[:-1])

    @cached_property
    def fixed(self) -> Mask:
        return np.asarray(~np.isnan(self.settings[0]))

    @cached_property
    def varied(self) -> Integers:
        """The inputs in which the experiments differ."""
        return np.flatnonzero(np.ptp(np.nan_to_num(self.settings), axis=0) > 0)

    def readings(self, runs: Runs, rows: Integers) -> Matrix:
        """(n, m) what each run gives for every measurement, whatever experiment that is of."""
        flat = [runs.outputs[each.name][rows].reshape(len(rows), -1) for each in self.series]
        return np.hstack([y @ each.reading.T for y, each in zip(flat, self.series, strict=True)])

    def setting_in_words(self, inputs: Inputs, experiment: int) -> str:
        """As in "load = 2, fuel = oil"."""
        return in_words(inputs, self.settings[experiment], self.varied.tolist())

    def in_experiments(self, x: Matrix) -> Matrix:
        """(n × experiments, d) each point at the settings of each experiment."""
        return in_experiments(x, self.settings)


def in_words(inputs: Inputs, point: Vector, columns: list[int], most: int = 8) -> str:
    values = {inputs.columns[k]: inputs.marginals[k].value(float(point[k])) for k in columns[:most]}
    each = [f"{name} = {v:{'.5g' * isinstance(v, float)}}" for name, v in values.items()]
    return ", ".join(each) + ", and others" * (len(columns) > most)


def in_experiments(x: Matrix, settings: Matrix) -> Matrix:
    return np.where(np.isnan(settings), x[:, None], settings).reshape(-1, x.shape[1])
