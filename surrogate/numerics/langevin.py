"""Microcanonical Langevin Monte Carlo (Robnik and Seljak, 2024), for several chains at once.

A chain moves at constant speed, and the gradient only turns it, so steep walls cannot throw it
far. No step is put to a Metropolis test. The step length is instead kept where the error in energy
is small, which bounds the bias.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from surrogate.arrays import Array, Integers, Matrix, Vector
from surrogate.saved import Saved

#: Minus the log density (chains,) and its gradient, at positions (chains, p).
type Potential = Callable[[Matrix], tuple[Vector, Matrix]]

ENERGY_ERROR = 0.01  # its variance in one step, for each variable
PERSISTENCE = 4.0  # standard deviations that each variable moves until its course is forgotten
ADAPTATION = 0.02  # the weight of one step in the step length and the preconditioner
DRIFT = 0.1  # ... and in the gradient's running mean
DIVERGENT = 100.0  # a squared error in energy, over the usual one, at which a step is taken back


@dataclass(frozen=True, eq=False)
class Chains(Saved):
    """Where each chain is, and how it steps. The target has a standard normal prior."""

    position: Matrix
    step: Vector
    #: The running variance of the gradient. At equilibrium it is the mean curvature.
    curvature: Matrix

    @classmethod
    def started(cls, count: int, size: int, rng: Generator) -> Chains:
        position = rng.standard_normal((count, size)) / 2
        return cls(position, np.full(count, np.sqrt(size) / 10), np.full((count, size), 4.0))

    def joined(self, other: Chains) -> Chains:
        return Chains(
            *map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True))
        )

    def chosen(self, rows: Integers) -> Chains:
        return Chains(self.position[rows], self.step[rows], self.curvature[rows])


def sampled(
    potential: Potential, chains: Chains, steps: int, rng: Generator
) -> tuple[Chains, Array, Matrix]:
    """The chains after `steps`, their positions (steps, chains, p), and the potential at each."""
    x, step, curvature = chains.position.copy(), chains.step.copy(), chains.curvature.copy()
    size = x.shape[1]
    positions, energies = np.empty((steps, *x.shape)), np.empty((steps, len(x)))
    energy, gradient = potential(x)
    velocity, drift = _unit(rng.standard_normal(x.shape)), np.zeros(x.shape)
    for taken in range(steps):
        # Far from equilibrium the gradient keeps one sign, and that must not pass for curvature.
        drift += DRIFT * (gradient - drift)
        curvature += ADAPTATION * (np.minimum((gradient - drift) ** 2, 20 * curvature) - curvature)
        scale = np.maximum(curvature, 1) ** -0.5
        jitter = np.sqrt(np.expm1(2 * step / (PERSISTENCE * size**0.5)) / size)[:, None]
        noise = rng.standard_normal(x.shape)
        velocity, before = _turned(_unit(velocity + jitter * noise), gradient * scale, step / 2)
        trial = x + step[:, None] * scale * velocity
        trial_energy, trial_gradient = potential(trial)
        velocity, after = _turned(velocity, trial_gradient * scale, step / 2)
        error = before + after + trial_energy - energy
        excess = error * error / (ENERGY_ERROR * size)
        kept = np.isfinite(error) & ((error < 0) | (excess < DIVERGENT))
        x[kept], energy[kept], gradient[kept] = (
            trial[kept],
            trial_energy[kept],
            trial_gradient[kept],
        )
        velocity[~kept] = noise[~kept] / size**0.5
        step *= np.where(kept, np.exp(ADAPTATION * (1 - np.minimum(excess, 6))), 0.8)
        positions[taken], energies[taken] = x, energy
    return Chains(x, step, curvature), positions, energies


def _turned(velocity: Matrix, gradient: Matrix, length: Vector) -> tuple[Matrix, Vector]:
    """The exact solution of u' = -(I - u uᵀ) gradient / (p - 1), and the kinetic energy it adds."""
    freedom, steepness = velocity.shape[1] - 1, np.sqrt(np.vecdot(gradient, gradient))
    downhill, angle = -np.vecdot(velocity, gradient) / steepness, length * steepness / freedom
    decay = np.exp(-angle)
    pull = (1 - decay) * (1 + decay + downhill * (1 - decay)) / steepness
    kinetic = freedom * (angle + np.log((1 + downhill + (1 - downhill) * decay * decay) / 2))
    return _unit(2 * decay[:, None] * velocity - pull[:, None] * gradient), kinetic


def _unit(rows: Matrix) -> Matrix:
    return np.asarray(rows / np.sqrt(np.vecdot(rows, rows))[:, None])
