"""Runs that come as bare arrays, given names so that they read as any other table."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from surrogate.errors import InputError
from surrogate.inputs import Inputs
from surrogate.tables.column import as_array
from surrogate.tables.runs import names_in
from surrogate.tables.sources import has_names


def named_columns(table: Any, inputs: Any, outputs: Any) -> tuple[Any, Any, Any]:
    """The arguments of `fit`, with any arrays among them turned into a mapping and names.

    The values of the outputs may come in a pair (x, y), in place of `inputs` or of `outputs`, or
    as the last columns of one array.
    """
    y = None
    if isinstance(table, tuple) and len(table) == 2 and not has_names(table):
        table, y = table
    elif _are_values(inputs):
        inputs, y = None, inputs
    elif _are_values(outputs) or isinstance(outputs, Mapping):
        outputs, y = None, outputs
    if y is None and (has_names(table) or not np.iterable(table)):
        return table, inputs, outputs
    names = names_in("outputs", outputs) or ["y"]
    if y is None:
        whole = _matrix(table)
        table, y = (
            whole[:, : -len(names)],
            whole[:, -len(names) :].squeeze(axis=1 if len(names) == 1 else ()),
        )
    x, ys = _inputs_by_name(table, inputs), _outputs_by_name(y, outputs)
    ys = {f"{name}_output" if name in x else name: values for name, values in ys.items()}
    return x | ys, inputs or (None if has_names(table) else list(x)), list(ys)


def _are_values(given: Any) -> bool:
    if given is None or isinstance(given, str | Mapping) or not np.iterable(given):
        return False
    return hasattr(given, "columns") or any(not isinstance(item, str) for item in given)


def _matrix(values: Any) -> Any:
    array = as_array(values, "The runs")
    if array.ndim not in (1, 2):
        raise InputError(f"The runs' inputs must have the shape (n, d), and have {array.shape}.")
    return array[:, None] if array.ndim == 1 else array


def _inputs_by_name(x: Any, inputs: Any) -> dict[str, Any]:
    if has_names(x):
        if not hasattr(x, "items"):
            raise InputError("Outputs are given by their names where the runs are in a file.")
        return {str(name): column for name, column in x.items()}
    x = _matrix(x)
    if isinstance(inputs, Inputs) or (
        isinstance(inputs, Mapping) and all(v is not None for v in inputs.values())
    ):
        names = list(Inputs.of(inputs).columns)
    else:
        names = names_in("inputs", inputs) or [f"x{i}" for i in range(x.shape[1])]
    if len(names) != x.shape[1]:
        raise InputError(
            f"The array has {x.shape[1]} columns for inputs, and {len(names)} inputs are stated."
        )
    return dict(zip(names, x.T, strict=True))


def _outputs_by_name(y: Any, outputs: Any) -> dict[str, Any]:
    names = names_in("outputs", outputs)
    if isinstance(y, Mapping) or (hasattr(y, "columns") and has_names(y)):
        return {str(name): column for name, column in y.items() if not names or name in names}
    own = getattr(y, "name", None)
    y = as_array(y, "The outputs")
    if len(names) < 2:
        name = names[0] if names else own if isinstance(own, str) else "y"
        return {name: y[:, 0] if y.shape[1:] == (1,) else y}
    if y.shape[1:2] != (len(names),):
        raise InputError(f"{len(names)} outputs are named, and their array has shape {y.shape}.")
    return dict(zip(names, y.swapaxes(0, 1), strict=True))
