"""Checking a formula's tree against the names and shapes that exist."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from surrogate.errors import quoted, suggestion
from surrogate.formulas.operations import FUNCTIONS, REDUCTIONS
from surrogate.formulas.syntax import COMPARISONS, Node, refuse

_LOGIC = ("and", "or", "not", "any", "all")
_STATISTICS = ("P", "mean", "std", "quantile")


@dataclass(frozen=True)
class Variable:
    """What a name stands for. The value of one with `labels` is the position of its label."""

    shape: tuple[int, ...] = ()
    labels: tuple[Any, ...] | None = None


def is_condition(node: Node) -> bool:
    return node.op in COMPARISONS or node.op in _LOGIC


@dataclass(frozen=True)
class Checker:
    """Unless `complete`, an unknown name may be an output to come, and has a shape of None."""

    text: str
    variables: Mapping[str, Variable]
    complete: bool
    statistics: bool  # whether they are allowed

    def condition(self, node: Node) -> Node:
        if not is_condition(checked := self._checked(node)):
            self.refuse(node, "a condition is needed. Compare it with a limit, as in y > 3.")
        return checked

    def number(self, node: Node) -> Node:
        """A condition counts as 1 or 0."""
        checked = self._checked(node)
        if checked.op == "label":
            self.refuse(
                node,
                "text in quotes can only be compared with an input that has labels. A name needs "
                "no quotes or, if it has spaces or signs, backticks.",
            )
        if self._labels(checked):
            self.refuse(node, "this input has labels, so compare it with one, by == or !=.")
        if is_condition(checked):
            return Node("count", (checked,), start=node.start, shape=checked.shape)
        return checked

    def refuse(self, node: Node, cause: str) -> NoReturn:
        refuse(self.text, node.start, cause)

    def _checked(self, node: Node) -> Node:
        match node.op:
            case "number" | "label":
                return replace(node, shape=())
            case "name":
                return self._name(node)
            case "index":
                return self._index(node)
            case "call":
                return self._call(node)
            case "==" | "!=" if labelled := self._label_comparison(node):
                return labelled
        each = self.condition if node.op in _LOGIC else self.number
        return self._elementwise(node, node.op, [each(arg) for arg in node.args])

    def _name(self, node: Node) -> Node:
        if node.value in self.variables:
            return replace(node, shape=self.variables[node.value].shape)
        if not self.complete:
            return node
        if node.value == "pi":
            return Node("number", value=math.pi, start=node.start, shape=())
        written = [name if name.isidentifier() else f"`{name}`" for name in self.variables]
        hint = suggestion(node.value[:100], written)
        self.refuse(node, f"there is no input or output {quoted(node.value)}. {hint}")

    def _index(self, node: Node) -> Node:
        array = self._checked(node.args[0])
        if is_condition(array):
            self.refuse(node, "put the index on the array, inside the comparison.")
        if array.shape is None:
            return replace(node, args=(array,))
        try:
            shape = np.broadcast_to(0, array.shape)[node.value].shape
        except IndexError, ValueError:
            shape = (0,)
        if 0 in shape:
            has = f"has shape {array.shape}, counted from 0" if array.shape else "is one number"
            self.refuse(node, f"the index picks no value: what stands before it {has}.")
        return replace(node, args=(array,), shape=shape)

    def _call(self, node: Node) -> Node:
        name, count = node.value, len(node.args)
        if name not in (known := [*FUNCTIONS, *REDUCTIONS, *_STATISTICS]):
            hint = suggestion({"ln": "log"}.get(name, name[:100]), known)
            self.refuse(node, f"there is no function {quoted(name)}. {hint}")
        if name in ("max", "min") and count > 1:
            return self._elementwise(node, f"{name}imum", [self.number(arg) for arg in node.args])
        if name == "quantile":
            level = node.args[-1]
            if count != 2 or level.op != "number" or not 0 < level.value < 1:
                self.refuse(node, "write quantile(y, 0.95), with a number between 0 and 1.")
        elif count != 1:
            self.refuse(node, f"{name} takes one argument, and has {count}.")
        inner = (self.condition if name in ("P", "any", "all") else self.number)(node.args[0])
        if name in FUNCTIONS:
            return self._elementwise(node, name, [inner])
        if name in ("P", "quantile") or (name in _STATISTICS and inner.shape == ()):
            return self._statistic(node, inner)
        return Node(name, (inner,), start=node.start, shape=())

    def _statistic(self, node: Node, inner: Node) -> Node:
        if not self.statistics:
            of = "needs an array here" if node.value in REDUCTIONS else "cannot be used here"
            self.refuse(node, f"{node.value}(...) {of}, since this formula is about a single run.")
        if any(part.op == "statistic" for part in inner.walk()):
            self.refuse(node, "a statistic cannot be taken of another statistic.")
        self.single(inner)
        return Node("statistic", (inner, *node.args[1:]), node.value, node.start, ())

    def single(self, node: Node) -> Node:
        if node.shape:
            reduced = "any(...) or all(...)" if is_condition(node) else "max, min, mean or sum"
            self.refuse(
                node,
                f"one value is needed, and this has shape {node.shape}. Pick one by an index, as "
                f"in y[0], or use {reduced}.",
            )
        return node

    def _elementwise(self, node: Node, op: str, args: Sequence[Node]) -> Node:
        shapes = [arg.shape for arg in args if arg.shape is not None]
        arrays = list(dict.fromkeys(shape for shape in shapes if shape))
        if len(arrays) > 1:
            self.refuse(node, f"arrays of shapes {arrays[0]} and {arrays[1]} do not go together.")
        shape = arrays[0] if arrays else () if len(shapes) == len(args) else None
        return Node(op, tuple(args), start=node.start, shape=shape)

    def _labels(self, node: Node) -> tuple[Any, ...] | None:
        while node.op == "index":
            node = node.args[0]
        return self.variables.get(node.value, Variable()).labels if node.op == "name" else None

    def _label_comparison(self, node: Node) -> Node | None:
        for subject, other in (node.args, node.args[::-1]):
            if (labels := self._labels(subject)) is None:
                continue
            if self._labels(other) == labels:
                return self._elementwise(node, node.op, list(map(self._checked, node.args)))
            if other.op not in ("label", "number"):
                self.refuse(other, f"a label is needed, in quotes, such as {labels[0]!r}.")
            if other.value not in labels:
                hint = suggestion(str(other.value)[:100], map(str, labels))
                self.refuse(other, f"there is no label {quoted(other.value)}. {hint}")
            position = Node("number", value=float(labels.index(other.value)), shape=())
            return self._elementwise(node, node.op, [self._checked(subject), position])
        return None
