"""Zarr arrays whose writes are durable."""

import asyncio
import math
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from zarr.core.buffer import Buffer
from zarr.storage import LocalStore

from surrogate.store.files import make_folder, write_durably

# A chunk is rewritten whenever one of its runs ends, so it should be small; but each is a file.
_CHUNK_VALUES = 2**17
_CHUNK_ROWS = 8192


class _SyncedStore(LocalStore):
    """zarr itself never calls fsync."""

    async def set(self, key: str, value: Buffer) -> None:
        def put(path: Path) -> None:
            make_folder(path.parent)
            write_durably(path, value.to_bytes())

        await asyncio.to_thread(put, self.root / key)


def create_array(
    folder: Path,
    like: NDArray[Any],
    dimensions: tuple[str, ...],
    attributes: dict[str, Any],
    blank: str = "",
) -> "zarr.Array[Any]":
    """An array of the same shape and kind as `like`, in place of any that is there."""
    text = like.dtype.kind in "OUT"
    rows = _CHUNK_VALUES // max(math.prod(like.shape[1:]), 1)
    make_folder(folder)
    return zarr.create_array(
        _SyncedStore(folder),
        shape=like.shape,
        chunks=(
            max(min(rows, _CHUNK_ROWS) if dimensions[0] == "run" else rows, 1),
            *like.shape[1:],
        ),
        dtype=str if text else like.dtype,
        fill_value=blank if text else np.nan if like.dtype.kind == "f" else 0,
        dimension_names=dimensions,
        attributes=attributes,
        chunk_key_encoding={"name": "default", "separator": "."},
        overwrite=True,
    )


def open_array(folder: Path, writable: bool = False) -> "zarr.Array[Any]":
    store = _SyncedStore(folder) if writable else LocalStore(folder, read_only=True)
    return zarr.open_array(store, mode="r+" if writable else "r", zarr_format=3)


def write_rows(array: "zarr.Array[Any]", start: int, values: NDArray[Any]) -> None:
    if len(values):
        array[start : start + len(values)] = values


def read_rows(folder: Path, length: int | None = None) -> NDArray[Any]:
    """The first `length` rows, padded with blanks if there are fewer."""
    array = open_array(folder)
    values = np.asarray(array[:length])
    if length is None or len(values) == length:
        return values
    padding = np.full((length - len(values), *values.shape[1:]), array.fill_value, values.dtype)
    return np.concatenate([values, padding])
