"""A fitted Gaussian process."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from surrogate.arrays import Matrix, Vector
from surrogate.contracts.model import FittedModel, Guide, normal_score
from surrogate.contracts.posterior import Posterior
from surrogate.inputs import Inputs
from surrogate.methods.gp.encoding import Encoding
from surrogate.methods.gp.expansion import KernelExpansion
from surrogate.methods.gp.jumps import Front, fronts
from surrogate.methods.gp.kernel import CACHED, Kernel
from surrogate.methods.gp.kriging import Predictive, TrainingSet
from surrogate.methods.gp.likelihood import GPFit, conditioned
from surrogate.methods.gp.mixture import recalibrated_variance
from surrogate.methods.gp.posterior import LatentPosterior
from surrogate.methods.gp.structure_moves import nugget_is_noise
from surrogate.numerics.blocks import in_blocks
from surrogate.validation.recalibration import Recalibration
from surrogate.validation.rescaling import Rescaled
from surrogate.validation.skew import leaning_interval

SHAPE_NAMES = {"gaussian": "smooth", "matern52": "fairly smooth", "matern32": "rough"}


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedGaussianProcess(FittedModel, tag="FittedProcess"):
    """y(x) = low + (high - low) * sum over m of mixture[m] * members[m](encoding(x)).

    `limits` is (low, high). The first member has the largest weight, and gives the posterior.
    """

    encoding: Encoding
    limits: Vector
    members: tuple[KernelExpansion, ...]
    mixture: Vector
    training: TrainingSet  # the observations at the members' inducing points
    recalibration: Recalibration
    names: tuple[str, ...]  # of the encoded columns
    kernels: tuple[Kernel, ...]  # all that the search keeps, for the next fit to start from
    optimised_at: int  # how many observations there were when the kernels last changed
    leans: bool = False  # a fit of format 1 keeps the even intervals that it was saved with

    former_names: ClassVar = {
        "sample": "training",
        "calibration": "recalibration",
        "tuned_at": "optimised_at",
    }

    def __post_init__(self) -> None:
        # The compiled loops check no index, and these arrays may come from a store.
        d = len(self.encoding.source)
        if not (
            self.training.t.shape[1:] == (d,)
            and all(kernel.takes(d) for kernel in self.kernels)
            and all(m.kernel.takes(d) for m in self.members)
            and all(m.inducing_points.shape == (*m.weights.shape, d) for m in self.members)
        ):
            raise ValueError("the arrays of a Gaussian process do not fit together")

    @cached_property
    def lead(self) -> GPFit:
        return conditioned(self.members[0].kernel, self.training)

    @property
    def cautious_error(self) -> float:
        return (1.4 + 10 / len(self.held_out)) * self.error

    @property
    def summands(self) -> float:
        return len(self.training)

    def with_rmse(self, rmse: float) -> FittedGaussianProcess:
        """The same model, with its stated errors scaled to `rmse`."""
        recalibration = self.recalibration.scaled((rmse / self.rmse) ** 2)
        return replace(self, rmse=rmse, recalibration=recalibration)

    def predict(self, x: Matrix) -> Vector:
        return in_blocks(self._predict, x, 8 * CACHED // len(self.training), threaded=True)

    def gradient(self, x: Matrix) -> Matrix:
        return in_blocks(self._gradient, x, 64 + CACHED // len(self.training), threaded=True)

    def unpenalised_error(self, x: Matrix) -> Vector:
        return in_blocks(self._standard_error, x, 256 + CACHED // len(self.training), threaded=True)

    def interval(self, x: Matrix, level: float) -> tuple[Vector, Vector]:
        if not self.leans:
            return super().interval(x, level)
        warping = self.members[0].kernel.output_warping
        return leaning_interval(self, x, normal_score(level), self.limits, warping.reaches)

    def posterior(self, inputs: Inputs, points: Matrix) -> Posterior:
        return Rescaled(LatentPosterior(self.lead, self.encoding), self)

    def guide(self) -> Guide:
        latent = LatentPosterior(self.lead, self.encoding)
        return Guide(self, latent, self._error_to_reduce, float(np.ptp(self.limits)))

    def looks_noisy(self) -> bool:
        """Whether noise explains the runs better than fine detail does, whatever repeats showed."""
        return nugget_is_noise(self.lead)

    def describe(self) -> str:
        kernel = self.members[0].kernel
        names = [*self.names, *(f"direction {j + 1}" for j in range(len(kernel.projections)))]
        parts = []
        for term in kernel.terms[2:]:
            columns = term.columns if len(term.columns) else term.window
            used = dict.fromkeys(names[j] for j in columns)  # each label is a column of its input
            others = " and directions" * bool(columns.max() >= len(self.names))
            listed = ", ".join(used) if len(used) <= 4 else f"{len(used)} inputs{others}"
            kind = f"{'local ' * bool(len(term.window))}{SHAPE_NAMES[term.shape]} term"
            parts.append(f"a {kind if len(term.columns) else 'bump'} in {listed}")
        text = "A Gaussian process"
        if not kernel.output_warping.is_identity:
            text += " of the transformed output"
        if directions := len(kernel.projections):
            text += f", with {directions} learned direction{'s' * (directions > 1)}"
        text += f": a trend in every input; {'; '.join(dict.fromkeys(parts))}."
        if len(self.members) > 1:
            text += f" It has {self.mixture[0]:.0%} of the weight in a mix of {len(self.members)}."
        return text

    @cached_property
    def _fronts(self) -> list[Front]:
        return fronts(self.lead)

    @cached_property
    def _scaled_members(self) -> list[tuple[float, KernelExpansion]]:
        return list(zip(self.mixture * np.ptp(self.limits), self.members, strict=True))

    @cached_property
    def _censored(self) -> bool:
        return bool(np.isfinite(self.training.bounds).any())

    def _predict(self, x: Matrix) -> Vector:
        t, total = self.encoding(x), self.limits[0]
        for weight, member in self._scaled_members:
            y = member(t)
            total = total + weight * (np.clip(y, *self.training.bounds) if self._censored else y)
        return np.asarray(total)

    def _gradient(self, x: Matrix) -> Matrix:
        t = self.encoding(x)
        floor, ceiling = self.training.bounds
        slopes = np.zeros(t.shape)
        for weight, member in self._scaled_members:
            y = member(t)[:, None]
            slopes += weight * member.gradient(t) * ((floor < y) & (y < ceiling))
        return self.encoding.pulled_back(x, slopes)

    def _standard_error(self, x: Matrix) -> Vector:
        span, at = float(np.ptp(self.limits)), self.lead.at(self.encoding(x))
        mean, nugget = (self.rmse / span) ** 2, self.lead.kernel.nugget(at.features)
        return span * np.sqrt(
            self.recalibration.evened_error(self._squared_error(at), mean, nugget)
        )

    def _squared_error(self, at: Predictive) -> Vector:
        """As a share of the output's squared range."""
        smooth = recalibrated_variance(self.lead, at, self.recalibration)
        return sum((front.squared_error(at.features) for front in self._fronts), smooth)

    def _error_to_reduce(self, x: Matrix) -> Vector:
        """The squared error before any is spread evenly, plus the variance among the members."""
        t = self.encoding(x)
        values = np.clip([member(t) for member in self.members], *self.training.bounds)
        disagreement: Vector = self.mixture @ (values - self.mixture @ values) ** 2
        return self._squared_error(self.lead.at(t)) + disagreement
