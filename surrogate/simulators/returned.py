"""From whatever a simulator returns to named arrays of finite numbers, with their coordinates."""

import dataclasses
import math
import reprlib
import sys
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from surrogate.arrays import Array, Vector
from surrogate.runs import Axis

BARE_OUTPUT = "y"
MOST_OUTPUTS = 10_000  # each has an array in the store, and a model of its own


class UnusableResultError(Exception):
    """A result that no model may be fitted to. The message is the run's cause of failure."""

    def __init__(
        self,
        cause: str,
        outputs: dict[str, Array] | None = None,
        axes: dict[str, tuple[Axis, ...]] | None = None,
    ) -> None:
        super().__init__(cause)
        #: The numbers that came with it, finite or not, which the store keeps.
        self.outputs, self.axes = outputs or {}, axes or {}


class Labelled:
    """An array with named axes, for those who would not import xarray to say so."""

    def __init__(self, values: Array, axes: tuple[Axis, ...]) -> None:
        self.values, self.axes = values, axes


def named_arrays(returned: Any) -> tuple[dict[str, Array], dict[str, tuple[Axis, ...]]]:
    """Each output as a float array, and the axes of those that came with named dimensions."""
    if isinstance(returned, float) and math.isfinite(returned):
        return {BARE_OUTPUT: np.array(returned, dtype=float)}, {}
    if returned is None:
        raise UnusableResultError("the simulator returned None. Is a return statement missing?")
    outputs: dict[str, Array] = {}
    axes, faults = {}, []
    for name, value in leaves(returned):
        if len(outputs) == MOST_OUTPUTS:
            raise UnusableResultError(
                f"there are more outputs than the limit of {MOST_OUTPUTS:,}. Join them in arrays."
            )
        if name in outputs:
            raise UnusableResultError(f'the simulator returned two outputs named "{name}".')
        try:
            outputs[name] = _array(name, value.values if isinstance(value, Labelled) else value)
            _check_finite(name, outputs[name], masked=np.ma.is_masked(value))
        except UnusableResultError as error:
            faults.append(str(error))
        if named := axes_of(value):
            axes[name] = named
    if faults:
        raise UnusableResultError(faults[0], outputs, axes)
    if not outputs:
        raise UnusableResultError("the simulator returned no outputs.")
    return outputs, axes


def leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Every output by name. One within another is named "outer.inner"."""
    parts = _parts(value)
    if parts is None:
        yield name or BARE_OUTPUT, value
        return
    for key, part in parts:
        if not isinstance(key, str) or not key.strip():
            raise UnusableResultError(f"an output's name must be text, and one is {key!r}.")
        yield from leaves(part, f"{name}.{key}" if name else key)


def _is(value: Any, library: str, kind: str) -> bool:
    # A library that was never imported made no value, and importing it would slow every worker.
    return isinstance(value, getattr(sys.modules.get(library), kind, ()))


def _parts(value: Any) -> list[tuple[Any, Any]] | None:
    """The named members of `value`, or None if it is a single output."""
    if isinstance(value, Mapping) or _is(value, "pandas", "DataFrame"):
        return list(value.items())
    if _is(value, "pandas", "Series") and value.index.inferred_type == "string":
        return list(value.items())
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


def _array(name: str, value: Any) -> Array:
    def refusal(fault: str) -> UnusableResultError:
        return UnusableResultError(f'output "{name}" {fault}')

    try:
        array = np.asarray(value)
    except ValueError:
        raise refusal("has parts of unequal length. Return a dict that names each.") from None
    if array.size == 0:
        raise refusal("is empty.")
    if array.dtype.kind == "c":
        raise refusal("is complex. Return its real and imaginary parts, or its magnitude.")
    if array.dtype.kind not in "biuf":
        for item in array.flat:
            if isinstance(item, str | bytes | np.generic) or not hasattr(item, "__float__"):
                shown = reprlib.repr(item.item() if isinstance(item, np.generic) else item)
                raise refusal(f"{'holds' if array.ndim else 'is'} {shown}, not a number.")
    array = array.astype(float)  # a copy, since the simulator may reuse its buffer
    if np.ma.is_masked(value):
        array[np.ma.getmaskarray(value)] = np.nan
    return array


def _check_finite(name: str, array: Array, masked: bool) -> None:
    if not (finite := np.isfinite(array)).all():
        fault = "NaN" if np.isnan(array).any() else "infinite"
        where = f" in {(~finite).sum():,} of its {array.size:,} values" if array.ndim else ""
        fault = "has masked values" if masked else f"is {fault}{where}"
        raise UnusableResultError(f'output "{name}" {fault}.')


def axes_of(value: Any) -> tuple[Axis, ...]:
    if isinstance(value, Labelled):
        return value.axes
    if _is(value, "xarray", "DataArray"):
        return tuple(
            Axis(str(name), _coordinates(value[name]) if name in value.coords else None)
            for name in value.dims
        )
    if _is(value, "pandas", "Series"):
        index = value.index
        if index.name is not None or not np.array_equal(index, np.arange(len(index))):
            return (Axis(str(index.name or "index"), _coordinates(index)),)
    return ()


def _coordinates(labels: Any) -> Vector | None:
    """Numbers as they are, times in seconds (dates since 1970), and no other labels."""
    values = np.asarray(labels)
    if values.dtype.kind == "M":
        values = values - np.datetime64(0, "s")
    if values.dtype.kind == "m":
        values = values / np.timedelta64(1, "s")
    return values.astype(float) if values.dtype.kind in "biuf" else None
