"""Finding the region of a feature space in which marked points cluster.

A region is a union of pieces, and a piece is a box or one side of a plane or quadric. A piece's
`gain` is log(1 / p) less the logarithm of the number of pieces like it that could have been drawn,
where p is the hypergeometric chance of its holding so many marks if marks fell at random. So marks
that are scattered reach a gain of g with a chance of about exp(-g), however hard one searches.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaln

from surrogate.arrays import Array, Integers, Mask, Matrix, Vector
from surrogate.saved import Saved

LEAST_GAIN = 3.0
PLAINNESS = 2.0  # the gain by which a plane or quadric must beat a box, which is easier to read
PURITY = 2 / 3  # the least share of a piece's points that are marked
MOST_PIECES = 6
MOST_SIDES = 8
MOST_DENSE = 100  # features in one plane
MOST_CURVED = 10  # features in a quadric with an axis for each
MOST_TURNED = 4  # features in a quadric with cross terms too
ONE = -1  # in `Side.terms`, a factor of 1


@dataclass(frozen=True, eq=False)
class Side(Saved):
    """Where the sum over t of weights[t] * f[terms[t, 0]] * f[terms[t, 1]] exceeds `level`."""

    terms: Integers
    weights: Vector
    level: float

    def holds(self, features: Matrix) -> Mask:
        return _products(features, self.terms) @ self.weights > self.level


class Piece(NamedTuple):
    sides: tuple[Side, ...]
    gain: float
    is_pure: bool


def within(sides: tuple[Side, ...], features: Matrix) -> Mask:
    inside = np.ones(len(features), dtype=bool)
    for side in sides:
        inside &= side.holds(features)
    return inside


def marked_region(features: Matrix, marked: Mask) -> list[tuple[Side, ...]]:
    """Each piece's sides, from standardised `features` (n, f). Empty if marks are scattered."""
    # One quadric can roughly cover what two boxes cover exactly, so both starts are followed up.
    covers = []
    for piece in _best_of_each_kind(features, marked):
        cover, rest = [piece], ~within(piece.sides, features)
        while len(cover) < MOST_PIECES and (
            more := _best_of_each_kind(features[rest], marked[rest])
        ):
            cover.append(max(more, key=lambda piece: piece.gain))
            rest &= ~within(cover[-1].sides, features)
        covers.append(cover)
    best = max(covers, key=lambda cover: sum(piece.gain for piece in cover), default=[])
    return [piece.sides for piece in best]


def _best_of_each_kind(features: Matrix, marked: Mask) -> list[Piece]:
    if _log_choose(len(marked), int(marked.sum())) <= LEAST_GAIN:
        return []
    search = _PieceSearch(features, marked)
    kinds = search.boxes(), search.quadrics()
    good = ([each for each in kind if each.is_pure and each.gain > LEAST_GAIN] for kind in kinds)
    return [max(pieces, key=lambda piece: piece.gain) for pieces in good if pieces]


