"""One fitted output under its inputs' distribution: what every statistic starts from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surrogate.analysis.estimate import estimate
from surrogate.analysis.region import Region
from surrogate.arrays import Array, Mask, Matrix, Vector
from surrogate.contracts.model import FittedModel
from surrogate.contracts.posterior import SamplePaths
from surrogate.emulator.failures import FailureRegion
from surrogate.emulator.logarithmic import FittedLogarithm, LogScale, on_its_scale
from surrogate.emulator.outputs import FittedOutput
from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.numerics.groups import equal_rows
from surrogate.validation.discrepancy import Discrepancy

BLOCKS = 8  # of quasi-random points; their scatter gives the error of an integral
DRAWS = 64  # of sample paths, which give a standard error to within 1 / √128 of itself
FRESH = 2**61 - 1  # a seed that no Sobol design has, since a model errs least at its own runs
BLOCK_ENTRIES = 2**21  # the most numbers that a temporary array holds


@dataclass(frozen=True, eq=False)
class Response:
    """The work is done on the k components, and spread over the values last.

    Where there is a failure region the model has no data, so every statistic is conditional on
    lying outside it.
    """

    output: FittedOutput
    region: Region
    values: Array  # the output in each of the region's runs

    @property
    def inputs(self) -> Inputs:
        return self.region.inputs

    @property
    def failures(self) -> FailureRegion | None:
        return self.region.failures

    @property
    def points(self) -> Matrix:
        """Those (n, d) of the finished runs, replicates included."""
        return self.region.points

    @property
    def size(self) -> int:
        return len(self.output.offset)

    @cached_property
    def models(self) -> list[FittedModel]:
        """The components, with the model that an automatic one chose in its place."""
        return [component.chosen for component in self.output.components]

    @property
    def leading(self) -> int:
        """The component that varies most."""
        return int(np.argmax([model.sd for model in self.models]))

    @property
    def dependent(self) -> bool:
        """Whether correlation or a failure region ties the inputs together."""
        return self.failures is not None or self.inputs.correlation is not None

    @cached_property
    def logarithm(self) -> tuple[Response, LogScale] | None:
        """The response of the logarithm, if that was fitted, and the scale that leads to it.

        The scale rises, so quantiles and optima carry over, and keep their relative accuracy.
        """
        model = self.models[0]
        if self.output.shape or not isinstance(model, FittedLogarithm):
            return None
        output = replace(self.output, components=(model.logarithm,), among_rows=None)
        return replace(self, output=output, values=model.scale(self.values)), model.scale

    def scores(self, x: Matrix) -> Matrix:
        """The components' values (n, k)."""
        return np.column_stack([model.predict(x) for model in self.models])

    def errors(self, x: Matrix) -> Array:
        """Draws (DRAWS, n, rows) of the truth less the model, along the rows of `error_basis`."""
        return np.stack([paths(x).T - mean(x) for paths, mean in self._paths], axis=2)

    @cached_property
    def error_basis(self) -> Matrix:
        """The output's basis, and below it the size of any loss to compression."""
        basis, lost = self.output.basis, self.output.lost
        return np.vstack([basis, np.sqrt(lost)]) if lost.any() else basis

    @cached_property
    def _paths(self) -> list[tuple[SamplePaths, Callable[[Matrix], Vector]]]:
        points, rng = self.points[equal_rows(self.points)[0]], np.random.default_rng(0)
        posteriors = [model.posterior(self.inputs, points) for model in self.models]
        if self.output.lost.any():  # it varies on a finer scale than the runs could resolve
            posteriors.append(Discrepancy.of(self.inputs, 1.0, len(points)))
        return [(each.sample_paths(DRAWS, rng), each.mean) for each in posteriors]

    def works(self, x: Matrix) -> Mask:
        """Whether each point lies outside the failure region."""
        return np.ones(len(x), bool) if self.failures is None else ~self.failures.contains(x)

    @cached_property
    def failing(self) -> Matrix:
        """Some points in the failure region, or none if it is tiny."""
        x = self.inputs.sample(
            min(4096, BLOCK_ENTRIES // self.inputs.dimension), np.random.default_rng(0)
        )
        return x[~self.works(x)]

    @cached_property
    def terms(self) -> Vector:
        """About how many each component sums. Unlike degrees of freedom, noise leaves these."""
        return np.maximum([on_its_scale(model).summands for model in self.models], 10.0)

    @cached_property
    def cost(self) -> float:
        """Roughly the nanoseconds that one point takes. A clock would make answers unrepeatable."""
        columns = self.inputs.dimension
        return float(5 * columns + self.terms.sum() * (10 + min(columns, 100) / 10))

    def affordable(self, seconds: float, least: int, most: int, extra_cost: float = 0) -> int:
        """The power of two, from `least` to `most`, of points that take about this long."""
        count = np.clip(
            seconds * 1e9 / (self.cost + 30 * self.inputs.dimension + extra_cost), least, most
        )
        return 1 << int(np.log2(count))

    def sample(self, count: int, seed: int) -> Iterator[Matrix]:
        """`count` scrambled Sobol points, less those that would fail, a piece at a time."""
        engine = sobol_engine(self.inputs.dimension, seed)
        piece = min(count, 1 << int(np.log2(BLOCK_ENTRIES / self.inputs.dimension)))
        found = False
        for _ in range(count // piece):
            x = self.inputs.from_unit_cube(engine.random(piece))
            if (works := self.works(x)).any():
                found = True
                yield x[works]
        if not found:
            raise InputError(
                "The simulator fails nearly everywhere under these inputs, so there are no "
                "statistics. Narrow the inputs to where it works."
            )

    def each_value(self, covariance: Array) -> Array:
        """bᵀ C b (..., size) for each column b of the basis, from matrices C (..., k, k)."""
        basis = self.output.basis
        flat = covariance.reshape(-1, len(basis), len(basis))
        pieces = np.array_split(flat, 1 + len(flat) * basis.size // BLOCK_ENTRIES)
        values = np.vstack([np.einsum("mkt,kt->mt", piece @ basis, basis) for piece in pieces])
        return values.reshape(*covariance.shape[:-2], self.size)

    def shaped(self, value: Array, low: Array, high: Array) -> Any:
        """An estimate of shape (..., *output shape) from three arrays (..., size)."""
        shape = (*value.shape[:-1], *self.output.shape)
        return estimate(value.reshape(shape), low.reshape(shape), high.reshape(shape))


def variance_of_mean(blocks: Array) -> Vector:
    """The squared standard error of the mean along the first axis."""
    return np.asarray(blocks.var(axis=0, ddof=1) / len(blocks))


def sobol_engine(dimension: int, seed: int) -> Any:
    from scipy.stats import qmc

    return qmc.Sobol(dimension, rng=seed)
