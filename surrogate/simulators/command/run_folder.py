"""The folder of one run: what is put in it, and what is known of it afterwards."""

import os
import shutil
import stat
from collections.abc import Collection, Mapping
from pathlib import Path, PurePath
from typing import Any

from surrogate.errors import InputError
from surrogate.simulators.base import UnreachableError
from surrogate.simulators.command.result_files import STDERR, STDOUT
from surrogate.simulators.command.result_lines import COMPLAINT
from surrogate.simulators.command.templates import Template
from surrogate.simulators.data_files import stamp_of
from surrogate.simulators.source import file_digest

INPUTS = "inputs.json"
#: Marks a folder of run folders as ours to overwrite.
MARKER = ".surrogate-runs"
#: Written when the program has exited with 0. It holds a digest of the run's inputs and seed.
FINISHED = ".finished"


class Contents:
    """The templates, copies and links that each run starts with, by their names in its folder."""

    def __init__(
        self, templates: Mapping[str, Path], copies: Mapping[str, Path], links: Mapping[str, Path]
    ) -> None:
        self.copies, self.links = dict(copies), dict(links)
        self.templates: dict[str, Template] = {}
        self._modes: dict[str, int] = {}
        for name, path in templates.items():
            if not path.is_file():
                raise InputError(f"templates: {path} is a folder. List it under files.")
            self.templates[name] = Template.read(path)
            self._modes[name] = stat.S_IMODE(path.stat().st_mode) | stat.S_IWUSR

    @property
    def names(self) -> set[str]:
        return {*self.templates, *self.copies, *self.links}

    def check(self, results: Collection[str]) -> None:
        """Refuse what would let runs write over each other, or over the user's own files."""
        for name in (*results, INPUTS, STDOUT, STDERR):
            if name in self.names and not (name == INPUTS and name in self.templates):
                raise InputError(
                    f"{name} is written by each run, so take it out of templates, files and links."
                )
        for name in (*results, *self.templates, *self.copies):
            for link in self.links:
                if PurePath(name).is_relative_to(link):
                    raise InputError(
                        f"{name} would be written through the link {link}, which all runs share. "
                        f"List {link} under files."
                    )

    def fill(self, folder: Path, values: Mapping[str, Any], results: Collection[str]) -> None:
        for name in (*self.names, *results):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
        for name, path in self.copies.items():
            _copy(path, folder / name)
        for name, path in self.links.items():
            (folder / name).symlink_to(path)
        for name, template in self.templates.items():
            (folder / name).write_bytes(template.render(values).encode(errors="surrogateescape"))
            (folder / name).chmod(self._modes[name])
        for name in results:  # a copied folder may hold the results of a run made by hand
            (folder / name).unlink(missing_ok=True)


class Watched:
    """The user's files as they were when the build began. Runs must all see the same ones."""

    def __init__(self, paths: Collection[Path]) -> None:
        self._stamps = {path: stamp_of(path) for path in paths if path.is_file()}
        self.digests = {path: file_digest(path) for path in paths}

    def check(self) -> None:
        for path, stamp in self._stamps.items():
            if not path.exists():
                raise UnreachableError(f"{path} is not there. Workers must share its file system.")
            if (now := stamp_of(path)) != stamp and file_digest(path) != self.digests[path]:
                raise UnreachableError(f"{path} has changed since the build began. Undo that.")
            self._stamps[path] = now


def check_root(root: Path) -> None:
    """Refuse a place for run folders that holds numbered folders of someone else's."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is needed for the runs' folders, and is a file. Move it away.")
    if any(p.name.isdigit() for p in root.glob("*")) and not (root / MARKER).exists():
        raise InputError(
            f"{root} is needed for the runs' folders, and holds other files. "
            "Move it away, or choose another name for the store."
        )


def make_empty(folder: Path, parents: bool) -> None:
    """Nothing from an earlier attempt remains, to be mistaken for this one's."""
    folder.parent.mkdir(parents=parents, exist_ok=True)
    (folder.parent / MARKER).touch()
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir()


def last_words(folder: Path) -> list[str]:
    """The last lines that the program printed, with those of stderr last."""
    lines = []
    for name in (STDOUT, STDERR):
        if (folder / name).is_file():
            with (folder / name).open("rb") as log:
                log.seek(max(log.seek(0, os.SEEK_END) - 1000, 0))
                tail = log.read().decode(errors="replace").splitlines()
            lines += [f"  {name}: {line.strip()}" for line in tail if line.strip()][-5:]
    return lines


def complaint_among(lines: list[str]) -> str:
    """The last of `last_words` that tells of a fault, as a sentence for the cause's first line.

    Summaries show only that line, and group failures by it, so other chatter stays out of it.
    """
    said = [line.partition(": ")[2] for line in lines if COMPLAINT.search(line)]
    return f" It said {said[-1][:160]!r}." if said else ""


def _copy(original: Path, copy: Path) -> None:
    """A writable copy. Unlike `shutil.copytree`, it lets a full disk's error through as it is."""
    if original.is_dir():
        copy.mkdir(exist_ok=True)
        for member in original.iterdir():
            _copy(member, copy / member.name)
    else:
        shutil.copyfile(original, copy)
        copy.chmod(stat.S_IMODE(original.stat().st_mode) | stat.S_IWUSR)
