"""Reading a store, which is safe at any moment, also while a build writes to it."""

import json
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from surrogate.errors import InputError, SurrogateError
from surrogate.inputs import Inputs
from surrogate.saved import unpack
from surrogate.store.columns import from_columns
from surrogate.store.journal import Journal
from surrogate.store.ledger import RESERVED, Change, Ledger

FORMAT_VERSION = 1
T = TypeVar("T")


@dataclass(frozen=True)
class Contents:
    """`documents` are saved objects by name: the inputs, the outputs' axes, and the study's own."""

    attributes: dict[str, Any]
    documents: dict[str, Any]
    ledger: Ledger
    changes: int  # the number of the last change that the ledger holds


def read_attributes(path: Path) -> dict[str, Any]:
    """The root's attributes, after checking that this is a store of ours."""
    if not path.exists():
        raise InputError(f"There is no store at {path}. `surrogate build` makes one.")
    try:
        attributes: dict[str, Any] = json.loads((path / "zarr.json").read_bytes())["attributes"]
        version = int(attributes["surrogate_format"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        if (path / "journal").is_dir() and (path / "status").is_dir():
            raise _damaged(path, "zarr.json cannot be read") from None
        beside = path.parent / f"{path.stem}.zarr"
        meant = path.is_file() and (beside / "journal").is_dir()  # given its study file or table
        way_out = f"Did you mean {beside}?" if meant else "Name another path."
        raise InputError(
            f"{path} is not a store of surrogate's, and was left as it is. {way_out}"
        ) from None
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade surrogate."
        )
    return attributes


def journal_of(path: Path) -> Journal:
    with _reporting_damage(path):
        return Journal(path.resolve() / "journal", read_attributes(path)["identity"])


def is_in_use(path: Path) -> bool:
    """Whether a live process holds the lock."""
    from surrogate.store.lock import holder

    return holder(journal_of(path).folder / "lock") is not None


def read_documents(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The root's attributes and the documents, in a time that does not depend on the runs."""
    return _patiently(path, lambda: _documents(path))


def read_store(path: Path) -> Contents:
    return _patiently(path, lambda: _contents(path))


def _documents(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    from surrogate.store.arrays import open_array

    attributes, documents = read_attributes(path), {}
    for name, (key, checksum) in attributes["documents"].items():
        array = open_array(path / "documents" / Path(key).name)
        numbers = np.asarray(array[:], dtype="<f8")
        if zlib.crc32(numbers.tobytes()) != checksum:
            raise ValueError(f"the {name} does not match its checksum")
        documents[name] = unpack(array.attrs["tree"], numbers)
    return attributes, documents


def _contents(path: Path) -> Contents:
    from surrogate.store.arrays import read_rows

    # The reverse of the order of writing, so that whatever is seen as done is all there.
    journal = journal_of(path)
    outcomes, changes = journal.outcomes(), journal.changes()
    status = read_rows(path / "status")
    attributes, documents = _documents(path)

    inputs: Inputs = documents["inputs"]
    length, keys = attributes["runs"], attributes["keys"]
    axes = {} if any(change.revise for change in changes.values()) else documents["axes"]
    names = {*inputs.variables, *axes, *RESERVED} - {"run", "status"}
    columns = {name: read_rows(path / Path(keys.get(name, name)).name, length) for name in names}
    columns["status"] = np.array([*status[:length].tolist(), *["pending"] * (length - len(status))])
    ledger = Ledger(inputs, from_columns(inputs, columns, axes))
    for number, change in changes.items():
        # The root counts a change once its rows are written, before the status of its outcomes is.
        if number > attributes["changes"]:
            ledger.apply(change)
        elif change.outcomes or change.revise:
            ledger.apply(Change.of_outcomes(ledger, change.outcomes, change.revise))
    for entry in outcomes.values():
        for outcome in entry:
            ledger.record(outcome)

    # zarr gives blanks for a missing chunk, where it might have raised.
    runs = ledger.runs()
    if not np.isfinite(runs.points).all():
        raise ValueError("some runs' inputs are missing")
    for name, values in runs.outputs.items():
        if not np.isfinite(values)[runs.done].all():
            raise ValueError(f'some values of "{name}" are missing')
    if journal.is_empty() and not outcomes and runs.done.sum() < attributes["tally"]["done"]:
        raise ValueError("some runs' status is missing")
    return Contents(attributes, documents, ledger, max([attributes["changes"], *changes]))


def _patiently(path: Path, read: Callable[[], T]) -> T:
    """A writer may replace a document while it is read, so one failure proves no damage."""
    for _ in range(5):
        before = read_attributes(path)
        try:
            with _reporting_damage(path):
                return read()
        except InputError:
            if read_attributes(path) == before:
                break
    with _reporting_damage(path):
        return read()


@contextmanager
def _reporting_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except (SurrogateError, PermissionError):
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise _damaged(path, str(error)) from error


def _damaged(path: Path, cause: str) -> InputError:
    return InputError(
        f"{path} is damaged: {cause}. If it is a copy, copy the whole folder again. "
        "Nothing was changed."
    )
