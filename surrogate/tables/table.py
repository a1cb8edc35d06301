"""Named columns, whatever they came from, and their cells as numbers or labels."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from surrogate.arrays import Array
from surrogate.errors import InputError, suggestion
from surrogate.runs import Axis


@dataclass(frozen=True, eq=False)
class Table:
    columns: dict[str, NDArray[Any]]
    axes: dict[str, tuple[Axis, ...]] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Mapping[Any, Any]) -> Self:
        arrays = {str(name): as_array(values, f'"{name}"') for name, values in columns.items()}
        for stem in [name[:-3] for name in arrays if name.endswith("[0]")]:
            members = [n for n in arrays if re.fullmatch(re.escape(stem) + r"\[\d+\]", n)]
            members.sort(key=lambda n: int(n[len(stem) + 1 : -1]))
            arrays[stem] = np.stack(np.broadcast_arrays(*map(arrays.pop, members)), axis=-1)
        return cls(arrays)

    def where(self, name: str) -> str:
        return f'column "{name}"'

    def match(self, names: Collection[str], role: str) -> dict[str, str]:
        for name in names:
            if name not in self.columns:
                raise InputError(f'The {role} "{name}" is missing. {suggestion(name, self.columns)}')
        return {name: name for name in names}

    def check_unit(self, name: str, unit: str) -> None:
        pass

    def finite(self, name: str) -> Array:
        try:
            values = self.columns[name].astype(float)
        except (TypeError, ValueError):
            values = np.array(np.nan)
        if not np.isfinite(values).all():
            raise InputError(f"{self.where(name)}: every value must be a finite number.")
        return values

    def positions(self, name: str, labels: Sequence[Any]) -> Array:
        cells = self.columns[name]
        for cell in set(cells.ravel().tolist()) - set(labels):
            raise InputError(f"{self.where(name)}: {cell!r} is none of {labels}.")
        return np.array([labels.index(c) for c in cells.ravel()], float).reshape(cells.shape)


def as_array(values: Any, where: str) -> NDArray[Any]:
    if type(values) is np.ndarray:
        return values
    try:
        return np.asarray(values)
    except ValueError:
        raise InputError(f"{where}: the rows must all have the same length.") from None
