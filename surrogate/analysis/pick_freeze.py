"""Pick-freeze estimators of Sobol indices, for any model g and any joint distribution.

For a group u of columns, with x and w two independent points, the indices' numerators are

    closed(u) = Var E[g | x_u]     = E[g(x) (g(x_u, w_rest) - g(w))]
    total(u)  = E Var[g | x_rest]  = E[(g(x_u, w_rest) - g(w))²] / 2

These are Saltelli's estimators, as the manual of R's `propagate` gives them under `sobol`.

With dependent inputs these are two different mixed points. The first keeps x_u and draws the
rest given it; the second keeps w_rest and draws u given that. A failure region is conditioned on
by drawing again until the mixed point lies outside it.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from surrogate.analysis.conditional import ConditionalSampler
from surrogate.analysis.response import BLOCKS, Response, sobol_engine
from surrogate.arrays import Array, Mask, Matrix
from surrogate.numerics.blocks import in_blocks

type Group = tuple[int, ...]

MOST_REDRAWS = 30


class _Half(NamedTuple):
    """The points x, or the points w."""

    latent: Matrix
    works: Mask
    values: Matrix  # (n, k) about a typical value, and 0 where the point fails


class PickFreeze:
    """One Sobol sequence of pairs (x, w), which each group follows only as far as it needs.

    The parts of the variance come as matrices (blocks, k, k) between the components.
    """

    def __init__(self, response: Response, model: Callable[[Matrix], Matrix]) -> None:
        self.response = response
        self.model = model
        self.sampler = ConditionalSampler(response.inputs)
        self._engine = sobol_engine(2 * response.inputs.dimension, 0)
        self._rng = np.random.default_rng(0)
        self._origin = model(response.points[:64]).mean(axis=0)
        self._sides: list[_Half] = []
        self._differences: dict[Group, Array] = {}  # (2, n, k): for each of the `parts`

    def variance(self, count: int) -> Array:
        """From the first `count` pairs, a power of two."""
        self._draw_pairs(count)
        x, w = (self._centred(side, count) for side in self._sides)
        return (self._product(x, x, 0) + self._product(w, w, 1)) / 2

    def parts(self, group: Group, count: int) -> Array:
        """The closed part and the total one."""
        self._extend(group, count)
        x = self._centred(self._sides[0], count)
        closed, total = self._differences[group][:, :count]
        return np.array([self._product(x, closed, 0), self._product(total, total, 1) / 2])

    def _extend(self, group: Group, count: int) -> None:
        done = self._differences[group].shape[1] if group in self._differences else 0
        if count <= done:
            return
        self._draw_pairs(count)
        x, w = (_Half._make(part[done:count] for part in side) for side in self._sides)
        columns, sampler = list(group), self.sampler
        closed = total = self._mixed(sampler.keep, columns, x, w) - w.values
        if self.response.failures is not None or sampler.inputs.correlated[columns].any():
            total = self._mixed(sampler.redraw, columns, w, x) - w.values
        new = np.array([closed, total])
        self._differences[group] = np.hstack([self._differences[group], new]) if done else new

    def _product(self, left: Matrix, right: Matrix, side: int) -> Array:
        """The mean of left rightᵀ in each block, over the pairs whose `side` works."""
        working = max(int(self._sides[side].works[: len(left)].sum()), 1)
        left, right = (part.reshape(BLOCKS, -1, part.shape[1]) for part in (left, right))
        return np.asarray(left.transpose(0, 2, 1) @ right * (BLOCKS / working))

    def _centred(self, side: _Half, count: int) -> Matrix:
        return np.asarray((side.values[:count] - self._mean) * side.works[:count, None])

    def _draw_pairs(self, count: int) -> None:
        if count <= self._engine.num_generated:
            return
        u = self._engine.random(count - self._engine.num_generated)
        sides = []
        # Neighbouring coordinates, so that the first inputs get the sequence's best ones.
        for half in (u[:, 0::2], u[:, 1::2]):
            latent = self.sampler.latent(half)
            x = self.sampler.points(latent)
            works = self.response.works(x)
            sides.append(_Half(latent, works, self._values(x) * works[:, None]))
        for i, before in enumerate(self._sides):
            sides[i] = _Half._make(map(np.concatenate, zip(before, sides[i], strict=True)))
        self._sides = sides
        working = max(sum(np.count_nonzero(side.works) for side in sides), 1)
        self._mean = sum(side.values.sum(axis=0) for side in sides) / working

    def _values(self, x: Matrix) -> Matrix:
        """In pieces that stay in the processor's cache."""
        return np.asarray(in_blocks(self.model, x, 1024) - self._origin)

    def _mixed(
        self,
        mix: Callable[[list[int], Matrix, Matrix], Matrix],
        group: list[int],
        kept: _Half,
        free: _Half,
    ) -> Matrix:
        """The model (n, k) at mixed points that work, and 0 where the `kept` point does not."""
        x = self.sampler.points(mix(group, kept.latent, free.latent))
        if self.response.failures is None:
            return self._values(x)
        failing = np.flatnonzero(kept.works & ~self.response.works(x))
        for _ in range(MOST_REDRAWS):
            if not len(failing):
                break
            fresh = self.sampler.latent(self._rng.random((len(failing), x.shape[1])))
            x[failing] = self.sampler.points(mix(group, kept.latent[failing], fresh))
            failing = failing[~self.response.works(x[failing])]
        # So little room is left around these points that staying put is a fair draw.
        x[failing] = self.sampler.points(kept.latent[failing])
        return np.asarray(self._values(x) * kept.works[:, None])
