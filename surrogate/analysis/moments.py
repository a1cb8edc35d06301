"""The mean and standard deviation of an output."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate.analysis.estimate import REACH
from surrogate.analysis.expansion import ChaosExpansion
from surrogate.analysis.model_error import ModelError
from surrogate.analysis.response import BLOCKS, Response, variance_of_mean
from surrogate.arrays import Array, Matrix


@dataclass(frozen=True, eq=False)
class Moments:
    """The components' means (blocks, k) and covariances (blocks, k, k), from independent blocks."""

    response: Response
    means: Matrix
    covariances: Array

    @classmethod
    def of(cls, response: Response) -> Moments:
        if expansion := ChaosExpansion.of(response):
            return cls(response, np.array([expansion.mean] * 2), expansion.variance())
        count = response.affordable(0.3, 2**12, 2**18) // BLOCKS
        blocks = [
            np.vstack([response.scores(x) for x in response.sample(count, seed)])
            for seed in range(BLOCKS)
        ]
        # About one of the values, so that an output which never changes comes out exactly.
        origin = blocks[0][0]
        shifts = np.array([(block - origin).mean(axis=0) for block in blocks])
        centred = [block - origin - shifts.mean(axis=0) for block in blocks]
        return cls(response, origin + shifts, np.array([c.T @ c / len(c) for c in centred]))

    def mean(self, error: ModelError) -> Any:
        output = self.response.output
        value = output.offset + self.means.mean(axis=0) @ output.basis
        reach = REACH * np.sqrt(variance_of_mean(self.means @ output.basis) + error.in_mean)
        ends = np.array([-reach, reach])
        if self.response.logarithm:  # then the mean has the output's sign, however unsure it is
            ends = value * np.expm1(np.arcsinh(ends / value))
        return self.response.shaped(value, *(value + ends))

    def std(self, error: ModelError) -> Any:
        """Var(model + e) = V + 2 √V E[e ψ] + E[e²], where ψ is the model standardised.

        The last term is detail that the model missed, or else noise that it took for detail, so it
        may count either way.
        """
        blocks = np.maximum(self.response.each_value(self.covariances), 0)
        variance = blocks.mean(axis=0)
        # In standard deviations, whose squares cannot overflow.
        sd = np.sqrt(variance)
        unit = np.where(sd > 0, sd, 1.0)
        first_order = np.sqrt(variance_of_mean(blocks / unit) / 4 + error.along_output)
        second_order = np.sqrt(variance + error.mean_square) - sd
        reach = np.hypot(REACH * first_order, second_order)
        return self.response.shaped(sd, np.maximum(sd - reach, 0), sd + reach)
