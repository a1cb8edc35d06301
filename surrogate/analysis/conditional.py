"""Points that take some columns from one point and the rest from another, under any dependence."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr, ndtri

from surrogate.arrays import Matrix, Vector
from surrogate.inputs import Inputs
from surrogate.inputs.space import TAIL


@dataclass(frozen=True, eq=False)
class ConditionalSampler:
    """Works on latent points: a correlated column holds its normal score, any other its value.

    The scores are jointly Gaussian, with correlation R and precision P = R⁻¹, so that each
    conditional draw is a linear correction of a free one.
    """

    inputs: Inputs

    def latent(self, u: Matrix) -> Matrix:
        """From uniform points (n, d)."""
        latent, tied = self.inputs.quantiles(u), self.inputs.correlated
        if (factor := self.inputs.copula_factor) is not None:
            latent[:, tied] = ndtri(np.clip(u[:, tied], TAIL, 1 - TAIL)) @ factor[tied][:, tied].T
        return latent

    def latent_of(self, column: int, values: Vector) -> Vector:
        """From one column's values. A correlated input's bounds are taken just inside."""
        if not self.inputs.correlated[column]:
            return values
        return np.asarray(ndtri(np.clip(self.inputs.marginals[column].cdf(values), 1e-3, 1 - 1e-3)))

    def points(self, latent: Matrix) -> Matrix:
        """In the user's units."""
        if self.inputs.correlation is None:
            return latent
        tied, (normal, means, sds) = self.inputs.correlated, self.inputs.normal
        x = latent * np.where(tied, sds, 1) + means * tied
        for column in np.flatnonzero(tied & ~normal):
            probability = np.clip(ndtr(latent[:, column]), TAIL, 1 - TAIL)
            x[:, column] = self.inputs.marginals[column].quantile(probability)
        return x

    def keep(self, group: list[int], kept: Matrix, free: Matrix) -> Matrix:
        """The `group` of `kept`, and the rest drawn given it: free + R·u Ruu⁻¹ (kept - free)u."""
        mixed = free.copy()
        if (matrix := self.inputs.correlation) is not None and (u := self._tied_among(group)):
            mixed += (kept[:, u] - free[:, u]) @ np.linalg.solve(matrix[u][:, u], matrix[u])
        mixed[:, group] = kept[:, group]
        return mixed

    def redraw(self, group: list[int], kept: Matrix, free: Matrix) -> Matrix:
        """The rest of `kept`, and `group` drawn given it: kept_u + Puu⁻¹ Pu· (free - kept)."""
        mixed = kept.copy()
        mixed[:, group] = free[:, group]
        if u := self._tied_among(group):
            rows = self._precision[u]
            mixed[:, u] = kept[:, u] + (free - kept) @ np.linalg.solve(rows[:, u], rows).T
        return mixed

    def _tied_among(self, group: list[int]) -> list[int]:
        return [column for column in group if self.inputs.correlated[column]]

    @cached_property
    def _precision(self) -> Matrix:
        return np.linalg.inv(np.asarray(self.inputs.correlation))
