"""What has happened since the zarr arrays were last written: one small, fsynced file an event.

Any process on any host may add outcomes. Only the holder of the lock adds changes or removes files.
"""

import json
import math
import os
import re
import socket
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from surrogate.errors import DISK_FULL, InputError
from surrogate.runs import Outcome
from surrogate.saved import pack, unpack
from surrogate.store.files import FAULTS, check_readable, make_folder, write_durably
from surrogate.store.ledger import Change
from surrogate.store.liveness import Heartbeat, file_clock, is_alive

_CHANGE = re.compile(r"change-\d+")
_OUTCOMES = re.compile(r"outcomes-\d{1,7}-\d{1,7}-\w+")
_MARK = re.compile(r"running-\w+")
_OPENINGS = (b'{"class": "Change"', b'[{"class": "Outcome"')


@dataclass(frozen=True)
class Journal:
    """`identity` names a file that only this store has, to tell it from one at the same path."""

    folder: Path
    identity: str

    def create(self) -> None:
        if not self.reachable():
            make_folder(self.folder)
            write_durably(self.folder / self.identity, b"")

    def reachable(self) -> bool:
        return (self.folder / self.identity).exists()

    def record(self, outcomes: Sequence[Outcome]) -> None:
        if not outcomes:
            return
        indices = [outcome.index for outcome in outcomes]
        name = f"outcomes-{min(indices)}-{max(indices)}-{uuid.uuid4().hex[:12]}"
        try:
            self._write(name, outcomes)
        except OSError as error:
            if error.errno not in DISK_FULL:
                raise
            self.free_reserve()
            self._write(name, outcomes)

    def recorded(self, indices: Sequence[int]) -> list[Outcome]:
        """Outcomes that these runs already have. Those that an executor still owes are kept."""
        wanted = set(indices)
        files = self.outcomes(
            [n for n, span in self.spans().items() if not wanted.isdisjoint(span)]
        )
        found = {outcome.index: outcome for entry in files.values() for outcome in entry}
        return [outcome for index, outcome in found.items() if index in wanted]

    @contextmanager
    def running(self, indices: Sequence[int]) -> Iterator[None]:
        mark = self.folder / f"running-{uuid.uuid4().hex[:12]}"
        with suppress(OSError):  # a full disk is reported by the driver, and need not stop the run
            mark.write_text(
                json.dumps([socket.gethostname(), os.getpid(), list(indices), str(mark)])
            )
        heartbeat = Heartbeat(lambda: os.utime(mark))
        try:
            yield
        finally:
            heartbeat.stop()
            mark.unlink(missing_ok=True)

    def still_running(self) -> set[int]:
        """Runs that a live process is making."""
        alive: set[int] = set()
        for name in self._names(_MARK):
            mark = self.folder / name
            with suppress(*FAULTS):  # it is gone, or being written, or was cut short
                check_readable(mark)
                host, pid, indices, original = json.loads(mark.read_text())
                silence = file_clock(self.folder) - mark.stat().st_mtime
                if is_alive(mark, host, pid, original, silence):
                    alive.update(indices)
                else:
                    mark.unlink()
        return alive

    def add_change(self, number: int, change: Change) -> None:
        self._write(f"change-{number}", change)

    def changes(self) -> dict[int, Change]:
        entries = self._read(self._names(_CHANGE))
        return dict(sorted((int(name.split("-")[1]), entry) for name, entry in entries.items()))

    def outcomes(self, files: Sequence[str] | None = None) -> dict[str, tuple[Outcome, ...]]:
        """By the name of their file: of these files, or of all."""
        return self._read(self._names(_OUTCOMES) if files is None else files)

    def spans(self) -> dict[str, range]:
        """For each file of outcomes, a range that holds its runs' numbers. Reads none of them."""
        parts = {name: name.split("-") for name in self._names(_OUTCOMES)}
        return {name: range(int(low), int(high) + 1) for name, (_, low, high, _) in parts.items()}

    def forget(self, outcome_files: Sequence[str]) -> None:
        """Remove these, and every change, once the arrays hold them."""
        # Oldest first: what a crash leaves is replayed, and needs all that came after it.
        changes = sorted(self._names(_CHANGE), key=lambda name: int(name.split("-")[1]))
        for name in [*changes, *outcome_files]:
            (self.folder / name).unlink(missing_ok=True)

    def reserve(self, size: int) -> None:
        """Hold disk space, to be given up for the runs in flight if the disk fills."""
        with (self.folder / "reserve").open("ab") as file:
            if (missing := size - file.tell()) > 0:
                file.write(os.urandom(missing))  # zeros would be compressed away

    def has_reserve(self) -> bool:
        return (self.folder / "reserve").exists()

    def free_reserve(self) -> None:
        (self.folder / "reserve").unlink(missing_ok=True)

    def _names(self, kind: re.Pattern[str]) -> list[str]:
        with suppress(FileNotFoundError):
            return [entry.name for entry in os.scandir(self.folder) if kind.fullmatch(entry.name)]
        return []

    def _write(self, name: str, entry: object) -> None:
        tree, numbers = pack(entry)
        content = json.dumps(tree).encode() + b"\n" + numbers.astype("<f8").tobytes()
        write_durably(self.folder / name, content)

    def _read(self, names: Sequence[str]) -> dict[str, Any]:
        entries = {}
        for name in names:
            try:
                entries[name] = _entry(self.folder / name)
            except FileNotFoundError:
                continue  # it has just been folded into the arrays
            except PermissionError:
                raise
            except FAULTS as error:
                loss = "it and the later changes" if _CHANGE.fullmatch(name) else "it"
                raise InputError(
                    f"{self.folder / name} is damaged ({str(error)[:200]}). Restore it from a "
                    f"copy, or delete {loss} to have those runs made again."
                ) from None
        return entries


def _entry(path: Path) -> Any:
    """A file may be as large as a table of runs, so no more of it is read than proves sound."""
    check_readable(path, most=math.inf)
    count = 0

    def measure(node: dict[str, Any]) -> dict[str, Any]:
        nonlocal count
        if "array" in node:
            count = max(count, node["array"] + math.prod(node["shape"]))
        return node

    with path.open("rb") as file:
        if not file.peek().startswith(_OPENINGS):
            raise ValueError("it is no entry of a journal")
        tree = json.loads(file.readline(), object_hook=measure)
        if os.fstat(file.fileno()).st_size != file.tell() + 8 * count:
            raise ValueError(f"it should end with {count:,} numbers")
        return unpack(tree, np.frombuffer(file.read(), "<f8"))
