"""A table from whatever holds named columns: a file, a DataFrame, a Dataset or a mapping."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from surrogate.errors import InputError, path_of
from surrogate.tables.datasets import read_netcdf, read_zarr, table_from_dataset
from surrogate.tables.delimited import read_delimited
from surrogate.tables.table import Table
from surrogate.tables.workbook import read_workbook

_KINDS = {
    **dict.fromkeys([".xlsx", ".xlsm"], "an Excel workbook"),
    **dict.fromkeys([".nc", ".nc4", ".cdf", ".netcdf", ".h5", ".hdf5"], "NetCDF"),
}
_NOT_READ = ".xls .xlsb .ods .numbers .parquet .json .npy .npz .mat .pkl .gz .zip .toml"


def has_names(source: Any) -> bool:
    """Whether `source` names its columns, as opposed to an array that gives them in order."""
    if isinstance(source, list | tuple):
        return bool(source) and isinstance(source[0], Mapping)
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    if isinstance(source, str | os.PathLike | Mapping):
        return True
    if hasattr(source, "columns"):
        return list(source.columns) != list(range(len(source.columns)))
    return hasattr(source, "iloc") and all(isinstance(name, str) for name in source.index)


def table_of(source: Any, expected: Collection[str] = (), sheet: str | None = None) -> Table:
    """The `expected` names help to find the sheet, the header and the runs' dimension."""
    if isinstance(source, str | os.PathLike):
        return _read(path_of(source), expected, sheet)
    if hasattr(source, "data_vars"):
        return table_from_dataset(source, expected, "The Dataset")
    if hasattr(source, "columns"):
        return _from_frame(source)
    if isinstance(source, np.ndarray):
        return Table.of({name: source[name] for name in source.dtype.names or ()})
    if isinstance(source, list | tuple):
        return _from_records(source)
    return Table.of(dict(source.items()))


def _from_records(records: Collection[Any]) -> Table:
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("The table: if one row is a mapping of names to values, all must be.")
    names = dict.fromkeys(name for record in records for name in record)
    return Table.of(
        {name: np.fromiter((record.get(name) for record in records), object) for name in names}
    )


def _from_frame(frame: Any) -> Table:
    if not hasattr(frame, "iloc"):  # another library's
        return Table.of({name: frame[name] for name in frame.columns})
    index = {name: frame.index.get_level_values(name) for name in frame.index.names if name}
    # Two levels of headings, such as ("y", 0.5), name the elements of an array.
    names = [
        (f"{n[0]}[{n[-1]}]" if n[-1] != "" else n[0]) if isinstance(n, tuple) else n
        for n in frame.columns
    ]
    table = Table.of(index | dict(zip(names, (c for _, c in frame.items()), strict=True)))
    return replace(table, repeated=frozenset(str(n) for n, k in Counter(names).items() if k > 1))


def _read(path: Path, expected: Collection[str], sheet: str | None) -> Table:
    suffix = path.suffix.lower()
    if suffix in _NOT_READ.split():
        raise InputError(
            f"{path}: {suffix} files are not read. Save the table as CSV, Excel (.xlsx), "
            "NetCDF (.nc) or zarr."
        )
    if not os.path.exists(path):  # noqa: PTH110 - Path.exists raises for a name that is too long
        raise InputError(f"{path} does not exist.")
    kind = "a zarr store" if path.is_dir() else _KINDS.get(suffix)
    if kind is None:
        try:
            return read_delimited(path, expected)
        except OSError as error:
            raise InputError(f"{path} cannot be read: {error.strerror}.") from None
    try:
        if suffix.startswith(".xls"):
            return read_workbook(path, expected, sheet)
        return (read_zarr if path.is_dir() else read_netcdf)(path, expected)
    except InputError:
        raise
    except Exception as error:  # these libraries meet a damaged file with errors of every type
        raise InputError(
            f"{path} cannot be read as {kind} ({str(error)[:200] or type(error).__name__}). "
            "It may be damaged, half written or of another kind: save it again."
        ) from None
