"""A goal's formulas, as smooth terms that are each better when lower."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from surrogate.arrays import Array, Integers, Matrix, Vector
from surrogate.formulas import Formula, Statistic, Values
from surrogate.formulas.syntax import Node

#: An equality holds within this share of its sides' size. Many programs print only six digits.
EQUAL_WITHIN = 1e-5
MOST_PIECES = 16  # of an array, each the greatest of a stretch of its values
_STRICT = 1e-300  # keeps a tie from meeting < or >


@dataclass(frozen=True, eq=False)
class Requirement:
    """A condition with no outermost "and". For an equality, its sides may differ by `slack`."""

    condition: Formula
    slack: float = 0.0

    @cached_property
    def sides(self) -> tuple[Formula, ...]:
        """Of a comparison of two numbers."""
        tree = self.condition.tree
        compares = tree.op in ("<", "<=", ">", ">=", "==") and not tree.shape
        return tuple(replace(self.condition, tree=side) for side in tree.args) if compares else ()

    @property
    def is_equality(self) -> bool:
        return self.condition.tree.op == "==" and bool(self.sides)

    @cached_property
    def limit(self) -> tuple[Node, float, float] | None:
        """Of P(event) against a number: its key, the number, and 1 for an upper limit, else -1.

        That is compared by normal scores, since a probability far from it is flat at 0 or 1.
        """
        for place, side in enumerate(() if self.is_equality else self.sides):
            other = self.sides[1 - place]
            if side.tree.value == "P" and side.statistics and not (other.names or other.statistics):
                limit, below = other({}).item(), ("<" in self.condition.tree.op) != bool(place)
                return (side.tree, limit, 1.0 if below else -1.0) if 0 < limit < 1 else None
        return None

    def excesses(self, values: Values) -> list[Array]:
        """Arrays (*shape, points, draws), all of which are at most 0 where it is met."""
        if self.is_equality:
            apart = self.sides[0](values) - self.sides[1](values)
            return [apart - self.slack, -apart - self.slack]
        if self.limit is not None:
            statistic, limit, side = self.limit
            return [side * (values[score_key(statistic)] - ndtri(limit))]
        margins = [margin(values) for margin in self.condition.requirements]
        if all(margin.all() for margin in margins):
            return [-margin for margin in margins]
        holds = self.condition(values)
        unmet = ~holds.all(axis=tuple(range(holds.ndim - 2)))
        return [_STRICT * unmet - margin for margin in margins]

    def sized(self, values: Values) -> Requirement:
        """With the slack that suits a constant side, or else the sides' `values`, up to 1."""
        if not self.is_equality:
            return self
        plain = [side for side in self.sides if not side.statistics]
        sizes = [float(np.median(np.abs(side(values)))) for side in plain]
        fixed = [size for size, side in zip(sizes, plain, strict=True) if not side.names]
        size = max(fixed, default=0) or min(max(sizes, default=1), 1)
        return replace(self, slack=EQUAL_WITHIN * (size or 1))


def requirements_of(condition: Formula) -> Iterator[Requirement]:
    if condition.tree.op != "and":
        yield Requirement(condition)
        return
    for part in condition.tree.args:
        yield from requirements_of(replace(condition, tree=part))


@dataclass(frozen=True, eq=False)
class Terms:
    """Rows (terms, points, draws). Each objective is the greatest of the rows that it owns.

    `owner` is the number of an objective or, counting on from those, of a requirement. Only the
    two sides of an equality have a `slack`, and they leave no room for caution.
    """

    rows: Array
    owner: Integers
    slack: Vector


@dataclass(frozen=True, eq=False)
class DesignProblem:
    """The least `sign` times each of `objectives`, where all `requirements` are met."""

    objectives: Sequence[Formula]
    sign: float
    requirements: Sequence[Requirement]

    @cached_property
    def formulas(self) -> tuple[Formula, ...]:
        return (*self.objectives, *(each.condition for each in self.requirements))

    @cached_property
    def statistics(self) -> tuple[Statistic, ...]:
        return tuple(each for formula in self.formulas for each in formula.statistics)

    @cached_property
    def names(self) -> tuple[str, ...]:
        formulas = (*self.formulas, *(each.of for each in self.statistics))
        return tuple(dict.fromkeys(name for formula in formulas for name in formula.names))

    @cached_property
    def limits(self) -> dict[object, float]:
        """For each probability that is held to a number, by its key."""
        return {each.limit[0]: each.limit[1] for each in self.requirements if each.limit}

    def sized(self, values: Values) -> DesignProblem:
        return replace(self, requirements=[each.sized(values) for each in self.requirements])

    def terms(self, values: Values, points: int, draws: int) -> Terms:
        groups = [[-piece(values) for piece in pieces] for pieces in self._pieces]
        groups += [each.excesses(values) for each in self.requirements]
        blocks = [
            (i, _stretches(a, points, draws)) for i, group in enumerate(groups) for a in group
        ]
        owner = np.repeat([i for i, _ in blocks], [len(block) for _, block in blocks])
        rows = np.fmax(
            np.fmin(np.concatenate([b for _, b in blocks]), 1e100), -1e100
        )  # NaN is worst
        slack = [0.0] * len(self.objectives) + [each.slack for each in self.requirements]
        return Terms(rows, owner, np.array(slack)[owner])

    @cached_property
    def _pieces(self) -> list[tuple[Formula, ...]]:
        """For each objective, minus the smooth numbers that it is the greatest of."""
        zero, op = Node("number", value=0.0, shape=()), "<=" if self.sign > 0 else ">="
        limits = [replace(f, tree=Node(op, (f.tree, zero), shape=())) for f in self.objectives]
        return [limit.requirements for limit in limits]


def score_key(key: object) -> object:
    """Under which `Values` have Φ⁻¹ of a probability."""
    return key, "score"


def greatest(rows: Matrix, owner: Integers) -> Matrix:
    """Of the rows of each owner."""
    return np.asarray(np.maximum.reduceat(rows, np.flatnonzero(np.diff(owner, prepend=-1))))


def _stretches(array: Array, points: int, draws: int) -> Array:
    flat = array.reshape(-1, *array.shape[-2:])
    if len(flat) > MOST_PIECES:
        flat = np.maximum.reduceat(flat, np.arange(MOST_PIECES) * len(flat) // MOST_PIECES)
    shape = len(flat), points, draws
    return flat if flat.shape == shape else np.broadcast_to(flat, shape)
