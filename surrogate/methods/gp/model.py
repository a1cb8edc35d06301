"""Gaussian-process regression, with a kernel that is learned from the runs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from surrogate.arrays import Vector
from surrogate.contracts.model import FitContext, Model, Observations
from surrogate.errors import InputError, TooFewRunsError
from surrogate.inputs import Inputs
from surrogate.methods.gp.censoring import censoring_bounds, imputed
from surrogate.methods.gp.encoding import Encoding
from surrogate.methods.gp.fitted import FittedGaussianProcess
from surrogate.methods.gp.kernel import Kernel
from surrogate.methods.gp.kriging import TrainingSet
from surrogate.methods.gp.mixture import mixed
from surrogate.methods.gp.output_warping import OutputWarping
from surrogate.methods.gp.structure_search import StructureSearch, starting_kernels
from surrogate.numerics.groups import often_tied
from surrogate.validation.recalibration import small_sample_error

FEWEST_POINTS = 3
REOPTIMISING = 1.08  # while a build goes on, kernels stay until the runs grow this much


@dataclass(frozen=True)
class GaussianProcess(Model):
    """A mix of a rough and a smooth stationary kernel, each with a trend, on warped inputs.

    Each predicts by ordinary kriging, m + k(x, X) K⁻¹ (y - m), with the hyperparameters of greatest
    marginal likelihood times their prior (Rasmussen and Williams, 2006).

    With `search`, which is how "auto" uses it, the kernel's structure is learned too: sums of
    terms in few inputs, rotated axes, fronts, local patches and a warped output. That takes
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

    def fit(self, data: Observations, context: FitContext) -> FittedGaussianProcess:
        n, d = data.x.shape
        self.check(data.inputs, n)
        # With hardly more runs than inputs, a search finds only accidents.
        search = self.search and n >= min(10 + 2 * d, 30)
        with np.errstate(all="ignore"):  # a trial step may overflow; its cost is then infinite
            fitted = fitted_process(data, context, search)
        if context.effort != "thorough":
            return fitted
        rmse = small_sample_error(fitted.rmse, self, data, context.seed)
        return fitted.with_rmse(rmse) if rmse > fitted.rmse else fitted


def fitted_process(data: Observations, context: FitContext, search: bool) -> FittedGaussianProcess:
    """With every correction to its error but that for a small sample."""
    n, encoding, thorough = len(data.y), Encoding.of(data), context.effort == "thorough"
    low, span = data.y.min(), float(np.ptp(data.y)) or 1.0
    limits, y = np.array([low, low + span]), (data.y - low) / span
    count = data.count if data.noise else np.ones_like(data.count)
    bounds = censoring_bounds(y) if search else np.array([-np.inf, np.inf])
    observed = TrainingSet(
        np.arange(n), encoding(data.x), y, count, data.scatter / span / span, bounds
    )
    reference = encoding(data.reference(1024 if thorough and n > 200 else 512 if thorough else 256))
    starts = starting_kernels(encoding.straight, _first_warping(data, limits, bounds), search)
    rng = np.random.default_rng([context.seed, n])

    previous, related = _warm_start(data, encoding, context, len(starts))
    optimised_at = n
    if previous is None:
        finder = StructureSearch(imputed(starts[0], observed, 10), reference, starts, search, rng)
        ensemble = finder.from_scratch(1 + thorough)
    else:
        training = imputed(previous.members[0].kernel, observed)
        finder = StructureSearch(training, reference, starts, search, rng)
        kernels, before = _rescaled_kernels(previous, starts, limits), previous.optimised_at
        if context.effort == "reuse" or (not thorough and n < REOPTIMISING * before):
            ensemble, optimised_at = finder.optimised(kernels, 0 if related else 3), before
        else:
            ensemble = finder.continued(kernels, before, n, thorough)

    found = mixed(ensemble, observed, None if data.noise is None else data.noise / span, rng)
    lead = found.lead
    leverage = 1 - lead.corrected_precision * lead.nugget / lead.training.count
    predicted = found.weights @ np.clip([member(reference) for member in found.members], *bounds)
    return FittedGaussianProcess(
        rmse=span * float(np.sqrt(found.squared_error)),
        sd=span * float(np.sqrt(predicted.var() + found.squared_error)),
        noise=span * float(np.sqrt(found.noise_variance)),
        held_out=low + span * found.held_out,
        degrees_of_freedom=float(leverage.sum()),
        encoding=encoding,
        limits=limits,
        members=found.members,
        mixture=found.weights,
        training=lead.training,
        recalibration=found.recalibration,
        names=tuple(data.inputs.columns[i] for i in encoding.source),
        kernels=ensemble.kernels,
        optimised_at=optimised_at,
        leans=True,
    )


def _first_warping(data: Observations, limits: Vector, bounds: Vector) -> OutputWarping:
    # A warped output would give the median of noisy runs, where the mean is wanted.
    noisy = (data.noise or 0) > 0.02 * data.y.std()
    # And it could fit tied values perfectly, by stretching them without limit.
    tied = np.isfinite(bounds).any() or often_tied(data.y)
    return OutputWarping.identity() if noisy or tied else OutputWarping.logarithm(*limits)


def _warm_start(
    data: Observations, encoding: Encoding, context: FitContext, kernels: int
) -> tuple[FittedGaussianProcess | None, bool]:
    """The previous fit if it can serve as a start, and whether it is of the same function."""
    previous = context.previous
    if not isinstance(previous, FittedGaussianProcess) or len(previous.kernels) != kernels:
        return None, False
    if not previous.encoding.same_columns(encoding):
        return None, False
    related = previous.is_of(data)
    return previous if related or context.effort == "reuse" else None, related


def _rescaled_kernels(
    previous: FittedGaussianProcess, starts: tuple[Kernel, ...], limits: Vector
) -> Iterator[Kernel]:
    """For the output's new range, and with no output warping where a fresh start has none."""
    for kernel, start in zip(previous.kernels, starts, strict=True):
        warping = start.output_warping
        if not warping.is_identity:
            warping = kernel.output_warping.rescaled(previous.limits, limits)
        yield replace(kernel, output_warping=warping)
