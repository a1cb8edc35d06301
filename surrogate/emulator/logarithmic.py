"""An output of one sign that spans decades, modelled by its logarithm."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Array, Matrix, Vector
from surrogate.contracts.model import FittedModel, Guide, Observations
from surrogate.contracts.posterior import Posterior, SamplePaths
from surrogate.inputs import Inputs
from surrogate.saved import Saved
from surrogate.validation.rescaling import Rescaled

#: The limits of a logarithm, so that no value is 0 and the product of two squares is finite.
LOGARITHMS = (-700.0, 170.0)


@dataclass(frozen=True)
class LogScale(Saved):
    """g = sign (log(sign y + shift) - bias), which rises with y. The other sign lies far out.

    `shift` is 0 unless some runs gave exactly 0, and is then the least size among the others.
    With noise of variance s² in g, the mean of y lies a `bias` of s² / 2 beyond its median.
    """

    sign: float
    shift: float
    bias: float = 0.0

    @classmethod
    def of(cls, values: Array) -> LogScale | None:
        """None if the values have both signs, or are all 0."""
        if (values > 0).any() == (values < 0).any():
            return None
        sizes = np.abs(values[values != 0])
        return cls(float(np.sign(values.sum())), float(sizes.min()) * (sizes.size < values.size))

    def __call__(self, y: Array) -> Array:
        with np.errstate(divide="ignore"):
            logs = np.log(np.where(self.sign * y < 0, 0, self.sign * y + self.shift))
        return np.asarray(self.sign * (np.maximum(logs, 2 * LOGARITHMS[0]) - self.bias))

    def slope(self, g: Array) -> Array:
        """dy/dg, which is the size of y plus the shift."""
        return np.asarray(np.exp(np.clip(self.sign * g + self.bias, *LOGARITHMS)))

    def inverse(self, g: Array) -> Array:
        return np.asarray(self.sign * np.maximum(self.slope(g) - self.shift, 0))

    def observed(self, data: Observations) -> Observations:
        """With the replicates' scatter carried over to first order."""
        g = self(data.y)
        return replace(data, y=g, scatter=(np.sqrt(data.scatter) / self.slope(g)) ** 2)


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedLogarithm(FittedModel):
    """y(x) = scale.inverse(logarithm(x)).

    `rmse`, `sd` and `noise` are in the units of y, and `size` is its root mean square.
    """

    logarithm: FittedModel
    scale: LogScale
    size: float

    @classmethod
    def of(
        cls, logarithm: FittedModel, scale: LogScale, data: Observations, reference: Matrix
    ) -> FittedLogarithm:
        """From a fit to `scale.observed(data)`, with averages over the points `reference`."""
        scale = replace(scale, bias=logarithm.noise**2 / 2 * float(np.mean(1 / data.count)))
        sizes = scale.slope(logarithm.predict(reference))
        size = float(np.sqrt(np.mean(sizes**2)))
        # Standard errors cost far more than values, and only the largest values' have any weight.
        weighty = np.argsort(-sizes)[: len(sizes) // 8]
        ratios = np.full(len(sizes), logarithm.rmse)
        ratios[weighty] = logarithm.standard_error(reference[weighty])
        rmse = float(np.sqrt(np.mean((sizes * _relative(ratios)) ** 2)))
        return cls(
            rmse=rmse,
            sd=float(np.hypot(sizes.std(), rmse)),
            noise=size * float(_relative(logarithm.noise)),
            held_out=scale.inverse(logarithm.held_out),
            degrees_of_freedom=logarithm.degrees_of_freedom,
            extrapolation_penalty=min(size * logarithm.extrapolation_penalty, rmse),
            logarithm=logarithm,
            scale=scale,
            size=size,
        )

    @property
    def chosen(self) -> FittedLogarithm:
        return replace(self, logarithm=self.logarithm.chosen)

    @property
    def ratio_error(self) -> float:
        """The share of its own value by which a prediction is typically off."""
        return float(np.expm1(min(self.logarithm.rmse, LOGARITHMS[1])))

    @property
    def cautious_error(self) -> float:
        inner = self.logarithm
        return self.error * (inner.cautious_error / inner.error if inner.error else 1)

    def penalised(self, added: float) -> Self:
        logarithm = self.logarithm.penalised(float(np.arcsinh(added / self.size)))
        return replace(super().penalised(added), logarithm=logarithm)

    def predict(self, x: Matrix) -> Vector:
        return self.scale.inverse(self.logarithm.predict(x))

    def gradient(self, x: Matrix) -> Matrix:
        sizes = self._sizes(x)
        slopes = sizes * (sizes > self.scale.shift)
        return np.asarray(slopes[:, None] * self.logarithm.gradient(x))

    def unpenalised_error(self, x: Matrix) -> Vector:
        return self._sizes(x) * _relative(self.logarithm.unpenalised_error(x))

    def standard_error(self, x: Matrix) -> Vector:
        return self._sizes(x) * _relative(self.logarithm.standard_error(x))

    def interval(self, x: Matrix, level: float) -> tuple[Vector, Vector]:
        low, high = self.logarithm.interval(x, level)
        return self.scale.inverse(low), self.scale.inverse(high)

    def posterior(self, inputs: Inputs, points: Matrix) -> Posterior:
        return LogNormalPosterior(self.logarithm.posterior(inputs, points), self)

    def guide(self) -> Guide | None:
        """The error of the logarithm counts everywhere, and the more the larger the value is."""
        if (guide := self.logarithm.guide()) is None:
            return None

        def squared_error(x: Matrix) -> Vector:
            return guide.squared_error(x) * (1 + (self._sizes(x) / self.size) ** 2)

        model = replace(self, logarithm=guide.model)
        parts = model, guide.posterior, squared_error, guide.unit, guide
        return LogarithmGuide(*parts, favours_edges=guide.favours_edges)

    def describe(self) -> str:
        of = "the output" if self.scale.sign > 0 else "the output's size"
        plus = f" plus {self.scale.shift:.2g}" if self.scale.shift else ""
        return f"Fitted to the logarithm of {of}{plus}. {self.logarithm.describe()}"

    def advice(self) -> str | None:
        return self.logarithm.advice()

    def _sizes(self, x: Matrix) -> Vector:
        return self.scale.slope(self.logarithm.predict(x))


@dataclass(frozen=True, eq=False)
class LogNormalPosterior(Rescaled):
    """`raw` is the logarithm's. Its correlations hold to first order, and its paths exactly."""

    model: FittedLogarithm

    def sample_paths(self, draws: int, rng: Generator) -> SamplePaths:
        paths = self.raw.sample_paths(draws, rng)
        return lambda x: self.model.scale.inverse(paths(x))


@dataclass(frozen=True, eq=False)
class LogarithmGuide(Guide):
    """Its `squared_error` is weighted for a design, so its standard error is from `logarithm`."""

    model: FittedLogarithm
    logarithm: Guide

    def standard_error(self, x: Matrix) -> Vector:
        slope = self.model.scale.slope(self.logarithm.predict(x))
        return slope * _relative(self.logarithm.standard_error(x))


def on_its_scale(model: FittedModel) -> FittedModel:
    """The model of the logarithm if that is what was fitted, and else `model` itself."""
    return model.logarithm if isinstance(model, FittedLogarithm) else model


def _relative(error: Array | float) -> Array:
    """Half the distance between the values one standard error of the logarithm to either side."""
    return np.asarray(np.sinh(np.minimum(error, LOGARITHMS[1])))
