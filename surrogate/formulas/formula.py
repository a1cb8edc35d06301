"""A formula that has been read and checked."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, Literal

import numpy as np

from surrogate.formulas import margins
from surrogate.formulas.checking import Checker, Variable, is_condition
from surrogate.formulas.operations import Values, evaluate
from surrogate.formulas.syntax import Node, parse, refuse


@dataclass(frozen=True, eq=False)
class Statistic:
    """P(of), mean(of), std(of) or quantile(of, level), over the uncertain inputs.

    Whoever evaluates the formula around it works it out, and gives its value under `key`.
    """

    kind: str
    of: Formula
    level: float | None
    key: object


@dataclass(frozen=True, eq=False)
class Formula:
    """Call it with `Values` for an array (*shape, points, draws): booleans if it is a condition.

    Where no value depends on the point or on the draw, that axis has length 1.
    """

    text: str
    tree: Node

    @classmethod
    def read(
        cls,
        text: str,
        variables: Mapping[str, Variable],
        kind: Literal["condition", "number"],
        *,
        complete: bool = True,
        statistics: bool = False,
        arrays: bool = False,
    ) -> Formula:
        """Raises InputError with the place of any fault.

        Args:
            complete: False before the outputs are known. Then this only checks what it can.
            statistics: Allow P, quantile, and the mean and std of a single value.
            arrays: Allow the formula as a whole to be an array.
        """
        checker, tree = Checker(text, variables, complete, statistics), parse(text)
        if kind == "number" and is_condition(tree):
            checker.refuse(tree, "a number is needed, and this is a condition.")
        tree = checker.condition(tree) if kind == "condition" else checker.number(tree)
        return cls(text, tree if arrays else checker.single(tree))

    def __call__(self, values: Values) -> Any:
        with np.errstate(all="ignore"):
            return evaluate(self.tree, values)

    def refuse_equalities(self, of: Collection[str]) -> None:
        """Raise InputError where == or != compares any of these names, which are predicted."""
        for node in self.tree.walk():
            if node.op in ("==", "!=") and not set(self._of(node).names).isdisjoint(of):
                cause = "a prediction never equals a number. Compare by < or >, as in y > 0.5."
                refuse(self.text, node.start, cause)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tree.shape or ()

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Those whose values a call needs, which leaves out those only within statistics."""
        return tuple(dict.fromkeys(n.value for n in _outermost(self.tree) if n.op == "name"))

    @cached_property
    def statistics(self) -> tuple[Statistic, ...]:
        found = dict.fromkeys(n for n in _outermost(self.tree) if n.op == "statistic")
        return tuple(
            Statistic(n.value, self._of(n.args[0]), n.args[1].value if n.args[1:] else None, n)
            for n in found
        )

    @cached_property
    def margin(self) -> Formula:
        """Of a condition: a continuous number, above 0 where it holds and below where not."""
        return self._of(margins.margin(self.tree))

    @cached_property
    def parts(self) -> tuple[Formula, ...]:
        """Of a number: what it takes maxima and minima of. Each is smooth, and may be an array.

        Those of abs(y) - 1 are y - 1 and -y - 1. The one part of max(y) - 1 is the array y - 1.
        """
        return tuple(map(self._of, margins.parts(self._lifted)))

    @cached_property
    def as_ratio(self) -> Formula:
        """Of a number: one of the same sign that is linear in logarithms. y - 9 gives log(y / 9).

        A number that takes logarithms already stays as it is.
        """
        if any(node.op in ("log", "log10") for node in self.tree.walk()):
            return self
        return self._of(margins.as_ratio(self.tree))

    def joined(self, parts: Sequence[Any]) -> Any:
        """The number from the values of its `parts`. Scaling any of them keeps its sign."""
        return evaluate(self._joining, dict(enumerate(parts)))

    @cached_property
    def requirements(self) -> tuple[Formula, ...]:
        """Of a condition: numbers and arrays, smooth where possible, whose least is its margin."""
        return tuple(map(self._of, margins.parts(self.margin._lifted, ("min", "minimum"))))

    @cached_property
    def _lifted(self) -> Node:
        return margins.lifted(self.tree)

    @cached_property
    def _joining(self) -> Node:
        return margins.joining(self._lifted, count())

    def _of(self, tree: Node) -> Formula:
        return Formula(self.text, tree)


def _outermost(node: Node) -> Iterator[Node]:
    yield node
    if node.op != "statistic":
        for arg in node.args:
            yield from _outermost(arg)
