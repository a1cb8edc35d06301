"""A slot's private likeness of the user's folder, in which its runs write without meeting others.

It lies at the folder's own path below a scratch folder, among links to the folder's neighbours, so
that `../data` means what it did. Copies and links are given an access time of 0, which the kernel
renews when any program reads them.
"""

import os
import pickle
import shutil
import stat
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surrogate.execution.turns import TICK
from surrogate.simulators.data_files import DataFiles, Stamp, stamp_of

# What lies beyond these limits is linked. benchmarks/workplace.py measures what they cost a run.
MOST_ENTRIES = 1000
LARGEST_COPY = 4_000_000
MOST_BYTES = 30_000_000

_NEVER_ENTERED = (".zarr", ".runs", "surrogate-runs", "site-packages", "node_modules")
_MARKS_OF_OTHER_TREES = {"pyvenv.cfg", "conda-meta", "zarr.json"}
_PARTIAL = ".surrogate-partial-"
_FOLDER, _COPY, _LINK, _NEIGHBOUR = "folder", "copy", "link", "neighbour"


class Entry(NamedTuple):
    kind: str
    #: Of a copy: the original's size and time of change. Of a link: its target.
    source: Stamp | str | None = None
    #: The same of the copy itself, which another file system may round.
    stamp: Stamp | None = None


