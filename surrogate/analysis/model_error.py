"""How the surrogate's own error e(x) = truth - model carries into a statistic.

The error changes sign from one run to the next, so most of it cancels in an average. It is taken
to be e(x) = spread(x) Z(nearest run to x), with an independent standard normal Z for each run.
A region with few runs is then one large cell, in which nothing cancels. A noisy simulator adds an
offset common to all cells, since n runs cannot fix a mean better than noise / √n.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from surrogate.analysis.response import BLOCK_ENTRIES, Response
from surrogate.arrays import Integers, Matrix, Vector


@dataclass(frozen=True, eq=False)
class ModelError:
    """The components' `scores` and `spreads` (n, k) at sample points, and each point's cell."""

    response: Response
    scores: Matrix
    spreads: Matrix
    cell: Integers

    @classmethod
    def sampled(cls, response: Response, count: int = 1024) -> "ModelError":
        scores, spreads, cells, metric = [], [], [], None
        for x in response.sample(count, seed=100):
            metric = _metric(response, x[:16]) if metric is None else metric
            scores.append(response.scores(x))
            spreads.append(response.spreads(x))
            cells.append(_nearest_run(response, x, metric))
        return cls(response, np.vstack(scores), np.vstack(spreads), np.concatenate(cells))

    @cached_property
    def mean_square(self) -> Vector:
        """E[e²] (size,) of each value."""
        output = self.response.output
        return np.array([c.rmse**2 for c in output.components]) @ output.basis**2 + output.lost

    @cached_property
    def in_mean(self) -> Vector:
        """The variance (size,) of E[e]."""
        return self._in_average(np.ones_like(self.scores))

    @cached_property
    def along_output(self) -> Vector:
        """The variance (size,) of E[e ψ], where ψ is the model scaled to mean 0 and variance 1."""
        centred = self.scores - self.scores.mean(axis=0)
        sd = centred.std(axis=0)
        return self._in_average(np.divide(centred, sd, out=np.ones_like(centred), where=sd > 0))

    def draw(self, rows: int, rng: np.random.Generator) -> Matrix:
        """One possible error (rows, k) of the components at the first `rows` points."""
        signs = rng.standard_normal((len(self.response.points) + 1, self.spreads.shape[1]))
        return self.spreads[:rows] * signs[self.cell[:rows]] + self._offset * signs[-1]

    @cached_property
    def _offset(self) -> Vector:
        noise = np.array([component.noise for component in self.response.output.components])
        return np.minimum(noise / np.sqrt(len(self.response.points)), self.spreads.mean(axis=0))

    def _in_average(self, weights: Matrix) -> Vector:
        terms = weights * self.spreads / len(weights)
        by_cell = np.array([np.sum(np.bincount(self.cell, column) ** 2) for column in terms.T])
        output = self.response.output
        lost = output.lost / len(output.components[0].held_out)
        return np.asarray((by_cell + self._offset**2) @ output.basis**2 + lost)


def _metric(response: Response, x: Matrix) -> Matrix:
    """Slopes (d, m) that measure distance, so that directions which do not matter do not count."""
    output = response.output
    leading = max(output.components, key=lambda component: component.sd)
    return np.asarray((leading.gradient(x) / response.inputs.scaling.derivative(x)).T)


def _nearest_run(response: Response, x: Matrix, metric: Matrix) -> Integers:
    runs = response.inputs.scaling(response.points) @ metric
    seen = response.inputs.scaling(x) @ metric
    lengths = np.einsum("ij,ij->i", runs, runs) / 2
    pieces = np.array_split(seen, 1 + len(seen) * len(runs) // BLOCK_ENTRIES)
    return np.concatenate([(lengths - piece @ runs.T).argmin(axis=1) for piece in pieces])
