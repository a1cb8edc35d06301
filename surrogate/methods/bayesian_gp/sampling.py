"""Drawing the hyperparameters, with chains that go on from one fit to the next."""

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix
from surrogate.numerics.langevin import Chains, Potential, sampled

CHAINS = 4
DRAWS = 4  # from each chain
BURN_IN = 250  # steps, from a fresh start
APART = 70  # steps between the draws of a fit that the user gets
HURRIED = 20  # ... and of one that only guides the design
#: By how many standard deviations of the potential a chain may trail the best, before it is taken
#: to be stuck in a poor mode.
LAGGING = 4.0


def thorough_draws(potential: Potential, starts: Chains, rng: Generator) -> tuple[Chains, Matrix]:
    """From the CHAINS of `starts` that have the least potential after a burn-in."""
    chains, _, energies = sampled(potential, starts, BURN_IN, rng)
    level = energies[-BURN_IN // 3 :].mean(axis=0)
    # The potential of a normal distribution in p variables has the variance p / 2.
    sound = np.sum(level <= level.min() + LAGGING * np.sqrt(chains.position.shape[1] / 2))
    return _draws(potential, chains.chosen(np.resize(np.argsort(level)[:sound], CHAINS)), APART, rng)


def hurried_draws(
    potential: Potential, chains: Chains, burn_in: int, rng: Generator
) -> tuple[Chains, Matrix]:
    return _draws(potential, sampled(potential, chains, burn_in, rng)[0], HURRIED, rng)


def _draws(potential: Potential, chains: Chains, apart: int, rng: Generator) -> tuple[Chains, Matrix]:
    """The chains at their end, and their draws, with the last of each chain first."""
    chains, positions, _ = sampled(potential, chains, DRAWS * apart, rng)
    return chains, positions[::-apart].reshape(-1, positions.shape[2])
