"""Labelled arrays: xarray Datasets, and the NetCDF and zarr files that hold them."""

import math
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from surrogate.errors import InputError, check_limit
from surrogate.runs import MOST_VALUES_A_RUN, Axis
from surrogate.tables import limits
from surrogate.tables.column import Column, Origin, as_array
from surrogate.tables.spelling import key
from surrogate.tables.table import Table

TIME_NAMES = ("t", "time", "Time", "TIME")  # "T" is more often a temperature
_CLASSIC = (b"CDF\x01", b"CDF\x02")
NEVER_WRITTEN = 9.969209968386869e36  # what NetCDF leaves in a float that was given no value


def read_netcdf(path: Path, expected: Collection[str]) -> Table:
    # The netCDF library would pad a classic file that was cut short with zeros; scipy refuses.
    with path.open("rb") as file:
        return _opened(path, expected, engine="scipy" if file.read(4) in _CLASSIC else "netcdf4")


def read_zarr(path: Path, expected: Collection[str]) -> Table:
    import zarr

    arrays = dict(zarr.open_group(path, mode="r", use_consolidated=False).arrays())
    for name, array in arrays.items():
        if "pickle" in repr((array.filters, array.compressors)).lower():
            raise InputError(f'{path}: "{name}" is pickled, and reading it could run code.')
    table = _opened(path, expected, engine="zarr", consolidated=False)
    for name in arrays.keys() & table.columns.keys():
        # zarr does not tell a chunk that was never written from one that holds only the fill value.
        array, fill = arrays[name], arrays[name].fill_value
        filled = array.dtype.kind == "f" and (table.columns[name].cells == fill).any()
        if filled and 0 < array.nchunks_initialized < array.nchunks:
            raise InputError(
                f'{path}: part of "{name}" was never written, and would be read as {fill}. If '
                "those are its values, save the table as NetCDF."
            )
    return table


def _opened(path: Path, expected: Collection[str], **options: Any) -> Table:
    import xarray as xr

    options |= {"decode_times": False, "decode_timedelta": False, "create_default_indexes": False}
    with xr.open_dataset(path.resolve(), **options) as dataset:
        return table_from_dataset(dataset, expected, str(path))


def table_from_dataset(dataset: Any, expected: Collection[str], place: str) -> Table:
    """A row for each run. Runs lie along one dimension, or fill a grid of coordinates."""
    wanted = set(map(key, expected))
    along = _run_dimensions(dataset, wanted)
    sizes = {dimension: dataset.sizes[dimension] for dimension in along}
    count = math.prod(sizes.values())
    variables = {
        str(name): variable
        for name, variable in dataset.variables.items()
        if key(name) in wanted or not variable.dims or sizes.keys() & set(variable.dims)
    }
    others = {name: [d for d in v.dims if d not in sizes] for name, v in variables.items()}
    widths = [math.prod(dataset.sizes[d] for d in dimensions) for dimensions in others.values()]
    check_limit(place, count, limits.MOST_ROWS, "rows")
    check_limit(place, max(widths, default=0), MOST_VALUES_A_RUN, "values in a run")
    check_limit(place, count * sum(widths), limits.MOST_VALUES, "values")

    origin, columns = Origin(place), {}
    for name, variable in variables.items():
        unit = str(variable.attrs.get("units", ""))
        if sizes.keys() & set(variable.dims):
            rest = {dimension: dataset.sizes[dimension] for dimension in others[name]}
            cells = variable.set_dims(sizes | rest).values.reshape(count, *rest.values())
        else:
            cells = variable.values
        if cells.dtype.kind == "f" and cells.itemsize > 2 and (cells == NEVER_WRITTEN).any():
            cells = np.where(cells == NEVER_WRITTEN, np.nan, cells)
        axes = tuple(_axis(dataset, dimension) for dimension in others[name])
        columns[name] = Column(name, as_array(cells, place), origin, unit, axes)
    return Table(columns, origin, attributes=dict(dataset.attrs))


def _run_dimensions(dataset: Any, wanted: Collection[str]) -> list[Any]:
    if "run" in dataset.dims:
        return ["run"]
    variables = [v for name, v in dataset.variables.items() if name not in dataset.dims]
    chosen = [dataset.variables[name] for name in dataset.data_vars if key(name) in wanted]
    spanned = list(dict.fromkeys(d for v in chosen or variables for d in v.dims))
    if grid := [d for d in spanned if key(d) in wanted]:
        return grid
    candidates = [d for d in spanned if d not in TIME_NAMES] or spanned
    votes = Counter(v.dims[0] for v in variables if v.ndim == 1 and v.dims[0] in candidates)
    if votes:
        return [votes.most_common(1)[0][0]]
    return [d for d in candidates if d in dataset.variables] or candidates[:1]


def _axis(dataset: Any, dimension: Any) -> Axis:
    if dimension not in dataset.variables:
        return Axis(str(dimension))
    values = dataset.variables[dimension].values
    if values.dtype.kind in "mM" and values.size:
        values = (values - values[0] if values.dtype.kind == "M" else values) / np.timedelta64(
            1, "s"
        )
    return Axis(str(dimension), values.astype(float) if values.dtype.kind in "fiu" else None)
