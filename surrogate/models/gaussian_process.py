"""Gaussian-process regression, with a kernel that is learned from the runs."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix, Vector
from surrogate.errors import InputError, TooFewRunsError
from surrogate.inputs import Inputs
from surrogate.models.base import FitContext, FittedModel, Model, Observations
from surrogate.models.process_encoding import Encoding
from surrogate.models.process_fitted import FittedProcess
from surrogate.numerics.process.calibration import Calibration, search_optimism
from surrogate.numerics.process.expansion import Expansion
from surrogate.numerics.process.kernel import Kernel
from surrogate.numerics.process.link import Link
from surrogate.numerics.process.plateau import hidden_values, plateau_bounds
from surrogate.numerics.process.population import (
    LAST_RESTART,
    Population,
    conditioned,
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
        bounds = plateau_bounds(y) if search else np.array([-np.inf, np.inf])
        self.observed = Sample(self.encoding(data.x), y, count, scatter, bounds)
        self.flat = np.isin(y, bounds)
        self.reference = self.encoding(data.reference(256 if self.effort == "update" else 1024))
        self.rng: Generator = np.random.default_rng([context.seed, len(y)])
        # Tables often come sorted, so their first rows would be a poor subset.
        self.lot = np.random.default_rng(context.seed).random(len(y))
        self.kept, self.sample = np.arange(len(y)), self.observed
        if self.flat.any():
            self.uncover_plateau()
        self.order = np.argsort(self.lot[self.kept])

    def uncover_plateau(self) -> None:
        """Put values beyond the bounds in place of those on them, or leave those out."""
        observed, y = self.observed, self.observed.y.copy()
        off = np.flatnonzero(~self.flat)
        off_plateau = observed.rows(off[np.argsort(self.lot[off])[:MOST_TUNED]])
        if self.previous is None:
            fit = tuned(conditioned(self.starts()[-1], off_plateau), 10)
        else:
            kernel = replace(self.previous.members[0].kernel, link=Link.identity())
            fit = conditioned(kernel, off_plateau)
        on = observed.rows(np.flatnonzero(self.flat))
        y[self.flat] = hidden_values(fit, on.t, on.y, np.sign(on.y - 0.5))
        self.kept = np.flatnonzero(np.isfinite(y))
        self.sample = replace(observed, y=y).rows(self.kept)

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
        link = Link.identity() if noisy or self.flat.any() else Link.logarithm(*self.limits)
        smooth = Kernel.simple("gaussian", Link.identity(), straight)
        additive = smooth.with_singles() if 1 < len(straight) <= 24 else smooth
        return additive, Kernel.simple("gaussian", link, 0 * straight), rough

    def from_scratch(self, doublings: float) -> Population:
        """Grow the sample by doubling, since most of the searching is cheap on a part of it."""
        sizes = [min(len(self.sample), MOST_TUNED)]
        while sizes[0] > max(150, 16 * self.sample.t.shape[1]):
            sizes.insert(0, sizes[0] // 2)
        population = self.tuned(self.starts(), sizes[0], 20)
        if self.search:
            population = population.pruned().searched(doublings, self.rng)
        else:
            (fit,) = population.fits
            smoother = better_of(fit, with_shape(fit.kernel, 2, "gaussian"))
            population = replace(population, fits=(smoother,))
        for size in sizes[1:]:
            population = self.tuned(population.kernels, size, 6).searched(self.search, self.rng)
        return population

    def tuned(self, kernels: Iterable[Kernel], size: int, steps: int) -> Population:
        return Population.of(kernels, self.subset(size), self.reference, steps)

    def population(self) -> tuple[Population, int]:
        """The kernels, and the number of observations when they last changed."""
        n, previous = len(self.observed), self.previous
        thorough = self.effort == "thorough"
        links = [kernel.link.is_identity for kernel in self.starts()]
        if previous is None or links != [kernel.link.is_identity for kernel in previous.kernels]:
            return self.from_scratch(1 + thorough), n
        before = previous.tuned_at
        kernels = [
            replace(kernel, link=kernel.link.rescaled(previous.limits, self.limits))
            for kernel in previous.kernels
        ]
        if self.effort == "reuse" or (not thorough and n < 1.08 * before):
            return self.tuned(kernels, MOST_TUNED, 0), before
        population = self.tuned(kernels, MOST_TUNED, 3)
        # Early choices can mislead, so fresh starts get a chance while they are cheap.
        if (n <= LAST_RESTART or not self.search) and (thorough or _passed_milestone(before, n)):
            population = population.merged(self.from_scratch(thorough))
        doublings = max(0, np.log2(n / before)) + 0.25 * thorough
        return population.searched(self.search * doublings, self.rng), n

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
        mixture = population.mixture()
        ranked = np.argsort(-mixture)[: np.count_nonzero(mixture)]
        fits, mixture = [population.fits[i] for i in ranked], mixture[ranked]
        noise_share, metric = self.noise_share(fits[0]), fits[0].relevance
        if len(sample) > MOST_TUNED:
            fits, mixture = [conditioned(fits[0].kernel, self.centres(fits[0]))], np.ones(1)
        lead, members = fits[0], [_expansion(fit) for fit in fits]
        held_out = mixture @ [fit.output(fit.held_out) for fit in fits]
        calibration = Calibration.of(lead, lead.sample.clipped - held_out, noise_share)
        squared = unadjusted = calibration.squared_error(lead, lead.at(self.reference)).mean()
        if len(sample) > MOST_CENTRES:
            sparse = sparse_fit(lead, sample)
            members = [replace(members[0], weights=sparse.weights * lead.unit)]
            held_out = lead.output(sparse.held_out)
            noise = noise_share * lead.kernel.white(lead.kernel.features(sample.t)) / sample.count
            shares = nearest_shares(sample.t * metric, self.reference * metric)
            squared = shares @ ((sample.clipped - held_out) ** 2 * (1 - noise / sparse.variance))
        squared *= search_optimism(len(self.observed) * (1 if self.search else 2)) ** 2
        calibration = replace(calibration, seen=calibration.seen * squared / unadjusted)
        predicted = mixture @ np.clip([_values(m, self.reference) for m in members], *sample.bounds)
        everywhere = self.observed.y.copy()  # those left out are predicted on their plateau
        everywhere[self.kept] = held_out
        white = lead.output_variance(lead.held_out, lead.white)
        return FittedProcess(
            rmse=self.span * float(np.sqrt(squared)),
            sd=self.span * float(np.sqrt(predicted.var() + squared)),
            noise=self.span * float(np.sqrt(noise_share * white.mean())),
            held_out=self.limits[0] + self.span * everywhere,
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
