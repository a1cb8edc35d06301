"""The variables that the sampler moves."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from surrogate.analysis.normal_space import NormalSpace
from surrogate.arrays import Mask, Matrix, Vector
from surrogate.inputs import Inputs


@dataclass(frozen=True, eq=False)
class Unknowns:
    """One for each input that is not `fixed`, and then a normal score for each inferred noise.

    A bounded input has its probability and any other its normal score, so that a straight ridge
    stays straight under uniform and normal priors alike.
    """

    inputs: Inputs
    fixed: Mask
    noises: int = 0

    @cached_property
    def count(self) -> int:
        """Of those that are inputs."""
        return int(np.sum(~self.fixed))

    @cached_property
    def bounded(self) -> Mask:
        own = np.isfinite(self.inputs.bounds).all(axis=0) & ~self.inputs.correlated
        return np.append(own[~self.fixed], np.zeros(self.noises, dtype=bool))

    @cached_property
    def prior_sd(self) -> Vector:
        """Of those that are inputs."""
        return np.where(self.bounded[: self.count], 12**-0.5, 1.0)

    def points(self, variables: Matrix) -> Matrix:
        """(n, d), with the median for the inputs that are fixed."""
        u, own = np.full((len(variables), len(self.fixed)), 0.5), variables[:, : self.count].copy()
        scores = ~self.bounded[: self.count]
        own[:, scores] = ndtr(own[:, scores])
        u[:, ~self.fixed] = own
        return self.inputs.from_unit_cube(u)

    def of_points(self, x: Matrix) -> Matrix:
        """The inverse of `points`."""
        return self.of_scores(NormalSpace.of(self.inputs).variables(x)[:, ~self.fixed])

    def of_scores(self, scores: Matrix) -> Matrix:
        return np.where(self.bounded[: self.count], ndtr(scores), scores)

    def inside(self, variables: Matrix) -> Matrix:
        """Moved to within the prior's range."""
        bounded = self.bounded[: variables.shape[-1]]
        return np.where(bounded, np.clip(variables, 1e-5, 1 - 1e-5), np.clip(variables, -6.5, 6.5))