class Mirror:
    """Entries go by the user's paths, as text: pathlib would make a reset several times slower."""

    def __init__(self, scratch: Path, folder: Path) -> None:
        self.root, self._folder, self._record = scratch / "root", folder, scratch / "entries"
        #: Whether the folder has gained something that only a reset brings in.
        self.is_behind = True
        self._listings: dict[str, tuple[Stamp | None, set[str]]] = {}
        self._empty: set[Path] = set()  # files that may be filled yet
        self._in_use = scratch / "in-use"
        self._entries: dict[str, Entry] = {}
        self._around: dict[str, Entry] = {}
        for parent in reversed(folder.parents):
            with suppress(OSError):  # one that cannot be listed
                self._around |= {p: Entry(_NEIGHBOUR, p) for p in map(str, parent.iterdir())}
        self._around |= {str(path): Entry(_FOLDER) for path in (*folder.parents[:-1], folder)}
        self.root.mkdir(exist_ok=True)
        with suppress(OSError, EOFError, pickle.UnpicklingError), self._record.open("rb") as record:
            while True:  # an earlier child's, in the same slot
                self._entries |= pickle.load(record)[1]

    @classmethod
    def salvage(cls, scratch: Path) -> None:
        """Keep the logs and new files of a run that was cut short."""
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            (scratch / "in-use").unlink()
            mirror = cls(scratch, pickle.loads((scratch / "entries").read_bytes())[0])
            for path in mirror.survey()[0]:
                if mirror.is_log(path):
                    mirror.append(path)
                elif not path.exists():
                    mirror.replace(path)

    def follow(self, files: DataFiles) -> None:
        """Take in the files that have come, gone or been filled. A run may be waiting for one."""
        watched, self._empty = [*self._empty, *map(Path, self._come_or_gone())], set()
        for path in watched:
            files.catch_up()
            if files.fact("made", files.name(path, True)) or path.is_dir():
                self.is_behind |= not (self.had(path) or is_numbered(path))
            elif path.exists():
                self.refresh(path)
                if not (stamp_of(self.twin(path)) or (1,))[0]:
                    self._empty.add(path)
            elif self.had(path) and not self.has_changed(path) and self.twin(path).is_file():
                self.twin(path).unlink()
                del self._entries[str(path)]

    def _come_or_gone(self) -> Iterator[str]:
        for folder, (stamp, names) in self._listings.items():
            if (now := stamp_of(folder)) and now != stamp:
                listed = set(os.listdir(folder))  # noqa: PTH208
                # A second change within one tick would leave the folder's time as it is.
                self._listings[folder] = now if time.time() - now[1] / 1e9 > TICK else None, listed
                yield from (f"{folder}/{n}" for n in listed ^ names if not n.startswith(_PARTIAL))

    def refresh(self, path: Path) -> None:
        """Bring one file up to date, unless the run has written or removed it."""
        entry, source, twin = self._entries.get(str(path)), stamp_of(path), self.twin(path)
        with suppress(OSError):
            if not source or (not entry and os.path.lexists(twin)):
                return
            if not entry and source[0] > LARGEST_COPY:
                self.share(path)
            elif not entry:
                twin.touch(exist_ok=False)
                self.copy(path)
            elif entry.kind == _COPY and entry.source != source and entry.stamp == stamp_of(twin):
                self.copy(path)

    def copy(self, path: Path) -> None:
        if self.twin(path).is_symlink():
            self.twin(path).unlink()
        self._enter(path, self._create(str(path), Entry(_COPY, stamp_of(path))))

    def _enter(self, path: Path, entry: Entry) -> None:
        self._entries[str(path)] = entry
        with self._record.open("ab") as record:
            pickle.dump((self._folder, {str(path): entry}), record)

    def twin(self, path: Path) -> Path:
        return Path(f"{self.root}{path}")

    def original(self, path: Path) -> Path:
        inside = path.is_relative_to(self.root)
        return Path("/", *path.parts[len(self.root.parts) :]) if inside else path

    def had(self, path: Path) -> bool:
        return str(path) in self._entries

    def has_changed(self, path: Path) -> bool:
        """Whether the run has written the twin of this file."""
        twin, entry = self.twin(path), self._entries.get(str(path), Entry(_COPY))
        return entry.stamp != stamp_of(twin) and twin.is_file() and twin.resolve() == twin

    def survey(self) -> tuple[list[Path], list[Path]]:
        """The files that were written since the last reset, and the others that were read."""
        written, read = [], []
        for path, status in self._walk():
            entry, stamp = self._entries.get(path), (status.st_size, status.st_mtime_ns)
            if "/__pycache__" in path:
                continue
            if stat.S_ISREG(status.st_mode) and (entry is None or entry.stamp != stamp):
                written.append(Path(path))
            elif entry and entry.kind != _NEIGHBOUR and entry.source and status.st_atime_ns:
                read.append(Path(path))
            elif stat.S_ISDIR(status.st_mode) and entry is None:
                with suppress(OSError):
                    os.mkdir(path)  # noqa: PTH102
        return written, read

    def is_log(self, path: Path) -> bool:
        """Whether a program has only added to this file.

        Nothing shows that of a file that it created. Lines of text, under a name that has no run's
        number in it, are joined with those of other runs and not lost.
        """
        size, twin = self._size(path), self.twin(path)
        with twin.open("rb") as new:
            if not self.had(path):
                text = b"" if is_numbered(path) else new.read(LARGEST_COPY)
                return text.endswith(b"\n") and b"\0" not in text and not new.read(1)
            if not path.is_file() or size >= twin.stat().st_size:
                return False
            with path.open("rb") as old:
                return old.read(size) == new.read(size)

    def append(self, path: Path) -> None:
        with self.twin(path).open("rb") as new, path.open("ab") as log:
            new.seek(self._size(path))
            log.write(new.read())
        self._enter(path, Entry(_COPY, None, stamp_of(self.twin(path))))

    def replace(self, path: Path) -> None:
        self.put(self.twin(path), path)
        self._enter(path, Entry(_COPY, None, stamp_of(self.twin(path))))

    def put(self, source: Path, path: Path) -> None:
        """In one step, since other slots may be copying it."""
        partial = path.with_name(f"{_PARTIAL}{self.root.parent.name}")
        try:
            shutil.copy2(source, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def share(self, path: Path) -> None:
        """Let the twin be the user's file itself, until the next reset."""
        twin = self.twin(path)
        if twin.parent.is_dir() and twin.parent.resolve() == twin.parent and not twin.is_dir():
            twin.unlink(missing_ok=True)
            twin.symlink_to(path)
            self._entries.pop(str(path), None)

    def reset(self, files: DataFiles) -> None:
        """Make it like the user's folder as that is now."""
        self._in_use.unlink(missing_ok=True)  # or `salvage` would keep half a copy
        self._listings, self.is_behind = {}, False
        wanted, before = self._around | self._plan(files), self._entries
        sound: dict[str, Entry] = {}
        for path, status in reversed(list(self._walk())):
            twin, goal = f"{self.root}{path}", wanted.get(path, Entry(""))
            entry = before.get(path, Entry(""))
            if stat.S_ISDIR(status.st_mode):
                if goal.kind == _FOLDER:
                    sound[path] = goal
                else:
                    shutil.rmtree(twin)
            elif entry == goal._replace(stamp=(status.st_size, status.st_mtime_ns)):
                sound[path] = entry
                if status.st_atime_ns and entry.kind != _NEIGHBOUR:
                    os.utime(twin, ns=(0, status.st_mtime_ns), follow_symlinks=False)
            elif goal.kind != _COPY or not _is_plain_and_writable(status):
                Path(twin).unlink()  # a copy is filled in place, since a logger may hold it open
        for path in sorted(wanted.keys() - sound.keys()):
            try:
                sound[path] = self._create(path, wanted[path])
            except FileNotFoundError, PermissionError:  # just removed, or not ours to read
                self.twin(Path(path)).unlink(missing_ok=True)
        self._entries = sound
        if sound != before:
            self._record.write_bytes(pickle.dumps((self._folder, sound)))
        self._empty = {Path(p) for p, e in sound.items() if e.kind == _COPY and not self._size(p)}
        self._in_use.touch()

    def _create(self, path: str, goal: Entry) -> Entry:
        twin = Path(f"{self.root}{path}")
        if goal.kind == _FOLDER:
            twin.mkdir(exist_ok=True)
            return goal
        if isinstance(goal.source, str):
            twin.symlink_to(goal.source)
            changed = twin.lstat().st_mtime_ns
        else:
            shutil.copy(path, twin)
            changed = goal.source[1] if goal.source else 0
        os.utime(twin, ns=(0, changed), follow_symlinks=False)
        status = twin.lstat()
        return goal._replace(stamp=(status.st_size, status.st_mtime_ns))

    def _plan(self, files: DataFiles) -> dict[str, Entry]:
        """Breadth first, so that the limits fall on what lies deep."""
        plan: dict[str, Entry] = {}
        waiting, room = deque([str(self._folder)]), MOST_BYTES
        while waiting:
            folder = waiting.popleft()
            if (listed := self._listing(folder, len(plan))) is None:
                plan[folder] = Entry(_NEIGHBOUR, folder)
                continue
            plan[folder] = Entry(_FOLDER)
            self._listings[folder] = None, {item.name for item in listed}
            for item in listed:
                path = item.path
                if item.name.startswith((_PARTIAL, "__pycache__")) or files.fact("hidden", path):
                    continue
                with suppress(FileNotFoundError):
                    status = item.stat(follow_symlinks=False)
                    is_small = status.st_size <= min(room, LARGEST_COPY)
                    if stat.S_ISDIR(status.st_mode):
                        waiting.append(path)
                    elif stat.S_ISLNK(status.st_mode):
                        plan[path] = Entry(_LINK, os.readlink(path))  # noqa: PTH115
                    elif stat.S_ISREG(status.st_mode) and (is_small or files.fact("copied", path)):
                        plan[path] = Entry(_COPY, (status.st_size, status.st_mtime_ns))
                        room -= status.st_size
                    else:
                        plan[path] = Entry(_LINK, path)
        return plan

    def _listing(self, folder: str, planned: int) -> list[os.DirEntry[str]] | None:
        """None for a subfolder that is only linked."""
        if planned and (planned >= MOST_ENTRIES or _is_foreign(folder)):
            return None
        with suppress(OSError), os.scandir(folder) as listing:
            listed = sorted(listing, key=lambda item: item.name)
            is_other = any(item.name in _MARKS_OF_OTHER_TREES for item in listed)
            is_other |= folder == str(self.root.parent)
            if not planned or not (is_other or planned + len(listed) > MOST_ENTRIES):
                return listed
        return None

    def _walk(self, folder: str = "") -> Iterator[tuple[str, os.stat_result]]:
        """All that is in the mirror. It follows no link, so it never enters the user's folder."""
        for item in list(os.scandir(f"{self.root}{folder}")):
            yield (path := f"{folder}/{item.name}"), item.stat(follow_symlinks=False)
            if item.is_dir(follow_symlinks=False):
                yield from self._walk(path)

    def _size(self, path: Path | str) -> int:
        entry = self._entries.get(str(path))
        return entry.stamp[0] if entry and entry.stamp and entry.kind == _COPY else 0


def mark_unread(path: Path) -> None:
    os.utime(path, ns=(0, path.stat().st_mtime_ns))


def was_read(path: Path) -> bool:
    """Since it was copied into a mirror or marked as unread."""
    return path.exists() and path.stat().st_atime_ns > 0


def is_numbered(path: Path) -> bool:
    """Whether a name may be one run's own, like case_17.out."""
    return any(character.isdigit() for character in path.stem)


def _is_plain_and_writable(status: os.stat_result) -> bool:
    mode = status.st_mode
    return stat.S_ISREG(mode) and status.st_nlink == 1 and bool(mode & stat.S_IWUSR)


def _is_foreign(folder: str) -> bool:
    """Whether it is a store, a hidden folder or one of the system's, such as /proc."""
    parent, _, name = folder.rpartition("/")
    return not parent or name.endswith(_NEVER_ENTERED) or name.startswith((".", "surrogate-jobs-"))
