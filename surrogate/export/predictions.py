"""Predictions with their intervals, beside the points that they are for."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate.arrays import Array, Mask
from surrogate.errors import InputError, check_limit, suggestion
from surrogate.export.table_files import Variable
from surrogate.result import Result
from surrogate.runs import counting_axes
from surrogate.tables import limits
from surrogate.tables.column import Column
from surrogate.tables.points import points_from
from surrogate.tables.table import Table, headings_of

PARTS = ("value", "low", "high")


@dataclass(frozen=True, eq=False)
class Predictions:
    """Each output has its value, and the low and high ends of its interval if there is a level."""

    inputs: dict[str, Variable]
    outputs: dict[str, dict[str, Variable]]
    outside: Mask
    level: float | None
    other_columns: list[Column]

    def variables(self, with_other_columns: bool = False) -> dict[str, Variable]:
        """The inputs, y, y_low and y_high for each output y, and `outside`."""
        variables = self.inputs | {name: parts["value"] for name, parts in self.outputs.items()}
        order = list(self.inputs)

        def add(name: str, variable: Variable) -> None:
            while name in variables:
                name += "_"
            variables[name] = variable
            order.append(name)

        for column in self.other_columns if with_other_columns else ():
            name = column.name
            if name == "outside" or name.removesuffix("_low").removesuffix("_high") in self.outputs:
                name += "_given"
            add(name, Variable(_carried_over(column)))
        for name, parts in self.outputs.items():
            order.append(name)
            for part in list(parts)[1:]:
                add(f"{name}_{part}", parts[part])
        add("outside", Variable(self.outside))
        return {name: variables[name] for name in order}

    def as_dict(self) -> dict[str, Any]:
        """For --json."""
        outputs: dict[str, dict[str, Any]] = {}
        for name, parts in self.outputs.items():
            outputs[name] = {part: variable.values for part, variable in parts.items()}
            if axes := parts["value"].axes:
                outputs[name]["axes"] = {axis.name: axis.values for axis in axes}
        return {
            "inputs": {name: variable.values for name, variable in self.inputs.items()},
            "outputs": outputs,
            "level": self.level,
            "outside": self.outside,
        }


def predictions_at(
    result: Result, table: Table, names: Sequence[str], level: float | None
) -> Predictions:
    """For the named outputs, or all. Warns once of any points outside the inputs' range."""
    space, fitted = result.inputs, result.surrogate.outputs
    for name in set(names) - fitted.keys():
        raise InputError(f'There is no output "{name}". {suggestion(name, fitted)}')
    columns = table.match(dict.fromkeys(space.variables, "input"))
    x = points_from(space, columns)
    names = names or list(fitted)
    count = (
        (1 if level is None else 3) * len(x) * sum(math.prod(fitted[name].shape) for name in names)
    )
    check_limit("The answer", count, limits.MOST_VALUES, "values", "Ask for fewer points.")

    outputs = {}
    with np.errstate(all="ignore"):  # far outside the range a model may overflow, which is flagged
        for name, parts in result.estimates(x, names, level).items():
            axes = fitted[name].axes or counting_axes(name, len(fitted[name].shape))
            outputs[name] = {
                part: Variable(values, axes) for part, values in zip(PARTS, parts, strict=False)
            }

    inputs = {}
    for name, where in space.slices.items():
        block, labels = x[:, where], space.marginals[where.start].labels
        cells = np.array(labels, dtype=str)[block.astype(int)] if labels else block
        scalar = space.variables[name].size is None
        inputs[name] = Variable(cells[:, 0]) if scalar else Variable(cells, counting_axes(name, 1))
    used = headings_of(columns.values())
    others = [c for h, c in table.columns.items() if h not in used and c.cells.shape == (len(x),)]
    return Predictions(inputs, outputs, result.outside(x), level, others)


def _carried_over(column: Column) -> Array:
    """As numbers if every cell is plainly one, and else as text: a part number may be "007"."""
    if column.numeric:
        return column.cells
    texts = column.texts()
    for kind, pattern in (
        (int, r"0|-?[1-9]\d{0,14}"),
        (float, r"-?(0|[1-9]\d{0,14})(\.\d+(e-?\d+)?)?"),
    ):
        if all(map(re.compile(pattern, re.ASCII).fullmatch, texts)):
            return np.array(texts).astype(kind)
    return np.array(texts, dtype=object)
