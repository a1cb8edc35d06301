"""The local models at one design, in the form that the sampler of rare events takes."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Array, Matrix, Vector
from surrogate.emulator.joint import JointOutputs, Named
from surrogate.goals.optimum.models import LocalOutputs
from surrogate.numerics.normal_draws import normal_draws


@dataclass(frozen=True, eq=False)
class OutputsAtDesign(JointOutputs):
    """It ignores the chosen inputs of any point. Its sources are errors, with a mean of 0."""

    models: LocalOutputs = field(kw_only=True)
    design: Vector = field(kw_only=True)

    @classmethod
    def at(cls, models: LocalOutputs, design: Vector) -> OutputsAtDesign:
        return cls(models.box.inputs, {}, design[None], models=models, design=design)

    @property
    def sources(self) -> int:
        return self.models.sources

    @cached_property
    def size(self) -> int:
        return self.models.size

    def means(self, x: Matrix) -> Matrix:
        return np.zeros((self.sources, len(x)))

    def standard_errors(self, x: Matrix) -> Matrix:
        """Sources count in standard errors."""
        return np.ones((self.sources, len(x)))

    def named(self, x: Matrix, sources: Array) -> Named:
        return self.models.named(self._fixed(x), sources)

    def joint_draws(self, x: Matrix, draws: int, rng: Generator) -> Array:
        found = []
        for output in self.models.outputs.values():
            z = output.chart(self._fixed(x))
            sd = np.sqrt(output.process.at(z)[1])
            correlation = output.process.covariance(z, z) / np.outer(sd, sd)
            np.fill_diagonal(correlation, 1)
            found += [normal_draws(correlation, draws, rng) for _ in output.errors]
        return np.reshape(found, (-1, len(x), draws))

    def _fixed(self, x: Matrix) -> Matrix:
        return np.where(self.models.box.chosen, self.design, x)
