"""From optimised kernels to a predictor for all the observations, and its stated error."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Vector
from surrogate.methods.gp.censoring import imputed
from surrogate.methods.gp.expansion import KernelExpansion
from surrogate.methods.gp.inducing_points import on_inducing_points, subset_of_regressors
from surrogate.methods.gp.jumps import fronts
from surrogate.methods.gp.kriging import MOST_OPTIMISED, Kriging, Predictive, TrainingSet
from surrogate.methods.gp.likelihood import GPFit
from surrogate.methods.gp.structure_moves import nugget_is_noise
from surrogate.methods.gp.structure_search import Ensemble
from surrogate.numerics.stacking import nearest_shares
from surrogate.validation.kriging_residuals import denoised, noise_share
from surrogate.validation.recalibration import (
    Recalibration,
    error_hidden_by_noise,
    selection_optimism,
    trusted_members,
)


@dataclass(frozen=True, eq=False)
class Mixture:
    """Posterior means and their weights, the heaviest first. `lead` is the fit of that one."""

    members: tuple[KernelExpansion, ...]
    weights: Vector
    lead: GPFit
    recalibration: Recalibration
    held_out: Vector  # for every observation
    squared_error: float  # the mean over the inputs
    noise_variance: float


def mixed(
    ensemble: Ensemble, observed: TrainingSet, noise: float | None, rng: Generator
) -> Mixture:
    """`noise` is one run's standard deviation as replicates show it, or None without any."""
    weights, reference = ensemble.mixture(), ensemble.reference
    heaviest = ensemble.fits[np.argmax(weights)]
    noisy = nugget_is_noise(heaviest) if noise is None else noise_share(noise, _nugget(heaviest))
    found = ensemble.fits if len(observed) <= MOST_OPTIMISED else (heaviest,)
    sets = [imputed(fit.kernel, observed) for fit in found]
    fits = [on_inducing_points(fit, own, rng) for fit, own in zip(found, sets, strict=True)]
    residuals = np.zeros((len(fits), len(observed)))  # where a fit has none, it is safely censored
    for residual, fit in zip(residuals, fits, strict=True):
        residual[fit.training.index] = fit.training.clipped - fit.output(fit.held_out)
    predictives = [fit.at(reference) for fit in fits]
    own_errors = [
        recalibrated_variance(fit, at, recalibration_of(fit, residual, noisy)).mean()
        for fit, residual, at in zip(fits, residuals, predictives, strict=True)
    ]

    ranked, weights = trusted_members(weights, np.array(own_errors))
    lead, at, members = fits[ranked[0]], predictives[ranked[0]], [fits[i].expansion for i in ranked]
    held_out = observed.y - weights @ residuals[ranked]
    recalibration = recalibration_of(lead, observed.y - held_out, noisy)
    squared = mean_variance = float(recalibrated_variance(lead, at, recalibration).mean())
    if len(training := sets[ranked[0]]) > len(lead.training):
        coefficients, latent, nugget_share = subset_of_regressors(lead, training)
        members = [replace(members[0], weights=coefficients * lead.unit)]
        held_out[training.index] = lead.output(latent)
        seen = (observed.y - held_out) ** 2
        seen[training.index] *= 1 - noisy * nugget_share
        shares = nearest_shares(observed.t * heaviest.relevance, reference * heaviest.relevance)
        squared = float(shares @ seen)
    noise_variance = noisy * _nugget(lead)
    squared += error_hidden_by_noise(noise_variance, int(observed.count.sum()), observed.t.shape[1])
    squared *= selection_optimism(lead.precision, lead.corrected_precision) ** 2
    mean_nugget = float(lead.kernel.nugget(at.features).mean())
    recalibration = replace(recalibration.scaled(squared / mean_variance), mean_nugget=mean_nugget)
    squared += sum(front.mean_squared_error(at.features) for front in fronts(lead))
    return Mixture(tuple(members), weights, lead, recalibration, held_out, squared, noise_variance)


def recalibrated_variance(kriging: Kriging, at: Predictive, recalibration: Recalibration) -> Vector:
    """Of y, scaled by how far the nearby leave-one-out residuals exceed what was expected."""
    variance = posterior_variance(kriging, at, recalibration.noise_share)
    return recalibration.local_error(variance, kriging.influence(at))


def posterior_variance(kriging: Kriging, at: Predictive, noisy: float) -> Vector:
    """Of y, as the posterior has it, with the part of the nugget that is not noise."""
    unresolved = (1 - noisy) * kriging.kernel.nugget(at.features)
    return kriging.output_variance(at.mean, at.variance + unresolved)


def recalibration_of(fit: GPFit, residual: Vector, noisy: float) -> Recalibration:
    """From the held-out residuals of y, at all the observations."""
    noise = noisy * fit.nugget / fit.training.count
    miss, variance = denoised(residual[fit.training.index], noise, fit.corrected_precision)
    seen = miss**2 + fit.output_variance(fit.held_out, variance)
    expected = np.maximum(1 / fit.precision - noise, 1e-6 / fit.precision)
    return Recalibration(seen, fit.output_variance(fit.held_out, expected), float(noisy))


def _nugget(fit: GPFit) -> float:
    """As a variance of y."""
    return float(fit.output_variance(fit.held_out, fit.nugget).mean())
