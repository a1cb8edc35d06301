"""Drawing the hyperparameters, with chains that go on from one fit to the next."""

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Matrix
from surrogate.numerics.langevin import Chains, Potential, sampled

CHAINS = 4
DRAWS = 4  # from each chain
BURN_IN = 200  # steps, from a fresh start
APART = 60  # steps between the draws of a fit that the user gets
HURRIED = 20  # ... and of one that only guides the design
#: By how many standard deviations of the potential a chain may trail the best, before it is taken
#: to be stuck in a poor mode.
LAGGING = 4.0


def thorough_draws(
    potential: Potential, size: int, previous: Chains | None, restart: bool, rng: Generator
) -> tuple[Chains, Matrix]:
    """From the CHAINS that have the least potential after a burn-in.

    The posterior has many modes, so with `restart` as many fresh chains again compete.
    """
    starts = previous or Chains.started(CHAINS, size, rng)
    if restart:
        starts = starts.joined(Chains.started(CHAINS, size, rng))
    chains, _, energies = sampled(potential, _revived(potential, starts, rng), BURN_IN, rng)
    level = np.nan_to_num(energies[-BURN_IN // 3 :].mean(axis=0), nan=np.inf, posinf=np.inf)
    # The potential of a normal distribution in p variables has the variance p / 2.
    sound = np.sum(level <= level.min() + LAGGING * np.sqrt(size / 2))
    return _draws(
        potential, chains.chosen(np.resize(np.argsort(level)[:sound], CHAINS)), APART, rng
    )


def hurried_draws(
    potential: Potential, size: int, previous: Chains | None, rng: Generator
) -> tuple[Chains, Matrix]:
    starts = _revived(potential, previous or Chains.started(CHAINS, size, rng), rng)
    chains = sampled(potential, starts, HURRIED if previous else BURN_IN // 2, rng)[0]
    return _draws(potential, chains, HURRIED, rng)


def _revived(potential: Potential, chains: Chains, rng: Generator) -> Chains:
    """With a fresh chain in place of each that has no finite potential, as new runs may leave it.

    Such a chain would take back every step. One that starts finite stays so.
    """
    energy, gradient = potential(chains.position)
    lost, (count, size) = ~np.isfinite(energy + gradient.sum(axis=1)), chains.position.shape
    if not lost.any():
        return chains
    return chains.joined(Chains.started(count, size, rng)).chosen(np.arange(count) + count * lost)


def _draws(
    potential: Potential, chains: Chains, apart: int, rng: Generator
) -> tuple[Chains, Matrix]:
    """The chains at their end, and their draws, with the last of each chain first."""
    chains, positions, _ = sampled(potential, chains, DRAWS * apart, rng)
    return chains, positions[::-apart].reshape(-1, positions.shape[2])
