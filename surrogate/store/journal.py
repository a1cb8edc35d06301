"""What has happened since the zarr arrays were last written: one small, fsynced file an event.

Any process on any host may add outcomes. Only the holder of the lock adds changes or removes files.
"""

import json
import os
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
from surrogate.store.files import write_durably
from surrogate.store.ledger import Change
from surrogate.store.liveness import Heartbeat, is_alive


@dataclass(frozen=True)
class Journal:
    """`identity` names a file that only this store has, to tell it from one at the same path."""

    folder: Path
    identity: str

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
        wanted, low, high = set(indices), min(indices), max(indices)
        spans = {name: name.split("-") for name in self._names("outcomes-")}
        names = [n for n, span in spans.items() if int(span[1]) <= high and int(span[2]) >= low]
        found = {o.index: o for entry in self._read(names).values() for o in entry}
        return [outcome for index, outcome in found.items() if index in wanted]

    @contextmanager
    def running(self, indices: Sequence[int]) -> Iterator[None]:
        mark = self.folder / f"running-{uuid.uuid4().hex[:12]}"
        with suppress(OSError):  # a full disk is reported by the driver, and need not stop the run
            mark.write_text(json.dumps([socket.gethostname(), os.getpid(), list(indices)]))
        heartbeat = Heartbeat(lambda: os.utime(mark))
        try:
            yield
        finally:
            heartbeat.stop()
            mark.unlink(missing_ok=True)

    def still_running(self) -> set[int]:
        """Runs that a live process is making."""
        alive: set[int] = set()
        for name in self._names("running-"):
            mark = self.folder / name
            with suppress(FileNotFoundError, json.JSONDecodeError):
                host, pid, indices = json.loads(mark.read_text())
                if is_alive(host, pid, mark.stat().st_mtime):
                    alive.update(indices)
                else:
                    mark.unlink()
        return alive

    def add_change(self, number: int, change: Change) -> None:
        self._write(f"change-{number}", change)

    def changes(self) -> dict[int, Change]:
        entries = self._read(self._names("change-"))
        return dict(sorted((int(name.split("-")[1]), entry) for name, entry in entries.items()))

    def outcomes(self) -> dict[str, tuple[Outcome, ...]]:
        """By the name of their file."""
        return self._read(self._names("outcomes-"))

    def is_empty(self) -> bool:
        return not self._names(("change-", "outcomes-"))

    def forget(self, outcome_files: Sequence[str]) -> None:
        """Remove these, and every change, once the arrays hold them."""
        # Oldest first: what a crash leaves is replayed, and needs all that came after it.
        changes = sorted(self._names("change-"), key=lambda name: int(name.split("-")[1]))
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

    def _names(self, prefix: str | tuple[str, ...]) -> list[str]:
        with suppress(FileNotFoundError):
            return [
                entry.name for entry in os.scandir(self.folder) if entry.name.startswith(prefix)
            ]
        return []

    def _write(self, name: str, entry: object) -> None:
        tree, numbers = pack(entry)
        content = json.dumps(tree).encode() + b"\n" + numbers.astype("<f8").tobytes()
        write_durably(self.folder / name, content)

    def _read(self, names: Sequence[str]) -> dict[str, Any]:
        entries = {}
        for name in names:
            try:
                tree, _, numbers = (self.folder / name).read_bytes().partition(b"\n")
                entries[name] = unpack(json.loads(tree), np.frombuffer(numbers, "<f8"))
            except FileNotFoundError:
                continue  # it has just been folded into the arrays
            except (ValueError, KeyError, TypeError) as error:
                raise InputError(
                    f"{self.folder / name} is damaged ({error}). Restore it from a copy, or delete "
                    "it to have its runs made again."
                ) from None
        return entries
