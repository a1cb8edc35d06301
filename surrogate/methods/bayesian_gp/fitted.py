"""A fitted Bayesian process: the mean over draws of the kernel."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import stdtrit

from surrogate.arrays import Array, Matrix, Vector
from surrogate.contracts.model import FittedModel, Guide
from surrogate.contracts.posterior import Posterior
from surrogate.inputs import Inputs
from surrogate.methods.bayesian_gp.hyperparameters import Hyperparameters, Prior, shapes
from surrogate.methods.bayesian_gp.members import Members
from surrogate.methods.bayesian_gp.posterior import BLOCK, MixturePosterior
from surrogate.methods.gp.encoding import Encoding
from surrogate.methods.gp.output_warping import OutputWarping
from surrogate.numerics.blocks import in_blocks
from surrogate.numerics.langevin import Chains
from surrogate.validation.rescaling import Rescaled
from surrogate.validation.skew import leaning_interval

INDEPENDENT_DRAWS = 12  # about what 16 draws from 4 chains are worth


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

    def __post_init__(self) -> None:
        # The compiled loops check no index, and these arrays may come from a store.
        d, draws = len(self.encoding.source), len(self.hyperparameters)
        found = [np.shape(array) for array in vars(self.hyperparameters).values()]
        chains = (len(self.chains.step), Prior.of(np.zeros(d)).size)
        if not (
            draws
            and found == [(draws, *shape) for shape in shapes(d)]
            and self.t.shape == (*self.y.shape, d)
            and self.chains.position.shape == self.chains.curvature.shape == chains
        ):
            raise ValueError("the arrays of a Bayesian process do not fit together")

    def __getstate__(self) -> dict[str, Any]:
        """Without the members' matrices, which are hundreds of times the size of the rest."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def members(self) -> Members:
        return Members(self.hyperparameters, self.t, self.y)

    @property
    def cautious_error(self) -> float:
        """On real simulators the logarithm of true over stated error has a deviation of log 1.4."""
        return 1.4 * self.error

    @property
    def summands(self) -> float:
        """As measured: a draw's features cost as much as 50 terms, and each run as half of one."""
        return len(self.hyperparameters) * (50 + len(self.y) / 2)

    def predict(self, x: Matrix) -> Vector:
        return self._mixture.mean(x)

    def gradient(self, x: Matrix) -> Matrix:
        def block(x: Matrix) -> Array:
            return self.encoding.pulled_back(x, self.members.gradient(self.encoding(x)))

        return in_blocks(block, x, BLOCK, threaded=True) * float(np.ptp(self.limits))

    def unpenalised_error(self, x: Matrix) -> Vector:
        return float(np.ptp(self.limits)) * np.sqrt(self._scaled.variance(x))

    def interval(self, x: Matrix, level: float) -> tuple[Vector, Vector]:
        """From Student's t, since the variance rests on few draws, by the mildest warping drawn."""
        warping = OutputWarping(np.append(self.hyperparameters.log_gaps.max(axis=0), 0))
        score = float(stdtrit(INDEPENDENT_DRAWS, 0.5 + level / 2))
        return leaning_interval(self, x, score, self.limits, warping.reaches)

    def posterior(self, inputs: Inputs, points: Matrix) -> Posterior:
        return Rescaled(self._mixture, self) if self.extrapolation_penalty else self._mixture

    def guide(self) -> Guide:
        span = float(np.ptp(self.limits))
        return Guide(self, self._scaled, self._scaled.variance, span, favours_edges=False)

    def describe(self) -> str:
        return (
            f"A Bayesian Gaussian process: the mean over {len(self.hyperparameters)} draws of its "
            "length scales, warpings, directions and kinks."
        )

    @cached_property
    def _mixture(self) -> MixturePosterior:
        return MixturePosterior(self.members, self.encoding, self.limits)

    @cached_property
    def _scaled(self) -> MixturePosterior:
        """Of y scaled to [0, 1], whose variance neither overflows nor vanishes."""
        return MixturePosterior(self.members, self.encoding, np.array([0.0, 1.0]))
