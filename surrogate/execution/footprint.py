"""The files of one run of a function: which it reads, which it writes, and which it shares."""

import errno
import os
import re
import shutil
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from surrogate.execution.audit import Access
from surrogate.execution.mirror import Mirror, is_numbered
from surrogate.execution.trial import Trial
from surrogate.execution.turns import TICK, Turns
from surrogate.simulators.data_files import DataFiles, Stamp, stamp_of
from surrogate.simulators.source import digest

#: In the user's folder, an edit looks like a program's writing. A file that this many runs in a row
#: have found unchanged is data: a solver that fails in 30% of its runs starts so in under 1%.
_RUNS_THAT_PROVE_DATA = 4
_COUNTING = 0.1  # seconds: ample for a run to write the counter that it has just opened


@dataclass
class Use:
    """One file, as one run has used it."""

    name: str
    #: Where the run has it: in the mirror, or at the user's own path.
    place: Path
    #: Its size and time of change when the run first came to it. None if it was not there.
    stamp: Stamp | None
    #: Its digest, if the run read it before anything wrote it.
    found: str | None = None
    appended: bool = False
    written: bool = False
    #: Whether a program or compiled code wrote it, and the run then read it.
    is_answer: bool = False
    #: Whether only a program or compiled code has had it, perhaps to write it.
    is_argument: bool = False
    #: How many runs in a row, up to this one, read it after a program that did not write it.
    suspicions: int = 0


