"""Gaussian-process regression that averages over its hyperparameters, where others pick them."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from surrogate.contracts.model import FitContext, Model, Observations
from surrogate.methods.bayesian_gp.fitted import FittedBayesianProcess
from surrogate.methods.bayesian_gp.hyperparameters import Prior
from surrogate.methods.bayesian_gp.likelihood import negative_log_posterior
from surrogate.methods.bayesian_gp.members import Members
from surrogate.methods.bayesian_gp.sampling import hurried_draws, thorough_draws
from surrogate.methods.gp.censoring import censoring_bounds
from surrogate.methods.gp.encoding import Encoding
from surrogate.methods.gp.model import REOPTIMISING
from surrogate.numerics.groups import often_tied

FEWEST_POINTS, MOST_POINTS = 8, 512
MOST_SAMPLED = 200  # observations that the chains see, since a step costs n³
LAST_RESTART = 100  # with more observations, a fresh chain seldom overtakes one that has gone on
FAINT_NOISE = 0.01  # of the output's standard deviation: so little may count as error


@dataclass(frozen=True)
class BayesianProcess(Model):
    """The posterior mean ∫ E[y(x) | θ, runs] p(θ | runs) dθ, by Markov chain Monte Carlo.

    The hyperparameters θ include learned features of the inputs, and are about as many as the runs.
    The likeliest θ would then fit accidents, and state too small an error. The mean over draws of
    θ does neither, so its posterior variance is stated as it is, with no recalibration.
    """

    @staticmethod
    def suits(data: Observations) -> bool:
        """It has no model of noise, and its output warping could stretch ties without limit."""
        span = np.ptp(data.y)
        return bool(
            FEWEST_POINTS <= len(data.y) <= MOST_POINTS
            and not often_tied(data.y)
            and (data.noise or 0) / span <= FAINT_NOISE * np.std(data.y / span)
            and not np.isfinite(censoring_bounds(data.y)).any()
        )

    def fit(self, data: Observations, context: FitContext) -> FittedBayesianProcess:
        n, encoding, thorough = len(data.y), Encoding.of(data), context.effort == "thorough"
        low, span = data.y.min(), float(np.ptp(data.y))
        t, y, prior = encoding(data.x), (data.y - low) / span, Prior.of(encoding.straight)
        reference = encoding(data.reference(2048 if thorough else 256))
        previous = _warm_start(data, encoding, context)
        if previous and not thorough and n < REOPTIMISING * previous.sampled_at:
            chains, sampled_at = previous.chains, previous.sampled_at
            hyperparameters = previous.hyperparameters
        else:
            rng = np.random.default_rng([context.seed, n])
            start = previous.chains if previous else None
            rows = np.sort(rng.permutation(n)[:MOST_SAMPLED])
            potential = partial(negative_log_posterior, prior, t[rows], y[rows])
            with np.errstate(all="ignore"):  # a step that overflows is taken back
                if thorough:
                    restart = n <= LAST_RESTART
                    chains, draws = thorough_draws(potential, prior.size, start, restart, rng)
                else:
                    chains, draws = hurried_draws(potential, prior.size, start, rng)
            if thorough:
                draws = draws[Members(prior.hyperparameters(draws), t, y).typical(reference)]
            hyperparameters, sampled_at = prior.hyperparameters(draws), n
        members = Members(hyperparameters, t, y)
        mean, variance = members.moments(reference).T
        lead = members.leads[0]
        return FittedBayesianProcess(
            rmse=span * float(np.sqrt(variance.mean())),
            sd=span * float(np.sqrt(mean.var() + variance.mean())),
            noise=data.noise or 0.0,
            held_out=low + span * members.held_out,
            degrees_of_freedom=float(n - lead.precision @ lead.nugget),
            encoding=encoding,
            limits=np.array([low, low + span]),
            t=t,
            y=y,
            hyperparameters=hyperparameters,
            chains=chains,
            sampled_at=sampled_at,
        )


def _warm_start(
    data: Observations, encoding: Encoding, context: FitContext
) -> FittedBayesianProcess | None:
    previous = context.previous
    if isinstance(previous, FittedBayesianProcess) and previous.encoding.same_columns(encoding):
        return previous if previous.is_of(data) else None
    return None
