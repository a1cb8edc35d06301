"""Gaussian-process regression, with a kernel that is learned from the runs."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix, Vector
from surrogate.errors import InputError, TooFewRunsError
from surrogate.inputs import Inputs
from surrogate.models.base import FitContext, FittedModel, Model, Observations
from surrogate.models.process_encoding import Encoding
from surrogate.models.process_fitted import FittedProcess
from surrogate.numerics.process.calibration import Calibration
from surrogate.numerics.process.expansion import Expansion
from surrogate.numerics.process.kernel import Kernel
from surrogate.numerics.process.link import Link
from surrogate.numerics.process.population import (
    LAST_RESTART,
    Population,
    conditioned,
    relevance,
    white_is_noise,
)
from surrogate.numerics.process.posterior import MOST_TUNED, Sample
from surrogate.numerics.process.search import better_of, with_shape
from surrogate.numerics.process.sparse import sparse_fit
from surrogate.numerics.process.tuning import Fit, tuned
from surrogate.numerics.stacking import nearest_shares

FEWEST_POINTS = 3
MOST_CENTRES = 2000


@dataclass(frozen=True)
class GaussianProcess(Model):
    """A linear trend plus a stationary kernel, on inputs that are bent to suit the output.

    With `search`, which is how "auto" uses it, the kernel's structure is learned too: sums of
    terms in few inputs, rotated axes, fronts, local patches and a transformed output. That takes
    seconds where the plain fit takes a fraction of one, and needs far fewer runs.
    """

    search: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.search, bool):
            raise InputError(f"search must be True or False, and is {self.search!r}.")

    def check(self, inputs: Inputs, points: int) -> None:
        if points < FEWEST_POINTS:
            raise TooFewRunsError(
                f"A Gaussian process needs runs at {FEWEST_POINTS} different points or more, and "
                f"there are {points}. Raise the budget, or give more runs."
            )

    def fit(self, data: Observations, context: FitContext) -> FittedProcess:
        self.check(data.inputs, len(data.y))
        with np.errstate(all="ignore"):  # a trial step may overflow; its cost is then infinite
            return _Fitting(data, context, self.search).result()


class _Fitting:
    """One fit: the kernels are tuned on at most MOST_TUNED observations, then given them all."""

    def __init__(self, data: Observations, context: FitContext, search: bool) -> None:
        self.data, self.effort, self.search = data, context.effort, search
        self.encoding = Encoding.of(data)
        self.previous = self.if_related(context.previous)
        low, self.span = data.y.min(), float(np.ptp(data.y)) or 1.0
        self.limits = np.array([low, low + self.span])
        count = data.count if data.noise else np.ones_like(data.count)
        y, scatter = (data.y - low) / self.span, data.scatter / self.span / self.span
        self.sample = Sample(self.encoding(data.x), y, count, scatter)
        self.reference = self.encoding(data.reference(256 if self.effort == "update" else 1024))
        self.rng: Generator = np.random.default_rng([context.seed, len(y)])
        # Tables often come sorted, so their first rows would be a poor subset.
        self.order = np.argsort(np.random.default_rng(context.seed).random(len(y)))

    def if_related(self, previous: FittedModel | None) -> FittedProcess | None:
        """An earlier fit, unless it is of other columns or of quite another function."""
        if not isinstance(previous, FittedProcess):
            return None
        if not previous.encoding.same_columns(self.encoding):
            return None
        first = slice(min(64, len(previous.held_out)))
        apart = np.std(previous.predict(self.data.x[first]) - self.data.y[first])
        allowed = 0.3 * previous.sd + 2 * (previous.rmse + previous.noise)
        return previous if apart <= allowed or self.effort == "reuse" else None

    def subset(self, size: int) -> Sample:
        return self.sample.rows(np.sort(self.order[:size]))

    def starts(self) -> tuple[Kernel, ...]:
        straight = self.encoding.straight
        rough = Kernel.simple("matern52", Link.identity(), straight)
        if not self.search:
            return (rough,)
        # A transformed output would give the median of noisy runs, where the mean is wanted.
        noisy = (self.data.noise or 0) > 0.02 * self.data.y.std()
        link = Link.identity() if noisy else Link.logarithm(*self.limits)
        smooth = Kernel.simple("gaussian", Link.identity(), straight)
        return smooth, Kernel.simple("gaussian", link, 0 * straight), rough

    def from_scratch(self) -> Population:
        """Grow the sample by doubling, since most of the searching is cheap on a part of it."""
        sizes = [min(len(self.sample), MOST_TUNED)]
        while sizes[0] > max(150, 16 * self.sample.t.shape[1]):
            sizes.insert(0, sizes[0] // 2)
        population = Population.started(self.starts(), self.subset(sizes[0]), self.reference)
        for size in sizes:
            if size > sizes[0]:
                population = self.carried([fit.kernel for fit in population.fits], size, 6)
            if self.search:
                doublings = 1 if size > sizes[0] or self.effort == "update" else 2
                population = population.searched(doublings, self.rng)
            elif size == sizes[0]:
                (fit,) = population.fits
                smoother = better_of(fit, with_shape(fit.kernel, 2, "gaussian"))
                population = replace(population, fits=(smoother,))
        return population

    def carried(self, kernels: list[Kernel], size: int, steps: int) -> Population:
        sample = self.subset(size)
        fits = tuple(tuned(conditioned(kernel, sample), steps, enough=0.5) for kernel in kernels)
        return Population(self.starts(), fits, self.reference)

    def population(self) -> tuple[Population, int]:
        """The kernels, and the number of observations when they last changed."""
        n, previous = len(self.sample), self.previous
        if previous is None or len(previous.kernels) != len(self.starts()):
            return self.from_scratch(), n
        before = previous.tuned_at
        kernels = [
            replace(kernel, link=kernel.link.rescaled(previous.limits, self.limits))
            for kernel in previous.kernels
        ]
        if self.effort == "reuse" or (self.effort == "update" and n < 1.08 * before):
            return self.carried(kernels, MOST_TUNED, 0), before
        if not self.search and _passed_milestone(before, n):
            return self.from_scratch(), n
        population = self.carried(kernels, MOST_TUNED, 3)
        if not self.search:
            return population, n
        if n <= LAST_RESTART and _passed_milestone(before, n):
            population = population.restarted()
        doublings = max(0, np.log2(n / before)) + 0.25 * (self.effort == "thorough")
        return population.searched(doublings, self.rng), n

    def noise_share(self, fit: Fit) -> float:
        """How much of the white term is the simulator's noise."""
        if self.data.noise is None:
            return float(white_is_noise(fit))
        white = fit.output_variance(fit.held_out, fit.white).mean()
        return float(min(1, (2 * self.data.noise / self.span) ** 2 / white))

    def centres(self, fit: Fit) -> Sample:
        """The observations that tuned `fit`, and others that it predicts badly."""
        missed = np.abs(self.sample.y - _values(_expansion(fit), self.sample.t))
        priority = missed / self.rng.exponential(size=len(missed))
        priority[self.order[:MOST_TUNED]] = np.inf
        return self.sample.rows(np.sort(np.argsort(-priority)[:MOST_CENTRES]))

    def result(self) -> FittedProcess:
        sample, (population, tuned_at) = self.sample, self.population()
        mixture, shares = population.stacked()
        ranked = np.argsort(-mixture)[: np.count_nonzero(mixture)]
        fits, mixture = [population.fits[i] for i in ranked], mixture[ranked]
        noise_share, metric = self.noise_share(fits[0]), relevance(fits[0])
        if len(sample) > MOST_TUNED:
            fits, mixture = [conditioned(fits[0].kernel, self.centres(fits[0]))], np.ones(1)
            shares = nearest_shares(fits[0].sample.t * metric, self.reference * metric)
        lead, members = fits[0], [_expansion(fit) for fit in fits]
        held_out = mixture @ [fit.output(fit.held_out) for fit in fits]
        calibration = Calibration.of(lead, lead.sample.y - held_out, shares, noise_share)
        squared = calibration.squared_error(lead, lead.at(self.reference)).mean()
        if len(sample) > MOST_CENTRES:
            sparse = sparse_fit(lead, sample)
            members = [replace(members[0], weights=sparse.weights * lead.unit)]
            held_out = lead.output(sparse.held_out)
            noise = noise_share * lead.kernel.white(lead.kernel.features(sample.t)) / sample.count
            shares = nearest_shares(sample.t * metric, self.reference * metric)
            seen = shares @ ((sample.y - held_out) ** 2 * (1 - noise / sparse.variance))
            calibration = replace(calibration, surprise=calibration.surprise * seen / squared)
            squared = seen
        predicted = mixture @ [_values(member, self.reference) for member in members]
        white = lead.output_variance(lead.held_out, lead.white)
        return FittedProcess(
            rmse=self.span * float(np.sqrt(squared)),
            sd=self.span * float(np.sqrt(predicted.var() + squared)),
            noise=self.span * float(np.sqrt(noise_share * white.mean())),
            held_out=self.limits[0] + self.span * held_out,
            freedom=float(np.sum(1 - lead.honest_precision * lead.white / lead.sample.count)),
            encoding=self.encoding,
            limits=self.limits,
            members=tuple(members),
            mixture=mixture,
            sample=lead.sample,
            calibration=calibration,
            names=tuple(self.data.inputs.columns[i] for i in self.encoding.source),
            kernels=tuple(fit.kernel for fit in population.fits),
            tuned_at=tuned_at,
        )


def _expansion(fit: Fit) -> Expansion:
    return Expansion(fit.kernel, fit.sample.t, fit.mean * fit.unit, fit.weights * fit.unit)


def _values(member: Expansion, t: Matrix) -> Vector:
    return np.concatenate([member(block) for block in np.array_split(t, 1 + len(t) // 256)])


def _passed_milestone(before: int, now: int) -> bool:
    """Whether a power of 1.5 lies between two counts."""
    return int(np.emath.logn(1.5, now)) > int(np.emath.logn(1.5, before))
