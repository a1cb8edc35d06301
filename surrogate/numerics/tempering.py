"""Tempered sequential Monte Carlo: draws from a posterior with several modes or curved ridges."""

from collections.abc import Callable
from copy import copy

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Mask, Matrix, Vector
from surrogate.numerics.student_mixture import StudentMixture

#: The share of the start that is the guess. With a half, it crowds out the rest of a thin ridge.
GUESSED = 0.04
BURN_IN = 2  # rounds of moves, which even out the shares of modes and of a ridge's parts
_WARMING = 4  # rounds, in which particles spread to several times their width
_ACCEPTANCE = 0.3  # that the length of a local step is tuned to
_MOST_TEMPERATURES = 100  # each narrows the particles by a factor, so rounding ends it sooner


def prior_draws(bounded: Mask, count: int, rng: Generator) -> Matrix:
    """Uniform from 0 to 1 in the `bounded` columns, and standard normal in the others."""
    shape = count, len(bounded)
    return np.where(bounded, rng.random(shape), rng.standard_normal(shape))


class Particles:
    """A sample of start × (posterior / start) ^ power, with the power raised from 0 to 1 in steps.

    The start is the prior of `prior_draws`, with a little of a `guess` at the posterior. From the
    prior alone, a narrow peak on a wide plateau would be missed. `trail` has the particles at
    each power.
    """

    def __init__(
        self,
        log_likelihood: Callable[[Matrix], Vector],
        bounded: Mask,
        guess: StudentMixture,
        count: int,
        rng: Generator,
    ) -> None:
        self._log_likelihood, self._bounded = log_likelihood, bounded
        self._guess, self._rng, self._length, self._power = guess, rng, 0.6, 0.0
        guessed = round(GUESSED * count)
        self.points = np.vstack(
            [prior_draws(bounded, count - guessed, rng), guess.sample(guessed, rng)]
        )
        self._logs, self.trail = self._evaluated(self.points), list[Matrix]()
        while self._power < 1:
            self._cool(at_once=len(self.trail) == _MOST_TEMPERATURES)
            self._move(StudentMixture.around(self.points, rng), 3 + len(bounded), 0.6)
            self.trail.append(self.points.copy())

    def draws(self, rounds: int, burn_in: int = BURN_IN) -> Matrix:
        """(rounds × count, d), with the particles moved between rounds."""
        found = []
        for turn in range(burn_in + rounds):
            if turn <= burn_in:
                mixture = StudentMixture.around(self.points, self._rng)
            self._move(mixture, 6 + len(self._bounded), 0.8)
            found.append(self.points.copy())
        return np.vstack(found[burn_in:])

    def warmer_draws(self, power: float, rounds: int) -> Matrix:
        """With the likelihood to a `power` below 1. They spread from where the particles are."""
        warm, log_likelihood = copy(self), self._log_likelihood
        warm._log_likelihood = lambda points: power * log_likelihood(points)
        warm.points = self.points.copy()
        warm._logs = warm._evaluated(warm.points)
        return warm.draws(rounds, _WARMING)

    def _evaluated(self, points: Matrix) -> Matrix:
        """(n, 2) the logarithms of the start, and of the posterior over it."""
        inside = np.all((np.abs(points - 0.5) < 0.5) | ~self._bounded, axis=1)
        points, logs = points[inside], np.full((len(points), 2), -np.inf)
        prior = -(points**2 + np.log(2 * np.pi)) @ ~self._bounded / 2
        start = np.logaddexp(
            prior, self._guess.log_density(points) + np.log(GUESSED / (1 - GUESSED))
        )
        logs[inside] = np.column_stack([start, prior + self._log_likelihood(points) - start])
        return logs

    def _cool(self, at_once: bool) -> None:
        """Raise the power as far as leaves half the particles effective, and resample."""
        n, logs = len(self._logs), self._logs[:, 1] - self._logs[:, 1].max()
        low, high, rise = -40.0, 0.0, 1 - self._power
        for trial in range(12):
            middle = (low + high) / 2 if trial else 0.0
            weights = np.exp(np.maximum(np.exp(middle) * rise * logs, -100))
            enough = weights.sum() ** 2 > np.isfinite(logs).sum() / 2 * (weights @ weights)
            low, high = (middle, high) if enough or at_once else (low, middle)
            if low == high:
                break
        shares = np.cumsum(np.exp(np.exp(low) * rise * logs))
        kept = np.searchsorted(shares, (np.arange(n) + self._rng.random()) / n * shares[-1])
        self.points, self._logs = self.points[kept], self._logs[kept]
        self._power = self._power + np.exp(low) * rise if low else 1.0

    def _move(self, mixture: StudentMixture, most_sweeps: int, enough: float) -> None:
        """Metropolis-Hastings steps. Some are fresh draws, which cross between modes.

        They end once the particles have moved `enough`, where 1 is a fresh draw for each.
        """
        rng, n, moved, share = self._rng, len(self.points), 0.0, 0.6
        for _ in range(most_sweeps):
            fresh = rng.random(n) < share
            length = np.where(fresh, 1.0, self._length)
            tried, density = mixture.steps(self.points, length, rng)
            logs = self._evaluated(tried)
            gain = (logs - self._logs) @ [1, self._power] + density - mixture.log_density(tried)
            taken = -rng.exponential(size=n) < gain
            self.points[taken], self._logs[taken] = tried[taken], logs[taken]
            self._length *= np.exp(2 * (taken[~fresh].mean() - _ACCEPTANCE))
            self._length = min(self._length, 0.9)
            share = float(np.clip(2.5 * taken[fresh].mean(), 0.1, 0.8))
            if (moved := moved + float(np.mean(taken * length**2))) > enough:
                break