class _PieceSearch:
    def __init__(self, features: Matrix, marked: Mask) -> None:
        self.features, self.marked = features, marked
        self.points, self.marks = len(marked), int(marked.sum())
        self.log_factorial = gammaln(np.arange(self.points + 1) + 1)

    def boxes(self) -> Iterator[Piece]:
        """Boxes of one side more at a time, each side placed again once the next is known."""
        count = self.features.shape[1]
        sides: list[Side] = []
        best, setbacks = -np.inf, 0
        while len(sides) < MOST_SIDES and setbacks < 2:
            if (side := self._next_side(sides, np.arange(count))) is None:
                return
            sides.append(side)
            for _ in sides[1:] and sides.copy():
                old = sides.pop(0)
                sides.append(self._next_side(sides, old.terms[0, :1]) or old)
            inside = within(tuple(sides), self.features)
            gain = self._gain(inside, len(sides), _log_choose(2 * count, len(sides)))
            yield Piece(tuple(sides), gain, bool(self.marked[inside].mean() >= PURITY))
            if self.marked[inside].all():
                return
            best, setbacks = max(best, gain), setbacks + (gain <= best)

    def quadrics(self) -> Iterator[Piece]:
        """Planes and quadrics in one feature more at a time, and then in many at once."""
        count = self.features.shape[1]
        for curved in (False, True):
            chosen: list[int] = []
            residual = self.marked - self.marked.mean()
            best, setbacks = -np.inf, 0
            while len(chosen) < min(count, MOST_CURVED) and setbacks < 2:
                pull = self._pull(residual, curved)
                pull[chosen] = -1
                chosen.append(int(pull.argmax()))
                terms = [(j, ONE) for j in chosen] + [(j, j) for j in chosen if curved]
                piece, residual = self._quadric(terms)
                if len(chosen) > 1:  # in one feature, a box says the same more plainly
                    yield piece
                if curved and 1 < len(chosen) <= MOST_TURNED:
                    yield self._quadric([*terms, *combinations(chosen, 2)])[0]
                best, setbacks = max(best, piece.gain), (setbacks + 1) * (piece.gain <= best)
            if count > 2:
                yield from self._dense(curved)

    def _dense(self, curved: bool) -> Iterator[Piece]:
        """Planes or spheres in the half, and in all, of the features that matter most."""
        count = self.features.shape[1]
        ranked = np.argsort(-self._pull(self.marked - self.marked.mean(), curved))[:MOST_DENSE]
        for chosen in (ranked, ranked[: len(ranked) // 2])[: 1 + (count > MOST_CURVED)]:
            plane, squares = [(j, ONE) for j in chosen], [(j, j) for j in chosen]
            tied = curved * len(chosen)
            for terms in (plane + squares, squares) if curved else (plane,):
                if len(terms) - tied < self.points / 2:
                    yield self._quadric(terms, tied)[0]

    def _pull(self, residual: Vector, curved: bool) -> Vector:
        """The score statistic of each feature against `residual`."""
        pull = np.zeros(self.features.shape[1])
        for columns in (self.features, self.features**2)[: 1 + curved]:
            pull += ((residual - residual.mean()) @ columns) ** 2 / (columns.var(axis=0) + 1e-12)
        return pull

    def _quadric(self, terms: list[tuple[int, int]], tied: int = 0) -> tuple[Piece, Vector]:
        """A logistic fit, in which the last `tied` terms share one weight, and its residuals."""
        choices = _log_choose(self.features.shape[1], len({first for first, _ in terms}))
        products = _products(self.features, np.array(terms))
        free = len(terms) - tied
        columns = np.column_stack(
            [products[:, :free], *[products[:, free:].sum(axis=1)] * (tied > 0)]
        )
        columns -= columns.mean(axis=0)
        counted = np.ones(self.points, dtype=bool)
        piece, residual = Piece((), -np.inf, False), self.marked.astype(float)
        for _ in range(3):
            fitted = _logistic(columns[counted], self.marked[counted])
            weights = np.append(fitted[1 : free + 1], np.repeat(fitted[-1], tied))
            score = products @ weights
            if (cut := self._cut(score[:, None], self.marked)) is None:
                break
            inside = score > cut[1]
            if (gain := self._gain(inside, columns.shape[1], choices + PLAINNESS)) <= piece.gain:
                break
            side = Side(np.array(terms), weights, cut[1])
            piece = Piece((side,), gain, bool(self.marked[inside].mean() >= PURITY))
            residual = counted * (self.marked - expit(fitted[0] + columns @ fitted[1:]))
            # Marks outside may be scattered ones, or another piece's: they only blur this one.
            counted = inside | ~self.marked
            if counted.all() or gain < -LEAST_GAIN:
                break
        return piece, residual

    def _next_side(self, sides: list[Side], among: Integers) -> Side | None:
        inside = within(tuple(sides), self.features)
        columns = self.features[inside][:, among]
        if (cut := self._cut(np.hstack([columns, -columns]), self.marked[inside])) is None:
            return None
        negated, place = divmod(cut[0], len(among))
        return Side(np.array([[among[place], ONE]]), np.array([1.0 - 2 * negated]), cut[1])

    def _cut(self, scores: Matrix, marked: Mask) -> tuple[int, float] | None:
        """The column of `scores`, and the level midway between two points, that gain most."""
        if len(scores) < 2:
            return None
        order = np.argsort(-scores, axis=0)
        falling = np.take_along_axis(scores, order, axis=0)
        held = np.arange(1, len(scores))[:, None]
        surprise = self._surprise(held, np.cumsum(marked[order[:-1]], axis=0))
        surprise[falling[:-1] - falling[1:] < 1e-9] = 0
        row, column = np.unravel_index(surprise.argmax(), surprise.shape)
        if surprise[row, column] <= 0:
            return None
        return int(column), float(falling[row : row + 2, column].mean())

    def _surprise(self, held: Integers, marks: Integers) -> Array:
        """log(1 / p) for `marks` among `held` points, or 0 if that is no more than their share."""
        f, others, unmarked = self.log_factorial, self.marks - marks, held - marks
        cells = f[marks] + f[others] + f[unmarked] + f[self.points - self.marks - unmarked]
        margins = f[held] + f[self.points - held] + f[self.marks] + f[self.points - self.marks]
        return np.where(marks * self.points > held * self.marks, cells + f[-1] - margins, 0.0)

    def _gain(self, inside: Mask, parameters: int, choices: float) -> float:
        # A surface with s parameters can split n points in about (n choose s) ways (Cover's
        # count). Fewer of them are in contention, as the number of marks is given.
        splits = 0.8 * _log_choose(self.points, min(parameters, self.points // 2))
        surprise = self._surprise(np.asarray(inside.sum()), np.asarray(self.marked[inside].sum()))
        return float(surprise - splits - choices)


def _logistic(columns: Matrix, marked: Mask) -> Vector:
    """Intercept and weights, by Newton's method. The slight penalty widens a separating margin."""
    design = np.column_stack([np.ones(len(columns)), columns])
    penalty = np.diag([1e-6] + [1e-3] * columns.shape[1])
    sign = np.where(marked, -1.0, 1.0)
    weights, loss = np.zeros(len(penalty)), len(design) * np.log(2)
    for _ in range(25):
        chance = expit(design @ weights)
        slope = design.T @ (marked - chance) - penalty @ weights
        step = np.linalg.solve((design.T * (chance * (1 - chance))) @ design + penalty, slope)
        if step @ slope < 0.01:
            break
        for length in (1.0, 0.25, 0.05):
            trial = weights + length * step
            after = np.logaddexp(0, sign * (design @ trial)).sum() + trial @ penalty @ trial / 2
            if after < loss:
                break
        else:
            break
        weights, loss = trial, after
    return weights


def _products(features: Matrix, terms: Integers) -> Matrix:
    first, second = terms.T
    return features[:, first] * np.where(second == ONE, 1.0, features[:, second])


def _log_choose(total: int, chosen: int) -> float:
    chosen = min(chosen, total)
    return float(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))
