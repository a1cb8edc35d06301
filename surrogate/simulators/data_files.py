"""The files that a function reads: their names, their digests, and which of them are its own."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Literal

from surrogate.simulators.source import digest, file_digest, is_users_file

type Stamp = tuple[int, int]
#: What runs have found out about a file.
type Fact = Literal[
    "made",  # runs create or overwrite it, so it is no data
    "answer",  # a program writes it and the run reads it back. The value counts the programs before
    "recipe",  # all that this program was given, and the file's digest; or "varies"
    "hidden",  # a program created it and it was read back, so no later run may start with it
    "rewritten",  # runs read it and then write over it
    "origin",  # maps what they left to what they found
    "copied",  # runs write it, so it must not be linked however large it is
    "log",  # runs add to it, or count in it. The value is its digest before they did
    "suspect",  # the run that started at this time found it unchanged after a program
    "private",  # a run has tried it, and runs need not take turns for its sake
    "turns",  # with no name: runs cannot be kept apart, so they take turns in the user's folder
]

_SYSTEM = (
    *("/proc/", "/sys/", "/dev/", "/run/", "/etc/", "/usr/", "/bin/", "/lib", "/var/cache/"),
    *(f"{sys.prefix}/", f"{sys.base_prefix}/"),
)
_LARGEST_READ = 500_000_000  # bytes, or about a second's hashing. Beyond, the time of change counts
_CACHES = {"__pycache__", ".cache"}


def stamp_of(path: Path | str) -> Stamp | None:
    try:
        status = os.stat(path)  # noqa: PTH116 - it is called for every file of every run
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class DataFiles:
    """`folder` is where runs start, and `code_folder` holds the function's source.

    What runs find out is added to the file `notes`, for other workers and for later builds.
    """

    def __init__(self, folder: Path, code_folder: Path, notes: Path | None = None) -> None:
        self.folder, self.code_folder, self.notes = folder, code_folder, notes
        self._facts: dict[tuple[Fact, str], str] = {}
        self._suspects: dict[str, set[float]] = {}
        self._read_up_to = 0
        self._digests: dict[Path, tuple[Stamp, str]] = {}

    def belongs_to_user(self, path: Path) -> bool:
        """False for the files of libraries and of the system, and for settings and caches."""
        if not is_users_file(str(path)):
            return False
        for root in (self.folder, self.code_folder):
            if root.name and path.is_relative_to(root) and root != Path.home():
                return _CACHES.isdisjoint(path.parts[len(root.parts) :])
        in_dot_folder = any(part.startswith(".") for part in path.parts[:-1])
        return not (in_dot_folder or "__pycache__" in path.parts or str(path).startswith(_SYSTEM))

    def name(self, path: Path, opened_as_relative: bool) -> str:
        """A relative path, if the file would move with the project."""
        project = self.code_folder.parent  # scripts/model.py may read data/k.txt
        if Path.home().is_relative_to(project) or len(project.parts) < 3:
            project = self.code_folder
        if not opened_as_relative and path.is_relative_to(project):
            from_code = os.path.relpath(path, self.code_folder)
            if self.folder == self.code_folder or not (self.folder / from_code).exists():
                return from_code
        moves = opened_as_relative or path.is_relative_to(self.folder)
        return os.path.relpath(path, self.folder) if moves else str(path)

    def digest(self, name: str) -> str | None:
        """Of the file as the user last left it. None if it is missing."""
        self.catch_up()
        if before := self.fact("log", name):
            return before
        for root in (self.folder, self.code_folder):
            if content := self.content(root / name):
                return self.origin(name, content)
        return None

    def content(self, path: Path) -> str | None:
        """The digest of a file as it is. It is read once for each size and time of change."""
        if not (stamp := stamp_of(path)):
            return None
        if self._digests.get(path, (None,))[0] != stamp:
            if not (path.is_file() and os.access(path, os.R_OK)):
                return None
            content = digest(repr(stamp)) if stamp[0] > _LARGEST_READ else file_digest(path)
            self._digests[path] = stamp, content
        return self._digests[path][1]

    def origin(self, name: str, content: str) -> str:
        """What a parameter file held before runs began to rewrite it."""
        return self.fact("origin", f"{name} {content}") or content

    def stale_answers(self) -> dict[str, set[float]]:
        """Files that have proved to be outputs, and the starts of the runs that took an old one."""
        self.catch_up()
        return {name: runs for name, runs in self._suspects.items() if self.fact("answer", name)}

    def fact(self, kind: Fact, name: str = "") -> str | None:
        return self._facts.get((kind, name))

    def note(self, kind: Fact, name: str = "", value: str = "yes") -> None:
        if self.fact(kind, name) == value:
            return
        self._facts[kind, name] = value
        if self.notes:
            with suppress(OSError):  # a worker need not share the driver's file system
                self.notes.parent.mkdir(exist_ok=True)  # never the folder of a store that has moved
                with self.notes.open("a") as log:
                    log.write(json.dumps([kind, name, value]) + "\n")

    def catch_up(self) -> None:
        """Take in what other processes have noted."""
        if self.notes and (stamp_of(self.notes) or (0,))[0] > self._read_up_to:
            with self.notes.open("rb") as log:
                log.seek(self._read_up_to)
                *lines, unfinished = log.read().split(b"\n")
                self._read_up_to = log.tell() - len(unfinished)
            for line in lines:
                with suppress(ValueError, TypeError):  # a kill may cut a line short
                    kind, name, value = json.loads(line)
                    self._facts[kind, name] = value
                    if kind == "suspect":
                        self._suspects.setdefault(name, set()).add(float(value))
