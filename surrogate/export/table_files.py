"""Named arrays as a table: on the screen, or in any kind of file that tables are read from."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any

import numpy as np
import orjson
from numpy.typing import NDArray

from surrogate.errors import InputError, check_limit
from surrogate.result.destination import check_destination, draft_of
from surrogate.runs import Axis
from surrogate.tables import limits
from surrogate.tables.spelling import readings

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
SUFFIXES = (*SEPARATORS, ".xlsx", ".nc", ".zarr")
_SHEET_COLUMNS = 16_384


@dataclass(frozen=True, eq=False)
class Variable:
    """`values` (n, ...), with an axis for each further dimension."""

    values: NDArray[Any]
    axes: tuple[Axis, ...] = ()


def check_table_destination(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name must end in one of {', '.join(SUFFIXES)}.")
    check_destination(path, "a table of predictions", _holds_predictions)


def _holds_predictions(path: Path) -> bool:
    """Whether it ends in our column of flags. One that the user has added a column to is theirs."""
    with suppress(Exception):  # the libraries meet a file of another kind with errors of every type
        name, flag = _last_column(path)
        return name.rstrip("_") == "outside" and str(flag) in ("True", "False")
    return False


def _last_column(path: Path) -> tuple[Any, ...]:
    """Its name and its first value."""
    suffix = path.suffix.lower()
    if suffix in SEPARATORS:
        with path.open(encoding="utf-8") as file:
            lines = [file.readline(limits.MOST_TEXT_BYTES) for _ in range(2)]
        return tuple(line.rstrip().rpartition(SEPARATORS[suffix])[2] for line in lines)
    if suffix == ".xlsx":
        from openpyxl import load_workbook

        with path.open("rb") as book:
            (sheet,) = load_workbook(book, read_only=True).worksheets
            return tuple(row[-1] for row in islice(sheet.values, 2))
    import xarray as xr

    options: dict[str, Any] = {"engine": "zarr", "consolidated": False} if path.is_dir() else {}
    with xr.open_dataset(path, create_default_indexes=False, **options) as dataset:
        ours = dataset.attrs["columns"]  # zarr keeps no order of its own
        last = [*ours, *(name for name in dataset.data_vars if name not in ours)][-1]
        return last, dataset[last][0].item()


def write_table(variables: Mapping[str, Variable], path: Path) -> None:
    suffix = path.suffix.lower()
    with draft_of(path) as draft:
        if suffix in SEPARATORS:
            with draft.open("w", encoding="utf-8", newline="") as file:
                write_delimited(variables, file, SEPARATORS[suffix])
        elif suffix == ".xlsx":
            _write_workbook(variables, draft)
        else:
            _write_dataset(variables, draft, suffix)


def write_delimited(variables: Mapping[str, Variable], file: IO[str], separator: str = ",") -> None:
    csv.writer(file, delimiter=separator, lineterminator="\n").writerow(
        map(_inert, _headings(variables))
    )
    for blocks in _blocks(variables):
        rows = zip(*(_lines(block, separator) for block in blocks), strict=True)
        file.write("\n".join(map(separator.join, rows)) + "\n")


def _lines(block: NDArray[Any], separator: str) -> list[str]:
    if block.dtype.kind in "fi" and np.isfinite(block).all():
        # The shortest digits that read back exactly, as repr gives them, but far faster.
        text = orjson.dumps(block, option=orjson.OPT_SERIALIZE_NUMPY).decode()
        return text[2:-2].replace(",", separator).split(f"]{separator}[")
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), delimiter=separator, lineterminator="")
    writer.writerows(zip(*_cells(block, _inert).T.tolist(), strict=True))
    return lines


@lru_cache(maxsize=1024)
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


def _blocks(variables: Mapping[str, Variable]) -> Iterator[list[NDArray[Any]]]:
    """Some rows at a time, as a matrix for each stretch of columns that have one type."""
    tables = [v.values.reshape(len(v.values), -1) for v in variables.values() if v.values.size]
    step = 1 + 100_000 // max(sum(table.shape[1] for table in tables), 1)
    for start in range(0, len(tables[0]) if tables else 0, step):
        stretches = groupby((table[start : start + step] for table in tables), lambda t: t.dtype)
        yield [np.ascontiguousarray(np.hstack(list(stretch))) for _, stretch in stretches]


def _cells(block: NDArray[Any], text: Callable[[str], Any]) -> NDArray[Any]:
    """As Python's objects, with any text passed through `text`."""
    cells: NDArray[Any] = block.astype(object)
    return np.frompyfunc(text, 1, 1)(cells) if block.dtype.kind in "UO" else cells


def _write_workbook(variables: Mapping[str, Variable], path: Path) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    headings = _headings(variables)
    check_limit("The sheet", len(headings), _SHEET_COLUMNS, "columns", "Write .csv or .nc.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet("predictions")

    def text(words: str) -> Any:
        cell = WriteOnlyCell(sheet, re.sub(r"[\x00-\x1f]", " ", words))
        cell.data_type = "s"  # or openpyxl would take a leading = for a formula
        return cell

    sheet.append([text(heading) for heading in headings])
    for blocks in _blocks(variables):
        for row in np.hstack([_cells(block, text) for block in blocks]).tolist():
            sheet.append(row)
    book.save(path)


def _write_dataset(variables: Mapping[str, Variable], path: Path, suffix: str) -> None:
    import xarray as xr

    try:
        dataset = xr.Dataset(attrs={"columns": list(variables)})
        for name, variable in variables.items():
            values = variable.values
            values = values.astype(object) if values.dtype.kind == "U" else values
            dataset[name] = (("point", *(axis.name for axis in variable.axes)), values)
            dataset.coords.update({a.name: a.values for a in variable.axes if a.values is not None})
        if suffix == ".zarr":
            if any(re.search(r"[/\\]|^\.\.?$", str(name)) for name in dataset.variables):
                raise ValueError("a name holds a slash")
            dataset.to_zarr(path, consolidated=False)
        else:
            dataset.to_netcdf(path, engine="netcdf4")
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"These names cannot be written as {suffix} ({error}). Write .csv or .xlsx."
        ) from None