class Footprint:
    """Hears a run's audit events. With no `mirror`, the run is made in the user's folder itself.

    `earlier` has the last use of each file that this slot's runs have read.
    """

    def __init__(
        self, files: DataFiles, mirror: Mirror | None, turns: Turns, earlier: dict[Path, Use]
    ) -> None:
        self._files, self._mirror, self._turns, self._earlier = files, mirror, turns, earlier
        self._began = time.time()
        #: For each program so far, when it started and a digest of all that led up to it.
        self._programs: list[tuple[float, str]] = []
        self._process: object = None
        self._trial = mirror and Trial(files, mirror, turns)
        self._uses: dict[Path, Use] = {}
        #: When its turn at each counter ends.
        self._counters: dict[Path, float] = {}
        self._ignored: set[Path] = set()
        self._temporary: list[Path] = []
        self._read: dict[str, str] = {}
        #: The names of files that it took for data, and that may be old answers.
        self.suspects: list[str] = []
        #: The environment variables that it has set, with their earlier values.
        self.variables: dict[str, str | None] = {}
        #: A file that a program wrote where another run may have done so at the same time.
        self.clash: Path | None = None
        #: Whether the mirror may have changed in ways that the run's events do not tell.
        self.needs_survey = False
        #: Whether it did, though the run started no program. Compiled code writes so.
        self.wrote_unseen = False

    def variable(self, name: str) -> None:
        self.variables.setdefault(name, os.environ.get(name))

    def file(self, path: str, access: Access) -> None:
        if located := self._locate(path, follow=access not in ("remove", "unlink")):
            original, place = located
            if access == "temporary":
                self._temporary.append(place)
            elif access == "code":
                self._ignored.add(original)
            elif access == "mkdir":
                if not place.exists():
                    self.needs_survey |= place != original
                    self._turns.take(place)
            elif access in ("compiled", "database"):
                if access == "database" and self._mirror and not self._mirror.has_changed(original):
                    self._mirror.share(original)  # it has locks of its own, for runs that add rows
                self._argument(path, access)
            else:
                self._open(original, place, not os.path.isabs(path), access)  # noqa: PTH117

    def program(self, words: list[str], folder: str, process: object) -> None:
        self._process = process
        self.needs_survey = True
        for counter in self._counters:
            self._turns.release(counter)
        self._files.catch_up()
        start, home = Path(folder).resolve(), self._files.folder
        if start == home and not self._mirror:
            self._turns.take(home)
        # As in `echo 1 > deck; /home/me/solver`, where there is no moment to lend the deck.
        redirects = re.compile(rf"(?s)>\s*[\w.].*[;&\n].*{re.escape(str(home))}/")
        if self._mirror and any(map(redirects.search, words)):
            self._files.note("turns")
        if start.is_relative_to(home) or self._files.fact("turns"):
            self._move_in()
        if words and "/" not in words[0]:
            words = [shutil.which(words[0]) or "", *words[1:]]
        for word in words:
            self._argument(os.path.join(folder, word))  # noqa: PTH118
        if trial := self._trial:
            trial.names_folder |= any(str(home) in word for word in words)
            trial.lend_decks()
            if self._files.fact("turns"):
                self._move_in()
            for path in [path for path, use in self._uses.items() if use.appended]:
                trial.copy_log(path)
        before = [given for _, given in self._programs[-1:]]
        given = repr([before, words, folder, *map(os.getenv, self.variables)])
        if getattr(process, "stdin", None) or any(use.written for use in self._uses.values()):
            given = uuid.uuid4().hex  # it may be fed this run's inputs
        self._programs.append((time.time(), digest(given)))

    def look_around(self) -> None:
        """Now and then, from another thread."""
        for path in [path for path, end in self._counters.items() if time.monotonic() > end]:
            self._turns.release(path)
        if self._mirror and self._trial:
            self._trial.end_if_decided()
            with self._turns.nobody_has(self._files.folder) as is_free:
                if is_free:
                    self._mirror.follow(self._files)

    def finish(self, survey: bool, succeeded: bool) -> dict[str, str]:
        """Pass what the run wrote on to the user's folder. Returns the data files that it read."""
        written: list[Path] = []
        if self._trial:
            self._trial.end(succeeded)
            self.clash = self.clash or self._trial.clash
        if self._mirror and survey:
            written, read = self._mirror.survey()
            for original in read:
                self._was_read(original, self._mirror.twin(original))
        elif mirror := self._mirror:
            written = [p for p, u in self._uses.items() if u.place != p and mirror.has_changed(p)]
        for original in written:
            self.wrote_unseen |= original not in self._uses and not self.needs_survey
            self._uses.setdefault(original, self._unseen(original))
        self._files.catch_up()
        for original, use in self._uses.items():
            if (use.is_argument or use.suspicions) and not succeeded:
                use.found = None  # it may be an output that the program never came to write
            self._judge(original, use)
        for original in written:
            self._publish(original)
        return self._read

    def stale_answer(self) -> str | None:
        """An old file that the run read after its program had failed, if it read no new one."""
        uses = self._uses.values()
        if getattr(self._process, "returncode", 0) and not any(use.is_answer for use in uses):
            return next((use.name for use in uses if use.suspicions == 1), None)
        return None

    def _was_read(self, original: Path, twin: Path) -> None:
        """Its access time tells of it, so the reader may be a program or compiled code."""
        place = twin.resolve()
        if place not in (twin, original) or original in self._ignored:
            return
        if self._files.belongs_to_user(original) and place.is_file() and place.stat().st_size:
            use = self._use(original, place, True)
            if place == twin or self._was_data(original) or not self._is_fresh(original, use):
                if not (use.found or use.written or use.appended):
                    use.found, use.is_argument = self._files.content(place), True
            elif use.written or not (use.appended or (use.found and not use.is_argument)):
                self._files.note("copied", str(original))  # it was written through its link
                self._files.note("made", use.name)
                if self._programs and not self._is_guarded(original):
                    self.clash = original

    def _was_data(self, original: Path) -> str | None:
        """Its digest, if it was to an earlier run. Then a change is an edit, and no run's work."""
        earlier = self._earlier.get(original)
        if earlier and earlier.suspicions:
            in_mirror = self._mirror and self._uses[original].place != original
            if in_mirror or earlier.suspicions < _RUNS_THAT_PROVE_DATA:
                return None
        return earlier.found if earlier else None

    def _locate(self, path: str, follow: bool = True) -> tuple[Path, Path] | None:
        """The user's own path for what the run calls `path`, and where that really is."""
        try:
            given = Path(path)
            place = given.resolve() if follow else given.parent.resolve() / given.name
        except OSError, ValueError:
            return None
        original = self._mirror.original(place) if self._mirror else place
        if any(place.is_relative_to(folder) for folder in self._temporary):
            return None
        return (original, place) if self._files.belongs_to_user(original) else None

    def _use(self, original: Path, place: Path, relative: bool) -> Use:
        if original not in self._uses:
            name = self._files.name(original, relative)
            self._uses[original] = Use(name, place, stamp_of(place))
        return self._uses[original]

    def _unseen(self, original: Path) -> Use:
        assert self._mirror
        return Use(self._files.name(original, True), self._mirror.twin(original), None)

    def _open(self, original: Path, place: Path, relative: bool, access: Access) -> None:
        mirror, name = self._mirror, self._files.name(original, relative)
        if not (original in self._uses and self._uses[original].written):
            access = self._as_log(original, place, name, access)
        if mirror and place != original:
            place = self._in_mirror(mirror, original, access)
        else:
            if access not in ("read", "append") or self._files.fact("rewritten", name):
                self._turns.take(original)
            if mirror and access == "read" and mirror.has_changed(original):
                self._move_in()
            elif mirror and access != "read" and original.is_relative_to(self._files.folder):
                mirror.share(original)  # its program may look for it in the current folder
        use = self._use(original, place, relative)
        if use.place != place == original:
            use.place, use.stamp = place, None
        if access in ("read", "update") and not (use.written or use.appended or use.is_answer):
            self._first_read(original, use)
        use.appended |= access == "append"
        use.written |= access not in ("read", "append")

    def _as_log(self, original: Path, place: Path, name: str, access: Access) -> Access:
        """Runs share what they append to. They share a counter too, and take brief turns at it."""
        files = self._files
        if access == "append" and self._trial and place != original:
            self._trial.try_log(original)
            if files.fact("turns"):
                self._move_in()
        files.catch_up()
        is_rewrite = access == "update" or (access == "write" and original in self._uses)
        if is_rewrite and _holds_a_count(place):
            files.note("rewritten", name)
            access = "append"
        if access == "append" and not files.fact("log", name):
            files.note("log", name, files.content(original) or "missing")
        if files.fact("log", name) and files.fact("rewritten", name):
            self._turns.take(original)
            self._counters[original] = time.monotonic() + _COUNTING
        return access

    def _in_mirror(self, mirror: Mirror, original: Path, access: Access) -> Path:
        """Make the twin what this access should find. Returns where the file then is."""
        files, twin = self._files, mirror.twin(original)
        use = self._uses.get(original) or self._unseen(original)
        self.needs_survey |= access in ("remove", "unlink")
        if self._trial and original in self._trial.logs:
            self._trial.check_log(original, access == "read")
        if use.written or mirror.has_changed(original):
            return twin
        files.catch_up()
        is_made = any(files.fact(kind, use.name) for kind in ("made", "answer", "rewritten", "log"))
        is_removed = mirror.had(original) and not twin.exists()
        if access == "remove":  # a flag that the run takes down, and none of its data
            if twin.is_file() and (use.appended or not (use.found or is_made)):
                with suppress(OSError):
                    original.unlink()
        elif access == "append" or (access == "read" and files.fact("log", use.name)):
            if original.parent.is_dir() and not (is_removed or files.fact("hidden", str(original))):
                mirror.share(original)
                return original
        elif access in ("read", "update") and not is_removed:
            may_be_own = self._programs and (files.fact("turns") or not is_made)
            if may_be_own and original not in self._earlier and self._is_recent(original):
                mirror.share(original)  # its program may have written it beside its own file
                return original
            with self._turns.nobody_has(files.folder) as is_free:
                if is_free and not files.fact("hidden", str(original)):
                    mirror.refresh(original)
        return twin

    def _first_read(self, original: Path, use: Use) -> None:
        if not use.place.is_file() or (use.found and not use.is_argument):
            return
        is_log = self._files.fact("log", use.name) and not self._files.fact("answer", use.name)
        if is_log and use.place == original:
            return
        was_data, use.is_argument = self._was_data(original), False
        if self._is_fresh(original, use) and not was_data:
            use.is_answer, use.found = True, None
            if self._trial and use.place == original and self._programs:
                self._trial.keeps_turn |= self._files.folder in self._turns.held
                self.clash = self.clash if self._is_guarded(original) else original
                if self.clash or self._trial.keeps_turn:
                    self._files.note("turns")
            if self._programs or use.place != original:
                self._note_answer(use)
        elif not self._is_up_to_date(use):
            if len(self._programs) >= float(self._files.fact("answer", use.name) or "inf"):
                raise FileNotFoundError(
                    errno.ENOENT, "This run did not write it, and an earlier one did", use.name
                )
            use.found, earlier = self._files.content(use.place), self._earlier.get(original)
            if self._programs and (not earlier or earlier.suspicions):
                use.suspicions = 1 + (earlier.suspicions if earlier else 0)
        use.stamp = stamp_of(use.place) if use.is_answer else use.stamp

    def _note_answer(self, use: Use) -> None:
        files, written = self._files, use.place.stat().st_ctime + TICK
        files.note("answer", use.name, str(len(self._programs)))
        writers = [given for started, given in self._programs if started < written]
        if (known := files.fact("recipe", use.name)) != "varies" and writers:
            recipe = f"{writers[-1]} {files.content(use.place)}"
            files.note("recipe", use.name, recipe if known in (None, recipe) else "varies")

    def _is_up_to_date(self, use: Use) -> bool:
        """As for `make`: a program that was given just what one of this run's was has made it."""
        self._files.catch_up()
        given, _, content = (self._files.fact("recipe", use.name) or "").partition(" ")
        repeated = any(given == ours for _, ours in self._programs)
        failed = getattr(self._process, "returncode", 0)
        return repeated and not failed and content == self._files.content(use.place)

    def _is_fresh(self, original: Path, use: Use) -> bool:
        """Whether the file was written during this run."""
        if self._mirror and use.place != original:
            return self._mirror.has_changed(original)
        if (stamp := stamp_of(original)) != use.stamp:
            return True
        if (earlier := self._earlier.get(original)) and earlier.stamp == stamp:
            return False
        return self._is_recent(original)

    def _is_recent(self, path: Path) -> bool:
        return path.is_file() and path.stat().st_ctime > self._began + self._turns.waited - TICK

    def _is_guarded(self, path: Path) -> bool:
        """Whether a turn that this run holds keeps all other runs away from `path`."""
        return not self._mirror or any(
            held in (path, self._files.folder)
            or (held.parent == path.parent and (is_numbered(path) or not is_numbered(held)))
            or (held in path.parents and is_numbered(held))
            for held in self._turns.held
        )

    def _argument(self, path: str, access: Access = "compiled") -> None:
        """A file that is named to compiled code is data if it stays as it is."""
        if not (located := self._locate(path)):
            return
        original, place = located
        if self._mirror and place == original and self._mirror.has_changed(original):
            self._move_in()
        name = self._files.name(original, relative := not os.path.isabs(path))  # noqa: PTH117
        is_missing = not os.path.lexists(place) and os.path.isdir(place.parent)  # noqa: PTH112
        is_file_name = bool(place.suffix[1:2].isalpha()) and " " not in place.name
        is_output = (is_missing and is_file_name) or self._files.fact("made", name)
        if is_output and access != "database" and place == original:
            self._turns.take(original)
        self.needs_survey |= is_missing and place != original
        if original not in self._uses and os.path.isfile(place):  # noqa: PTH113
            use = self._use(original, place, relative)
            if not (self._is_fresh(original, use) or self._files.fact("made", name)):
                use.found, use.is_argument = self._files.content(place), True

    def _move_in(self) -> None:
        """The run reaches its files by their full paths too. It goes on in the user's folder."""
        if not ((mirror := self._mirror) and (trial := self._trial)):
            return
        written = [path for path in mirror.survey()[0] if path not in trial.logs]
        if written or self._files.fact("turns"):
            self.needs_survey = trial.keeps_turn = True
            self._turns.take(self._files.folder)
            trial.take_back_decks(False)
            for path in written:
                self._turns.take(path)
                mirror.replace(path)
                mirror.share(path)
                self._uses.setdefault(path, self._unseen(path)).place = path
            os.chdir(mirror.original(Path.cwd()))

    def _judge(self, original: Path, use: Use) -> None:
        """Tell data from what runs write, and note which it is."""
        files, stamp = self._files, stamp_of(use.place)
        if use.appended and not use.written:
            return
        was_data = self._was_data(original)
        if stamp != use.stamp and not was_data and (use.is_argument or not use.written):
            use.found = None  # a program's output, or a database that runs add to
        if use.found and use.suspicions:
            self.suspects.append(use.name)
        if use.found or use.is_answer:
            self._earlier[original] = use
        if found := use.found or (use.written and was_data):
            origin = files.origin(use.name, found)
            if use.written and (left := files.content(use.place)):
                files.note("rewritten", use.name)
                files.note("origin", f"{use.name} {left}", origin)
            if use.found and not (files.fact("made", use.name) or files.fact("log", use.name)):
                self._read[use.name] = origin
        elif stamp and (use.written or use.is_answer or stamp != use.stamp):
            files.note("made", use.name)
            mirror = self._mirror
            if mirror and use.place != original and not (use.written or mirror.had(original)):  # noqa: SIM102
                if use.is_answer or use.place.stat().st_atime_ns > stamp[1]:  # it was read back
                    files.note("hidden", str(original))

    def _publish(self, path: Path) -> None:
        mirror, use = self._mirror, self._uses[path]
        assert mirror
        is_output = use.written or use.is_answer or self._files.fact("hidden", str(path))
        with suppress(PermissionError):
            if not is_output and mirror.is_log(path):
                return mirror.append(path)
            # If another run is at work on the user's copy, that run's version is the one to stay.
            with self._turns.nobody_has(path, self._files.folder) as is_free:
                if is_free or not path.exists():
                    mirror.replace(path)


def _holds_a_count(path: Path) -> bool:
    return (stamp_of(path) or (99,))[0] < 20 and path.read_bytes().strip().isdigit()
