"""The seam between the loop and a model: observations in, an immutable fitted model out."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np

from surrogate.arrays import Integers, Mask, Matrix, Vector
from surrogate.contracts.posterior import Posterior
from surrogate.inputs import Inputs
from surrogate.numerics.groups import equal_rows
from surrogate.saved import Saved

type Effort = Literal["thorough", "update", "reuse"]
type Scheduler = Callable[..., Any] | None
type Mapper = Callable[[Callable[[Any], Any], Sequence[Any]], list[Any]]

# A Sobol design with the same seed would have its runs at the reference points, and no error there.
_NO_STUDYS_SEED = 0x9E3779B97F4A7C15


def map_here(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    return [function(item) for item in items]


def normal_score(level: float) -> float:
    """The standard deviations to either side of its mean that hold this share of a normal."""
    return NormalDist().inv_cdf(0.5 + level / 2)


class Excluded(Protocol):
    """A part of the inputs that fits and designs leave out, such as where runs fail."""

    @property
    def share(self) -> float: ...

    def contains(self, points: Matrix, /) -> Mask: ...


@dataclass(frozen=True, eq=False)
class Observations:
    """One scalar output at m distinct points, in the order first run, with replicates averaged."""

    inputs: Inputs
    x: Matrix  # (m, d), in the user's units
    y: Vector  # the mean of each point's runs
    count: Integers  # how many runs each point has
    scatter: Vector  # the sum of squares of each point's runs about their mean
    weight: Vector  # as the design gave it: see `contracts.design.Batch`
    failures: Excluded | None = None

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        points: Matrix,
        values: Vector,
        weight: Vector | None = None,
        failures: Excluded | None = None,
    ) -> Observations:
        """From one row for each finished run."""
        first, group = equal_rows(points)
        count = np.bincount(group)
        # About each point's first run, so that equal runs have a scatter of exactly 0.
        offset = values - values[first][group]
        shift = np.bincount(group, offset) / count
        scatter = np.bincount(group, (offset - shift[group]) ** 2).astype(float)
        shares = np.ones(len(first)) if weight is None else weight[first]
        return cls(inputs, points[first], values[first] + shift, count, scatter, shares, failures)

    @property
    def repeats(self) -> int:
        """The runs beyond each point's first: the degrees of freedom of `noise`."""
        return int(np.sum(self.count - 1))

    @property
    def noise(self) -> float | None:
        """One run's standard deviation, pooled over the replicates; None if there are none."""
        repeats = self.repeats
        return float(np.sqrt(self.scatter.sum() / repeats)) if repeats else None

    def without(self, held: Mask) -> Observations:
        """The points that are not `held` out."""
        names = ("x", "y", "count", "scatter", "weight")
        return replace(self, **{name: getattr(self, name)[~held] for name in names})

    def reference(self, count: int, seed: int = 0) -> Matrix:
        """Up to `count` points to average over: the inputs' distribution, less where runs fail."""
        seed += _NO_STUDYS_SEED
        if self.failures is None:
            return self.inputs.sobol(count, seed)
        points = self.inputs.sobol(round(count / (1 - self.failures.share)), seed)
        return points[~self.failures.contains(points)][:count]


