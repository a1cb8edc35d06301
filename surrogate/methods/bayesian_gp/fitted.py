"""A fitted Bayesian process: the mean over draws of the kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.arrays import Array, Matrix, Vector
from surrogate.contracts.model import FittedModel, Guide
from surrogate.contracts.posterior import Posterior
from surrogate.inputs import Inputs
from surrogate.methods.bayesian_gp.hyperparameters import Hyperparameters
from surrogate.methods.bayesian_gp.members import Members
from surrogate.methods.bayesian_gp.posterior import BLOCK, MixturePosterior
from surrogate.methods.gp.encoding import Encoding
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.langevin import Chains
from surrogate.validation.rescaling import Rescaled


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedBayesianProcess(FittedModel):
    """y(x) = low + (high - low) * the mean of the `members` at encoding(x).

    `limits` is (low, high). The members were fitted to `y`, scaled by them, at the points `t`.
    """

    encoding: Encoding
    limits: Vector
    t: Matrix
    y: Vector
    hyperparameters: Hyperparameters
    chains: Chains  # for the next fit to go on from
    sampled_at: int  # how many observations there were when the hyperparameters were drawn

    @cached_property
    def members(self) -> Members:
        return Members(self.hyperparameters, self.t, self.y)

    @property
    def cautious_error(self) -> float:
        return (1.4 + 10 / len(self.held_out)) * self.error

    def predict(self, x: Matrix) -> Vector:
        return self._mixture.mean(x)

    def gradient(self, x: Matrix) -> Matrix:
        def block(x: Matrix) -> Array:
            return self.encoding.pulled_back(x, self.members.gradient(self.encoding(x)))

        return in_blocks(block, x, BLOCK, threaded=True) * float(np.ptp(self.limits))

    def unpenalised_error(self, x: Matrix) -> Vector:
        return np.sqrt(self._mixture.variance(x))

    def posterior(self, inputs: Inputs, points: Matrix) -> Posterior:
        return Rescaled(self._mixture, self) if self.extrapolation_penalty else self._mixture

    def guide(self) -> Guide:
        return Guide(self, self._mixture, self._mixture.variance)

    def describe(self) -> str:
        return (
            f"A Bayesian Gaussian process: the mean over {len(self.hyperparameters)} draws of its "
            "length scales, warpings, directions and kinks."
        )

    @cached_property
    def _mixture(self) -> MixturePosterior:
        return MixturePosterior(self.members, self.encoding, self.limits)
