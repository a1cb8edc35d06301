"""What each operation of a checked tree computes."""

from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

import numpy as np

from surrogate.formulas.syntax import Node

#: By name, arrays (*shape, points, draws). Either of the last two axes may have length 1.
#: A statistic's value is under its `key`.
type Values = Mapping[Any, Any]

# A draw of a positive output may stray below 0, so the first three take their limit there.
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "log": lambda x: np.log(np.maximum(x, 0.0)),
    "log10": lambda x: np.log10(np.maximum(x, 0.0)),
    "sqrt": lambda x: np.sqrt(np.maximum(x, 0.0)),
    "abs": np.abs,
    "exp": np.exp,
    "sin": np.sin,
    "cos": np.cos,
    "tan": np.tan,
}
#: Over all the values of one array.
REDUCTIONS: dict[str, Callable[..., Any]] = {
    "max": np.max,
    "min": np.min,
    "sum": np.sum,
    "mean": np.mean,
    "std": np.std,
    "any": np.any,
    "all": np.all,
}
_UNARY = FUNCTIONS | {"negative": np.negative, "not": np.logical_not}
_BINARY: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "*": np.multiply,
    "/": np.divide,
    "**": np.power,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
    "and": np.logical_and,
    "or": np.logical_or,
    "maximum": np.maximum,
    "minimum": np.minimum,
}


def evaluate(node: Node, values: Values) -> Any:
    """An array (*shape, points, draws): of booleans for a condition, else of floats."""
    if node.op == "number":
        return np.full((1, 1), node.value)
    if node.op in ("name", "statistic"):
        return np.asarray(values[node.value if node.op == "name" else node], dtype=float)
    args = (evaluate(arg, values) for arg in node.args)
    if node.op in _BINARY:
        return reduce(_BINARY[node.op], args)
    (only,) = args
    if node.op == "index":
        return only[node.value]
    if node.op in REDUCTIONS:
        return REDUCTIONS[node.op](only, axis=tuple(range(only.ndim - 2)))
    return only.astype(float) if node.op == "count" else _UNARY[node.op](only)
