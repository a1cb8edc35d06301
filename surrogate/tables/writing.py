"""Predictions as a table: on the screen, or in any kind of file that tables are read from."""

import csv
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from surrogate.errors import InputError, check_destination
from surrogate.runs import Axis
from surrogate.tables import limits
from surrogate.tables.spelling import readings

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
SUFFIXES = (*SEPARATORS, ".xlsx", ".nc", ".zarr")
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_575, 16_384


@dataclass(frozen=True, eq=False)
class Variable:
    """`values` (n, ...), with an axis for each further dimension."""

    values: NDArray[Any]
    axes: tuple[Axis, ...] = ()


def check_table_destination(path: Path, sources: Iterable[Path]) -> None:
    check_destination(path, sources)
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}.")
    if path.is_dir():  # it might be a store, with runs that were paid for
        raise InputError(f"{path} is a folder that exists. Remove it, or choose another name.")


def write_table(variables: Mapping[str, Variable], path: Path) -> None:
    """The file appears whole or not at all."""
    suffix = path.suffix.lower()
    scratch = Path(tempfile.mkdtemp(".partial", ".", path.parent))
    draft = scratch / f"table{suffix}"
    try:
        if suffix in SEPARATORS:
            with draft.open("w", encoding="utf-8", newline="") as file:
                write_delimited(variables, file, SEPARATORS[suffix])
        elif suffix == ".xlsx":
            _write_workbook(variables, draft)
        else:
            _write_dataset(variables, draft)
        draft.replace(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_delimited(variables: Mapping[str, Variable], file: IO[str], separator: str = ",") -> None:
    writer = csv.writer(file, delimiter=separator, lineterminator="\n")
    writer.writerow(map(_inert, _headings(variables)))
    writer.writerows(_rows(variables, _inert))


def _inert(text: str) -> str:
    """A spreadsheet would run text that starts as a formula does, unless an apostrophe leads."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", text)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) and not readings(text)
    return f"'{text}" if formula else text


def _headings(variables: Mapping[str, Variable]) -> list[str]:
    headings = []
    for name, variable in variables.items():
        axes = variable.axes
        if len(axes) == 1 and axes[0].values is not None:
            headings += [f"{name}[{axes[0].name}={at:.12g}]" for at in axes[0].values]
        else:
            indices = np.ndindex(variable.values.shape[1:])
            headings += [f"{name}[{','.join(map(str, i))}]" if i else name for i in indices]
    return headings


def _rows(variables: Mapping[str, Variable], text: Any) -> Iterator[list[Any]]:
    tables = [v.values.reshape(len(v.values), -1) for v in variables.values() if v.values.size]
    step = 1 + 100_000 // max(sum(table.shape[1] for table in tables), 1)
    for start in range(0, len(tables[0]) if tables else 0, step):
        blocks = [table[start : start + step] for table in tables]
        blocks = [
            np.frompyfunc(text, 1, 1)(block) if block.dtype.kind in "UO" else block.astype(object)
            for block in blocks
        ]
        yield from np.hstack(blocks).tolist()


def _write_workbook(variables: Mapping[str, Variable], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    headings, rows = _headings(variables), len(next(iter(variables.values())).values)
    way_out = "Write it as .csv or .nc."
    limits.check_limit("The sheet", len(headings), _SHEET_COLUMNS, "columns", way_out)
    limits.check_limit("The sheet", rows, _SHEET_ROWS, "rows", way_out)
    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def text(words: str) -> Any:
        cell = WriteOnlyCell(sheet, re.sub(r"[\x00-\x1f]", " ", words))
        cell.data_type = "s"  # or openpyxl would take a leading = for a formula
        return cell

    sheet.append([text(heading) for heading in headings])
    for row in _rows(variables, text):
        sheet.append(row)
    book.save(path)


def _write_dataset(variables: Mapping[str, Variable], path: Path) -> None:
    import xarray as xr

    try:
        dataset = xr.Dataset()
        for name, variable in variables.items():
            values = variable.values
            values = values.astype(object) if values.dtype.kind == "U" else values
            dataset[name] = (("point", *(axis.name for axis in variable.axes)), values)
            dataset.coords.update({a.name: a.values for a in variable.axes if a.values is not None})
        if path.suffix == ".zarr":
            if any(re.search(r"[/\\]|^\.\.?$", str(name)) for name in dataset.variables):
                raise ValueError("a name holds a slash")
            dataset.to_zarr(path, consolidated=False)
        else:
            dataset.to_netcdf(path, engine="netcdf4")
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"These names cannot be written as {path.suffix} ({error}). Write .csv or .xlsx."
        ) from None
