"""Choosing a few terms of a polynomial: forward by orthogonal least squares, then backward.

The candidates are the terms of low degree and the neighbours of those already chosen. So the search
reaches a high degree in the inputs that matter, and never lists the terms of those that do not.
"""

import itertools

import numpy as np
import scipy

from surrogate.arrays import Integers, Matrix, Vector
from surrogate.methods.polynomial.basis import Basis, products
from surrogate.methods.polynomial.least_squares import qr_triangle, row_squares
from surrogate.numerics.stepwise import backward_elimination

MOST_FACTORS = 6  # inputs that meet in one term
MOST_NUMBERS = 2**24  # in the table of candidates
PARTNERS = 12  # how many of the most important inputs each chosen term is tried with
WIDE_ROUNDS = (1, 5)  # when to look for products of inputs that have no effect alone
LUCK = 10  # the best of many useless terms gains what this many given ones would
ROUNDING = 1e-28  # a squared residual this far below the output's square is only rounding
DEPENDENT = 1e-10  # a term with less of its square outside the chosen ones adds nothing
# Added to each term's square at the runs. One that they hardly see would need a huge coefficient,
# and be wild elsewhere.
UNSEEN = 0.02


def ranked_terms(
    basis: Basis, factors: Matrix, y: Vector, weight: Vector, degree: int, most: int
) -> Integers:
    """Up to `most` rows for `Basis.terms`: the constant, then from the most useful to the least.

    `basis` holds the first candidates, and `factors` is `basis.factors` at the runs.
    """
    root = np.sqrt(weight / weight.sum())
    target = root * y / (np.abs(y).max() or 1.0)
    search = _OrthogonalLeastSquares(basis, factors, root, target, degree, most)
    best, stalled, first = np.inf, 0, len(search.known)
    for round_ in itertools.count():
        size = len(search.chosen)
        added = search.choose(min(max(2, size // 4), most - size))
        left = search.residual @ search.residual
        if not added or left <= ROUNDING * (target @ target):
            break
        # A term that fits only noise still lowers the residual, the more as few runs are spare.
        score = np.log(left) - LUCK * np.log1p(-len(search.chosen) / (len(y) + 1))
        best, stalled = (score, 0) if score < best else (best, stalled + 1)
        if len(search.chosen) == most or stalled == 3:
            break
        search.offer(_neighbours(basis, search.terms[added], search.importance))
        search.offer(search.best_products(search.chosen[1:17]))
        if round_ in WIDE_ROUNDS:
            search.offer(search.best_products(list(range(1, min(first, 1025)))))
    terms = search.terms[search.chosen]
    return terms[_backward_order(search.rows(search.chosen), target, search.prior(terms))]


def _neighbours(basis: Basis, terms: Integers, importance: Vector) -> Integers:
    """Terms that differ in one input: by one degree, or by two since many effects are even."""
    term, slot = np.nonzero(terms)
    old, moved = terms[term, slot], []
    for step in (1, 2, -1):
        new, rows = (old + step) % len(basis.owner), terms[term]
        rows[np.arange(len(rows)), slot] = np.where(basis.owner[new] == basis.owner[old], new, 0)
        moved.append(rows)
    partner = np.zeros(len(importance) + 1, dtype=bool)
    partner[np.argsort(-importance, kind="stable")[:PARTNERS]] = True
    (extra,) = np.nonzero(partner[basis.owner] & (basis.factor_degrees == 1))
    joined = _joined(basis, terms.repeat(len(extra), axis=0), np.tile(extra, len(terms)))
    return np.vstack([*moved, joined])


def _joined(basis: Basis, terms: Integers, extra: Integers) -> Integers:
    """Each term times its `extra` factor, where that brings in a new input."""
    free = (terms[:, -1] == 0) & (basis.owner[terms] != basis.owner[extra, None]).all(axis=1)
    return np.column_stack([terms[free, :-1], extra[free]])


class _OrthogonalLeastSquares:
    """Candidate terms at the runs, and what is left of each and of y outside the chosen span.

    The table of candidates only draws up shortlists, so single precision is enough for it.
    """

    def __init__(
        self, basis: Basis, factors: Matrix, root: Vector, target: Vector, degree: int, most: int
    ) -> None:
        self.basis, self.factors, self.root, self.degree = basis, factors, root, degree
        self.rough = factors.clip(-1e3, 1e3).astype(np.float32)  # so that no product overflows
        room = len(basis) + min(60 * most, MOST_NUMBERS // len(root))
        width = max(basis.terms.shape[1], min(MOST_FACTORS, len(basis.families)))
        self.terms = np.zeros((room, width), dtype=np.int64)
        self.table = np.empty((room, len(root)), dtype=np.float32)
        self.outside = np.empty(room)  # each candidate's square outside the span
        self.open = np.arange(room) > 0
        self.known: set[bytes] = set()
        self.span = np.empty((most, len(root)))  # orthonormal rows
        self.span[0], self.chosen = root, [0]
        self.residual = target - root * (root @ target)
        self.importance = np.zeros(len(basis.families))  # the variance that each input explains
        self.offer(np.pad(basis.terms, ((0, 0), (0, width - basis.terms.shape[1]))))

    def rows(self, candidates: Integers | list[int]) -> Matrix:
        return products(self.factors, self.terms[candidates]) * self.root

    def prior(self, terms: Integers) -> Vector:
        """A handicap for terms of high degree, in many inputs, or in inputs that matter little."""
        basis = self.basis
        share = (self.importance / (self.importance.max() or 1.0) + 1e-4)[basis.owner]
        each = share ** (0.02 * basis.factor_degrees) / (1 + basis.factor_degrees) ** 0.3
        return np.asarray(each[terms].prod(axis=1))

    def offer(self, terms: Integers) -> None:
        """Add those of `terms` that are new to the candidates, as far as there is room."""
        terms = -np.sort(-terms[self.basis.factor_degrees[terms].sum(axis=1) <= self.degree])
        start = len(self.known)
        keys = np.ascontiguousarray(terms).view(f"V{terms.itemsize * terms.shape[1]}").ravel()
        fresh = {key: row for row, key in enumerate(keys.tolist()) if key not in self.known}
        terms = terms[list(fresh.values())][: len(self.terms) - start]
        self.known.update(itertools.islice(fresh, len(terms)))
        new = slice(start, start + len(terms))
        self.terms[new] = terms
        table = self.table[new]
        np.multiply(products(self.rough, terms), self.root.astype(np.float32), out=table)
        inside = table @ self.span[: len(self.chosen)].astype(np.float32).T
        self.outside[new] = row_squares(table) - row_squares(inside)

    def best_products(self, parents: list[int]) -> Integers:
        """The products of these candidates with any input that best match the residual."""
        (low,) = np.nonzero(np.isin(self.basis.factor_degrees, (1, 2)[: 1 + (len(parents) < 300)]))
        match = np.abs((self.table[parents] * self._direction()) @ self.rough[low].T).ravel()
        best = np.argpartition(-match, min(16, len(match) - 1))[:16] if len(match) else low[:0]
        parent, factor = np.divmod(best, max(len(low), 1))
        return _joined(self.basis, self.terms[parents][parent], low[factor])

    def choose(self, count: int) -> list[int]:
        """Take up to `count` candidates, each in its turn the one that most lowers the residual."""
        live, size = slice(len(self.known)), len(self.chosen)
        table, span, prior = self.table[live], self.span[:size], self.prior(self.terms[live])
        gain = prior * (table @ self._direction()) ** 2 / (np.abs(self.outside[live]) + UNSEEN)
        (eligible,) = np.nonzero(self.open[live])
        short = eligible[np.argsort(-gain[eligible])[: 3 * count + 12]]
        rows = self.rows(short)
        parts, least = rows - (rows @ span.T) @ span, DEPENDENT * row_squares(rows)
        self.open[short] = row_squares(parts) > least
        picks, gains = _forward_selection(parts, self.residual, prior[short], least, count)
        if not picks:
            return []
        added, parts = short[picks], parts[picks]
        # Projecting a second time keeps the span orthonormal to rounding.
        directions = np.linalg.qr((parts - (parts @ span.T) @ span).T)[0]
        self.span[size : size + len(picks)] = directions.T
        self.residual -= directions @ (self.residual @ directions)
        self.outside[live] -= row_squares(table @ directions.astype(np.float32))
        self.open[added] = False
        term, slot = np.nonzero(self.terms[added])
        inputs = self.basis.owner[self.terms[added][term, slot]]
        np.add.at(self.importance, inputs, np.take(gains, term))
        self.chosen += added.tolist()
        return self.chosen[size:]

    def _direction(self) -> np.ndarray:
        return (self.residual / (np.abs(self.residual).max() or 1.0)).astype(np.float32)


def _forward_selection(
    rows: Matrix, residual: Vector, prior: Vector, least: Vector, count: int
) -> tuple[list[int], list[float]]:
    """Forward selection from a shortlist, by a Cholesky factorisation that pivots on the gain."""
    gram, match = rows @ rows.T, rows @ residual
    factor, outside = np.empty((count, len(gram))), gram.diagonal().copy()
    picks: list[int] = []
    gains: list[float] = []
    for step in range(min(count, len(rows))):
        gain = (outside > least) * prior * match**2 / (np.abs(outside) + UNSEEN)
        best = int(gain.argmax())
        # Far down the list, a neighbour of a term just chosen is the better bet.
        if gain[best] <= 0.01 * max(gains, default=0):
            break
        length = outside[best] ** 0.5
        factor[step] = (gram[best] - factor[:step, best] @ factor[:step]) / length
        match -= factor[step] * (match[best] / length)
        outside -= factor[step] ** 2
        picks.append(best)
        gains.append(gain[best])
    return picks, gains


def _backward_order(rows: Matrix, target: Vector, prior: Vector) -> Integers:
    """Terms in the reverse order of backward elimination, which never drops the first.

    Forward selection alone keeps its early mistakes.
    """
    size = len(rows)
    triangle = qr_triangle(np.vstack([rows, target]).T)
    root = scipy.linalg.lapack.dtrtri(triangle[:size, :size])[0]
    barred = np.where(np.arange(size) == 0, np.inf, 0)

    def cost(squares: Vector, variance: Vector) -> Vector:
        return np.asarray(prior * squares / (variance * (1 + UNSEEN * variance)) + barred)

    return backward_elimination(root @ triangle[:size, -1], root @ root.T, cost)[0][::-1]