@dataclass(frozen=True)
class FitContext:
    """How to go about one fit.

    `previous` is the last fit of this model to similar observations, usually fewer of the same.
    `effort` is "thorough" for a fit that the user gets, "update" for one of the many that guide
    a design, and "reuse" to keep all that `previous` searched for and solve only what is linear.
    `map` may send work to other processes, so its function and items must pickle, and work that
    it runs must not call it again. `scheduler` computes Dask graphs on the workers, as
    `Client.get` does, for arrays too large for one process; None computes them here, in blocks.
    """

    previous: FittedModel | None = None
    effort: Effort = "thorough"
    seed: int = 0
    map: Mapper = map_here
    scheduler: Scheduler = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FittedModel(Saved, ABC):
    """A fast function of points (n, d) in the user's units, which states its own error."""

    rmse: float  # against the noise-free simulator, under the inputs' distribution
    sd: float  # of the noise-free output, under the inputs' distribution
    noise: float  # the standard deviation of one run; 0 for an exact simulator
    held_out: Vector  # (m,) each observation, predicted without it
    degrees_of_freedom: float  # the effective number: the trace of the hat matrix
    extrapolation_penalty: float = 0.0  # what a table's gaps add to `rmse`, in quadrature

    former_names: ClassVar = {"freedom": "degrees_of_freedom", "from_gaps": "extrapolation_penalty"}

    @property
    def chosen(self) -> FittedModel:
        """The model that makes the predictions: this one, unless it only chose among others."""
        return self

    @property
    def error(self) -> float:
        return self.rmse / self.sd if self.sd > 0 else float(self.rmse > 0)

    @property
    def cautious_error(self) -> float:
        """What a tolerance is held against, since a build stops on its luckiest estimate."""
        return 1.25 * self.error

    @property
    def summands(self) -> float:
        """About how many terms a prediction sums, as a measure of its cost."""
        return self.degrees_of_freedom

    def is_of(self, data: Observations) -> bool:
        """Whether this fit, made earlier, seems to be of the same function as `data`."""
        first, sd = slice(min(64, len(self.held_out))), data.y.std()
        apart = np.std(self.predict(data.x[first]) - data.y[first])
        return bool(apart <= 0.3 * sd + 2 * self.noise + min(self.rmse, sd) / 2)

    def penalised(self, added: float) -> Self:
        rmse, penalty = np.hypot([self.rmse, self.extrapolation_penalty], added).tolist()
        return replace(self, rmse=rmse, extrapolation_penalty=penalty)

    def standard_error(self, x: Matrix) -> Vector:
        """(n,) the noise-free truth is within 1.96 of these of the prediction at 95% of points."""
        return np.hypot(self.unpenalised_error(x), self.extrapolation_penalty)

    def interval(self, x: Matrix, level: float) -> tuple[Vector, Vector]:
        """Bounds (n,) that hold the noise-free truth at a share `level` of points.

        A model that knows its output to be skewed lets them lean, with the prediction between.
        """
        values, reach = self.predict(x), normal_score(level) * self.standard_error(x)
        return values - reach, values + reach

    @abstractmethod
    def predict(self, x: Matrix) -> Vector:
        """Values (n,), in memory that does not grow with n beyond the answer."""

    @abstractmethod
    def gradient(self, x: Matrix) -> Matrix:
        """Derivatives (n, d) with respect to the inputs in the user's units."""

    @abstractmethod
    def unpenalised_error(self, x: Matrix) -> Vector:
        """(n,) the standard error, before the extrapolation penalty."""

    @abstractmethod
    def posterior(self, inputs: Inputs, points: Matrix) -> Posterior:
        """With `predict` as its mean and `standard_error` as its standard deviation.

        `points` (m, d) are the distinct ones that the model was fitted to.
        """

    @abstractmethod
    def describe(self) -> str:
        """What was fitted and why, in a sentence or two."""

    def advice(self) -> str | None:
        """What to try instead, if the runs show that this kind of model does not suit them."""
        return None

    def guide(self) -> Guide | None:
        """What an adaptive design should go by; None leaves it to fit a model of its own."""
        return None


@dataclass(frozen=True, eq=False)
class Guide:
    """`model`'s posterior at any scale, and its squared error at any points, in `unit`²."""

    model: FittedModel
    posterior: Posterior
    squared_error: Callable[[Matrix], Vector]
    unit: float
    #: Whether runs on the faces and in the tails pay, as they do if the model's form is right.
    favours_edges: bool = field(default=True, kw_only=True)

    def predict(self, x: Matrix) -> Vector:
        return self.model.predict(x)

    def standard_error(self, x: Matrix) -> Vector:
        """Unlike the model's own, it has no allowance for the error in other places."""
        return self.unit * np.sqrt(self.squared_error(x))


@dataclass(frozen=True)
class Model(Saved, ABC):
    """The settings of a method of fitting."""

    #: Whether it only chooses among methods, so that a design may put its own in its place.
    automatic: ClassVar[bool] = False

    def check(self, inputs: Inputs, points: int) -> None:
        """Refuse, before any run, a study that can afford only this many distinct points."""

    @abstractmethod
    def fit(self, data: Observations, context: FitContext) -> FittedModel:
        """Raises TooFewRunsError, with the number needed, if `data` cannot support a fit."""
