"""Gaussian-process regression that averages over its hyperparameters, where others pick them."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix
from surrogate.contracts.model import FitContext, Model, Observations
from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.methods.bayesian_gp.fitted import FittedBayesianProcess
from surrogate.methods.bayesian_gp.hyperparameters import Prior
from surrogate.methods.bayesian_gp.likelihood import negative_log_posterior
from surrogate.methods.bayesian_gp.members import Members
from surrogate.methods.gp.encoding import Encoding
from surrogate.methods.gp.model import REOPTIMISING, GaussianProcess
from surrogate.numerics.groups import often_tied
from surrogate.numerics.langevin import Chains
from surrogate.methods.bayesian_gp.sampling import *

MOST_SAMPLED = 200  # observations that the chains see, since a step costs n³
MOST_POINTS = 512
LAST_RESTART = 100  # with more observations, a fresh chain seldom overtakes one that has gone on


@dataclass(frozen=True)
class BayesianProcess(Model):
    """The posterior mean ∫ E[y(x) | θ, runs] p(θ | runs) dθ, by Markov chain Monte Carlo."""

    def check(self, inputs: Inputs, points: int) -> None:
        GaussianProcess().check(inputs, points)
        if points > MOST_POINTS:
            raise InputError(f"A Bayesian process takes at most {MOST_POINTS} points.")

    def fit(self, data: Observations, context: FitContext) -> FittedBayesianProcess:
        n, encoding = len(data.y), Encoding.of(data)
        self.check(data.inputs, n)
        if data.noise or often_tied(data.y):
            raise InputError("A Bayesian process needs exact runs, whose values seldom tie.")
        low, span = data.y.min(), float(np.ptp(data.y))
        t, y, prior = encoding(data.x), (data.y - low) / span, Prior.of(encoding.straight)
        previous, rng = context.previous, np.random.default_rng([context.seed, n])
        if not (isinstance(previous, FittedBayesianProcess) and previous.encoding.same_columns(encoding)):
            previous = None
        if previous and (
            context.effort == "reuse"
            or (context.effort == "update" and n < REOPTIMISING * previous.sampled_at)
        ):
            hyperparameters, chains, sampled_at = previous.hyperparameters, previous.chains, previous.sampled_at
        else:
            rows = np.sort(rng.permutation(n)[:MOST_SAMPLED])
            potential = partial(negative_log_posterior, prior, t[rows], y[rows])
            with np.errstate(all="ignore"):  # a step that overflows is taken back
                if context.effort == "thorough":
                    fresh = CHAINS * (2 if previous is None else n <= LAST_RESTART)
                    starts = Chains.started(fresh, prior.size, rng)
                    starts = previous.chains.joined(starts) if previous else starts
                    chains, draws = thorough_draws(potential, starts, rng)
                elif previous:
                    chains, draws = hurried_draws(potential, previous.chains, 2 * HURRIED, rng)
                else:
                    starts = Chains.started(CHAINS, prior.size, rng)
                    chains, draws = hurried_draws(potential, starts, BURN_IN // 2, rng)
            hyperparameters, sampled_at = prior.hyperparameters(draws), n
        members = Members(hyperparameters, t, y)
        reference = data.reference(1024 if context.effort == "thorough" else 256)
        mean, variance = members.moments(encoding(reference)).T
        lead = members.leads[0]
        return FittedBayesianProcess(
            rmse=span * float(np.sqrt(variance.mean())),
            sd=span * float(np.sqrt(mean.var() + variance.mean())),
            noise=0.0,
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
