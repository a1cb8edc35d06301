"""Learned features of the inputs, on which the kernel acts: a small deep kernel."""

from functools import cached_property

import numpy as np

from surrogate.arrays import Array, Matrix
from surrogate.methods.bayesian_gp.hyperparameters import PROJECTIONS, Hyperparameters

SQUARES = 0.7  # about 1 / sqrt(2), which gives z² a variance of 1
LARGEST_FEATURE = 1e6  # predictions stay finite however far out they are asked for
LEAST_POWER = 1e-6  # stands in for an input warping of 0


class Features:
    """`values` (draws, 2d + 3, n) at the standardised inputs t (n, d).

    With z = (exp(λ t) - 1) / λ the warped inputs, r their relevance, scaled to |r| = 1, and
    u = directions (r z) + offsets, the features are, in order:

    - r (z² - 1) SQUARES and r z, for each input;
    - asinh(κ u) / asinh(κ) for each projection: a rotated axis, or at a large steepness κ a front;
    - log(Σ exp(κ u)) / κ over the pieces: the largest of a few planes, with its corners rounded.
      With either sign in the trend, this is the kink of a maximum, a minimum or a saturation.
    """

    def __init__(self, h: Hyperparameters, t: Matrix) -> None:
        self.h, self.t, self.d = h, np.ascontiguousarray(t.T), t.shape[1]
        self.power = warping_powers(h)[..., None]
        self.z = z = np.expm1(self.power * self.t) / self.power
        self.relevance = relevance(h)[..., None]
        inputs = self.relevance * z
        u = h.directions @ inputs + h.offsets[..., None]
        steepness = np.exp(h.log_steepness)[..., None]
        self.steepness, self.sharpness = steepness[:, :-1], steepness[:, -1:]
        self.across, self.pieces = self.steepness * u[:, :PROJECTIONS], u[:, PROJECTIONS:]
        self.unit = np.arcsinh(self.steepness)
        top = self.pieces.max(axis=1, keepdims=True)
        self.odds = np.exp(np.maximum(self.sharpness * (self.pieces - top), -100))
        self.total = self.odds.sum(axis=1, keepdims=True)
        self.values = np.concatenate(
            [
                SQUARES * (inputs * z - self.relevance),
                inputs,
                np.arcsinh(self.across) / self.unit,
                top + np.log(self.total) / self.sharpness,
            ],
            axis=1,
        )

    def by_inputs(self, by_values: Array) -> Array:
        """The gradient (draws, d, n) by t, from that by `values`."""
        return self._by_warped(by_values)[2] * (1 + self.power * self.z)

    def by_hyperparameters(self, by_values: Array) -> tuple[Array, Array, Array, Array, Array]:
        """The gradients by the input warping, relevance, directions, offsets and steepness."""
        d, values = self.d, self.values
        by_units, by_scaled, by_z = self._by_warped(by_values)
        inputs, projections, largest = values[:, d : 2 * d], values[:, 2 * d : -1], values[:, -1:]
        by_power = (self.t * (1 + self.power * self.z) - self.z) / self.power
        by_each = np.vecdot(by_scaled, inputs) + np.vecdot(by_values[:, :d], values[:, :d])
        by_relevance = by_each - by_each.sum(axis=1, keepdims=True) * self.relevance[..., 0] ** 2
        unit_slope = self.steepness / np.hypot(1, self.steepness)
        steeper = (self.across * self._flattening - projections * unit_slope) / self.unit
        sharper = np.sum(self.odds * self.pieces, axis=1, keepdims=True) / self.total - largest
        by_steepness = np.vecdot(by_values[:, 2 * d :], np.concatenate([steeper, sharper], axis=1))
        by_directions = by_units @ inputs.mT
        return np.vecdot(by_z, by_power), by_relevance, by_directions, by_units.sum(2), by_steepness

    @cached_property
    def _flattening(self) -> Array:
        return np.asarray(1 / np.sqrt(1 + self.across * self.across))

    def _by_warped(self, by_values: Array) -> tuple[Array, Array, Array]:
        """The gradients by u, by r z and by z."""
        d = self.d
        by_across = by_values[:, 2 * d : -1] * self._flattening * (self.steepness / self.unit)
        by_units = np.concatenate([by_across, by_values[:, -1:] / self.total * self.odds], axis=1)
        by_scaled = by_values[:, d : 2 * d] + self.h.directions.mT @ by_units
        by_z = self.relevance * (by_scaled + 2 * SQUARES * self.z * by_values[:, :d])
        return by_units, by_scaled, by_z


def warping_powers(h: Hyperparameters) -> Matrix:
    return np.where(np.abs(h.input_warping) > LEAST_POWER, h.input_warping, LEAST_POWER)


def relevance(h: Hyperparameters) -> Matrix:
    sizes = np.exp(h.log_relevance)
    return np.asarray(sizes / np.sqrt(np.vecdot(sizes, sizes))[:, None])
