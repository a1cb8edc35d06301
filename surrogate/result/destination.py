"""Writing what a result gives (a page, C, predictions) without harm to the user's own files."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from surrogate.errors import InputError
from surrogate.store.files import UNFINISHED, sync_folder


def check_destination(path: Path, kind: str, is_ours: Callable[[Path], bool]) -> None:
    """Refuse to write where anything lies but an earlier `kind`, which `is_ours` recognises."""
    real = Path(os.path.realpath(path))
    if not real.parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}.")
    for folder in real.parents:
        if (folder / "zarr.json").exists():
            raise InputError(f"{path} lies within the store {folder}. Choose another place.")
    if (path.is_dir() or (path.is_file() and path.stat().st_size)) and not is_ours(path):
        raise InputError(
            f"{path} exists and is not {kind}, so it was left as it is. Choose another name, or "
            "remove it first."
        )


def opens_with(pattern: str) -> Callable[[Path], bool]:
    """Recognises a file whose start matches `pattern`, in which a dot matches a line's end too."""

    def is_ours(path: Path) -> bool:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return bool(re.match(pattern.encode(), file.read(10_000), re.DOTALL))

    return is_ours


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Where to write a file or folder, which takes the place of `path` only once it is whole."""
    if path.is_fifo() or path.is_char_device():  # such as /dev/stdout
        yield path
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(UNFINISHED, ".", path.parent) as scratch:
        draft, old = Path(scratch, "new"), Path(scratch, "old")
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        try:
            if path.is_dir():  # a rename replaces a file, but not a folder
                path.rename(old)
            draft.replace(path)
        finally:
            if old.exists() and not path.exists():
                old.rename(path)
        sync_folder(path.parent)
