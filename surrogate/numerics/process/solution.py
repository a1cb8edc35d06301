"""From tuned kernels to a predictor for all the observations, and its error."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Vector
from surrogate.numerics.process.calibration import Calibration, optimism
from surrogate.numerics.process.expansion import Expansion
from surrogate.numerics.process.jumps import fronts
from surrogate.numerics.process.plateau import uncovered
from surrogate.numerics.process.population import Population, conditioned, white_is_noise
from surrogate.numerics.process.posterior import MOST_TUNED, Sample
from surrogate.numerics.process.sparse import sparse_fit
from surrogate.numerics.process.tuning import Fit
from surrogate.numerics.stacking import nearest_shares

MOST_CENTRES = 2000


@dataclass(frozen=True, eq=False)
class Solution:
    """A mixture of expansions, the heaviest first. `lead` is the posterior of that one."""

    members: tuple[Expansion, ...]
    mixture: Vector
    lead: Fit
    calibration: Calibration
    held_out: Vector  # for every observation
    squared_error: float  # the mean over the inputs
    noise_variance: float


def solve(
    population: Population, observed: Sample, noise: float | None, rng: Generator
) -> Solution:
    """`noise` is one run's standard deviation as replicates show it, or None without any."""
    mixture = population.mixture()
    ranked = np.argsort(-mixture)[: np.count_nonzero(mixture) if len(observed) <= MOST_TUNED else 1]
    fits, mixture = [population.fits[i] for i in ranked], mixture[ranked] / mixture[ranked].sum()
    noise_share, metric = _noise_share(fits[0], noise), fits[0].relevance
    samples = [uncovered(fit.kernel, observed) for fit in fits]
    fits = [_on_centres(fit, sample, rng) for fit, sample in zip(fits, samples, strict=True)]
    lead, members = fits[0], [fit.expansion for fit in fits]

    held_out = observed.y.copy()  # those that a member leaves out, it predicts on their plateau
    for weight, fit in zip(mixture, fits, strict=True):
        held_out[fit.sample.index] += weight * (fit.output(fit.held_out) - fit.sample.clipped)
    calibration = Calibration.of(lead, (observed.y - held_out)[lead.sample.index], noise_share)
    at = lead.at(population.reference)
    modelled = float(calibration.smooth_error(lead, at).mean())
    shares = nearest_shares(observed.t * metric, population.reference * metric)
    # Holding out opens a wider gap than any between the runs, so it bounds the error.
    squared = min(modelled, 1.5 * float(shares[lead.sample.index] @ calibration.seen))
    if len(sample := samples[0]) > MOST_CENTRES:
        sparse = sparse_fit(lead, sample)
        members = [replace(members[0], weights=sparse.weights * lead.unit)]
        held_out[sample.index] = lead.output(sparse.held_out)
        seen = (observed.y - held_out) ** 2
        seen[sample.index] *= 1 - noise_share * sparse.white_share
        squared = float(shares @ seen)
    # Noise hides faint structure from the model, about as much as these parameters would fit.
    hidden = 4 + 4 * min(observed.t.shape[1], 3)
    squared += hidden * noise_share * _white(lead) / float(observed.count.sum())
    squared *= optimism(lead) ** 2
    calibration = calibration.scaled(squared / modelled)
    squared += sum(float(front.doubt(at).mean()) for front in fronts(lead))
    return Solution(
        tuple(members), mixture, lead, calibration, held_out, squared, noise_share * _white(lead)
    )


def _noise_share(fit: Fit, noise: float | None) -> float:
    """How much of the white term is the simulator's noise."""
    if noise is None:
        return float(white_is_noise(fit))
    return float(min(1, (2 * noise) ** 2 / _white(fit)))


def _white(fit: Fit) -> float:
    return float(fit.output_variance(fit.held_out, fit.white).mean())


def _on_centres(fit: Fit, sample: Sample, rng: Generator) -> Fit:
    """Given all of `sample` or, of too many, those that tuned `fit` and others that it misses."""
    if len(sample) > MOST_CENTRES:
        missed = np.abs(sample.y - fit.expansion(sample.t))
        priority = missed / rng.exponential(size=len(missed))
        priority[np.isin(sample.index, fit.sample.index)] = np.inf
        sample = sample.rows(np.sort(np.argsort(-priority)[:MOST_CENTRES]))
    return fit if sample is fit.sample else conditioned(fit.kernel, sample)
