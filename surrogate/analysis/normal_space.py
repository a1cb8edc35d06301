"""The inputs as a function of independent standard normal variables: the Nataf transformation."""

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import scipy
from scipy.special import ndtr, ndtri

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.inputs import Inputs, Normal
from surrogate.inputs.space import TAIL

_REACH = float(-ndtri(TAIL))
_INTERVALS = 4096  # of a table of quantiles, which is then right to about a millionth of their sd


@dataclass(frozen=True, eq=False)
class NormalSpace:
    """Markov chains ask for few points at a time, where scipy's quantiles are slow: so tables."""

    inputs: Inputs

    @staticmethod
    @lru_cache(maxsize=4)
    def of(inputs: Inputs) -> NormalSpace:
        return NormalSpace(inputs)

    def points(self, u: Matrix) -> Matrix:
        scores = np.clip(self.scores(u), -_REACH, _REACH)
        shift, scale = self._normal
        x, (columns, table) = shift + scale * scores, self._tables
        if len(columns):
            place = (scores[:, columns] + _REACH) * (_INTERVALS / (2 * _REACH))
            below = np.minimum(place.astype(np.int64), _INTERVALS - 1)
            place -= below
            below += self._starts
            low = table.take(below)
            x[:, columns] = low + place * (table.take(below + 1) - low)
        for column in np.flatnonzero(self.inputs.discrete):
            x[:, column] = self.inputs.marginals[column].quantile(ndtr(scores[:, column]))
        return x

    def scores(self, u: Matrix) -> Matrix:
        """Each input's own normal score. These are correlated as the inputs are."""
        factor = self.inputs.copula_factor
        return u if factor is None else u @ factor.T

    def variables(self, x: Matrix) -> Matrix:
        """The inverse of `points`."""
        scores, factor = ndtri(self.inputs.probabilities(x)), self.inputs.copula_factor
        if factor is not None:
            scores = scipy.linalg.solve_triangular(factor, scores.T, lower=True).T
        return np.asarray(scores)

    @cached_property
    def _normal(self) -> tuple[Vector, Vector]:
        each = [(m.mean, m.sd) if isinstance(m, Normal) else (0, 0) for m in self.inputs.marginals]
        shift, scale = np.array(each, dtype=float).T
        return shift, scale

    @cached_property
    def _tables(self) -> tuple[Integers, Vector]:
        """The continuous columns that are not normal, and their distinct tables end to end."""
        columns = np.flatnonzero((self._normal[1] == 0) & ~self.inputs.discrete)
        distinct = {id(m): m for m in (self.inputs.marginals[column] for column in columns)}
        grid = ndtr(np.linspace(-_REACH, _REACH, _INTERVALS + 1))
        return columns, np.ravel([marginal.quantile(grid) for marginal in distinct.values()])

    @cached_property
    def _starts(self) -> Integers:
        places: dict[int, int] = {}
        marginals = (self.inputs.marginals[column] for column in self._tables[0])
        rows = [places.setdefault(id(marginal), len(places)) for marginal in marginals]
        return (_INTERVALS + 1) * np.array(rows, dtype=np.int64)
