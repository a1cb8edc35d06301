"""Choosing a few terms of a polynomial: forward by orthogonal least squares, then backward.

The candidates are the terms of low degree and the neighbours of those already chosen. So the search
reaches a high degree in the inputs that matter, and never lists the terms of those that do not.
"""

from dataclasses import dataclass

import numpy as np

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.numerics.basis import Basis, products

MOST_FACTORS = 6  # inputs that meet in one term
MOST_NUMBERS = 2**24  # in the table of candidates
PARTNERS = 12  # inputs that a chosen term may gain
ROUNDING = 1e-28  # a squared residual this far below the output's square is only rounding
UNSEEN = 0.02
PRIOR = 0.0
GROW = 4


@dataclass(frozen=True, eq=False)
class Search:
    """`basis` holds the first candidates, and all the factors that later ones may use."""

    basis: Basis
    degree: int
    most_terms: int

    def ranked_terms(self, factors: Matrix, y: Vector, weight: Vector) -> Integers:
        """Rows for `Basis.terms`: the constant, then others from the most useful to the least."""
        root = np.sqrt(weight / weight.sum())
        state = _Pursuit(self.basis, factors, root, y, self.most_terms)
        best, stalled = np.inf, 0
        while len(state.chosen) < self.most_terms and stalled < 3:
            size = len(state.chosen)
            added = state.choose(min(max(2, size // GROW), self.most_terms - size))
            left = state.residual @ state.residual
            if not added or left < ROUNDING * np.square(root * y).sum():
                break
            # A term that fits only noise still lowers the residual, by a few times 1 / runs.
            score = np.log(left) + 6 * len(state.chosen) / len(y)
            best, stalled = (score, 0) if score < best else (best, stalled + 1)
            state.offer(self._neighbours(state.terms[added], state.importance))
            if len(self.basis.families) > PARTNERS:
                state.offer(self._hidden_partners(state))
        chosen = state.chosen
        return state.terms[chosen][_backward_order(state.values[chosen].T, root * y)]

    def _neighbours(self, terms: Integers, importance: Vector) -> Integers:
        """Terms that differ in one input: by one degree, or two since many effects are even."""
        basis = self.basis
        moved = []
        for step in (1, 2, -1):
            term, slot = np.nonzero(terms)
            old = terms[term, slot]
            new = np.minimum(old + step, len(basis.owner) - 1)
            rows = terms[term]
            rows[np.arange(len(rows)), slot] = np.where(
                basis.owner[new] == basis.owner[old], new, 0
            )
            moved.append(rows)
        partners = np.argsort(-importance, kind="stable")[:PARTNERS]
        gained = np.isin(basis.owner, partners) & (basis.factor_degrees == 1)
        gained |= np.isin(basis.owner, partners[:EVEN]) & (basis.factor_degrees == 2)
        (extra,) = np.nonzero(gained)
        moved.append(self._joined(terms.repeat(len(extra), axis=0), np.tile(extra, len(terms))))
        return self._allowed(np.vstack(moved))

    def _hidden_partners(self, state: "_Pursuit") -> Integers:
        """Among many inputs, those that act only together with one of the first terms chosen."""
        (linear,) = np.nonzero(self.basis.factor_degrees == 1)
        first = state.chosen[1:17]
        match = np.abs((state.values[first] * state.residual) @ state.factors[linear].T)
        term, factor = np.unravel_index(np.argsort(-match, axis=None)[:8], match.shape)
        return self._allowed(self._joined(state.terms[first][term], linear[factor]))

    def _joined(self, terms: Integers, extra: Integers) -> Integers:
        owner = self.basis.owner
        free = (terms[:, -1] == 0) & (owner[terms] != owner[extra, None]).all(axis=1)
        return np.column_stack([terms[free, :-1], extra[free]])

    def _allowed(self, terms: Integers) -> Integers:
        return -np.sort(-terms[self.basis.factor_degrees[terms].sum(axis=1) <= self.degree])


EVEN = 12


class _Pursuit:
    """Candidate terms at the runs, and what is left of each and of y outside the chosen span."""

    def __init__(self, basis: Basis, factors: Matrix, root: Vector, y: Vector, most: int) -> None:
        self.basis, self.factors, self.root = basis, factors, root
        room = len(basis) + min(40 * most, MOST_NUMBERS // len(y))
        width = max(basis.terms.shape[1], min(MOST_FACTORS, len(basis.families)))
        self.terms = np.zeros((room, width), dtype=np.int64)
        self.values = np.empty((room, len(y)))
        self.whole, self.outside = np.empty(room), np.empty(room)  # squared norms
        self.known: set[bytes] = set()
        self.span = np.empty((most, len(y)))  # orthonormal rows
        self.span[0], self.chosen = root, [0]
        self.residual = root * (y - root**2 @ y)
        self.importance = np.zeros(len(basis.families))  # the variance that each input explains
        self.offer(np.pad(basis.terms, ((0, 0), (0, width - basis.terms.shape[1]))))

    def offer(self, terms: Integers) -> None:
        """Add those of `terms` that are new to the candidates, as far as there is room."""
        start = len(self.known)
        keys = np.ascontiguousarray(terms).view(f"V{terms.itemsize * terms.shape[1]}").ravel()
        fresh = {key: row for row, key in enumerate(keys.tolist()) if key not in self.known}
        terms = terms[list(fresh.values())][: len(self.terms) - start]
        if not len(terms):
            return
        self.known.update(list(fresh)[: len(terms)])
        new = slice(start, start + len(terms))
        values = products(
            self.factors, terms[:, terms.any(axis=0) | (np.arange(terms.shape[1]) == 0)]
        )
        self.terms[new] = terms
        self.whole[new] = _squares(np.multiply(values, self.root, out=self.values[new]))
        self.outside[new] = self.whole[new] - _squares(
            self.values[new] @ self.span[: len(self.chosen)].T
        )

    def choose(self, count: int) -> list[int]:
        """Take up to `count` candidates, each in its turn the one that most lowers the residual."""
        live, size = slice(len(self.known)), len(self.chosen)
        values, span = self.values[live], self.span[:size]
        # A term that the runs hardly see would need a huge coefficient, and be wild elsewhere.
        usable = self.outside[live] > 1e-10 * self.whole[live]
        prior = np.exp(-PRIOR * np.log1p(self.basis.factor_degrees[self.terms[live]]).sum(axis=1))
        gain = (
            usable * prior * (values @ self.residual) ** 2 / (np.abs(self.outside[live]) + UNSEEN)
        )
        short = np.argsort(-gain)[: min(4 * count + 8, usable.sum())]
        if not len(short):
            return []
        parts = values[short] - (values[short] @ span.T) @ span
        gram, match = parts @ parts.T, parts @ self.residual
        picks, gains = _greedy(gram, match, prior[short], 1e-10 * self.whole[short], count)
        if not picks:
            return []
        added = short[picks]
        parts = parts[picks]
        directions = np.linalg.qr((parts - (parts @ span.T) @ span).T)[0]
        self.span[size : size + len(picks)] = directions.T
        self.residual -= directions @ (self.residual @ directions)
        self.outside[live] -= _squares(values @ directions)
        self.outside[added] = 0
        term, slot = np.nonzero(self.terms[added])
        np.add.at(
            self.importance, self.basis.owner[self.terms[added][term, slot]], np.take(gains, term)
        )
        self.chosen += added.tolist()
        return self.chosen[size:]


def _greedy(
    gram: Matrix, match: Vector, prior: Vector, least: Vector, count: int
) -> tuple[list[int], list[float]]:
    """Forward selection from a shortlist, by a Cholesky factorisation that pivots on the gain."""
    factor, outside = np.empty((count, len(gram))), gram.diagonal().copy()
    picks: list[int] = []
    gains: list[float] = []
    for step in range(count):
        gain = (outside > least) * prior * match**2 / (np.abs(outside) + UNSEEN)
        best = int(gain.argmax())
        # Far down the list, a neighbour of a term just chosen is the better bet.
        if gain[best] <= 0.01 * max(gains, default=0):
            break
        length = outside[best] ** 0.5
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / length
        match = match - factor[step] * (match[best] / length)
        outside -= factor[step] ** 2
        picks.append(best)
        gains.append(gain[best])
    return picks, gains


def _backward_order(features: Matrix, y: Vector) -> Integers:
    """Columns in the reverse order of dropping, each time, the one that is missed least.

    Forward selection alone keeps its early mistakes. The first column is never dropped.
    """
    from scipy.linalg import lapack

    size = features.shape[1]
    triangle = np.linalg.qr(np.column_stack([features, y]), mode="r")
    root = lapack.dtrtri(triangle[:size, :size])[0]
    coefficients, inverse = root @ triangle[:size, -1], root @ root.T
    variance, factor = inverse.diagonal().copy(), np.empty((size, size))
    barred = np.zeros(size)
    barred[0] = np.inf
    dropped = []
    for step in range(size - 1):
        variance = np.maximum(variance, 1e-300)
        weakest = int(
            (coefficients**2 / (variance + UNSEEN * variance**2 + 1e-100) + barred).argmin()
        )
        length = variance[weakest] ** 0.5
        factor[step] = (inverse[weakest] - factor[:step, weakest] @ factor[:step]) / length
        coefficients -= factor[step] * (coefficients[weakest] / length)
        variance -= factor[step] ** 2
        barred[weakest] = np.inf
        dropped.append(weakest)
    return np.array([0, *reversed(dropped)])


def _squares(rows: Matrix) -> Vector:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))
