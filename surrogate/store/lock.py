"""One writer at a time, also over NFS. A dead writer's lock is broken."""

import logging
import socket
import time
from contextlib import suppress
from pathlib import Path

from flufl.lock import Lock, NotLockedError, TimeOutError

from surrogate.errors import BuildError, InputError
from surrogate.store.liveness import BEAT, Heartbeat, is_alive

# flufl.lock keeps its expiry as the file's modification time. It is put far off, because whether a
# holder is dead is judged here, by `is_alive`.
_LIFETIME = 30 * 86_400
_SEPARATOR = "\x1f"  # between the fields of the claim's name, which begins with the user's path
logging.getLogger("flufl.lock").addHandler(logging.NullHandler())


class WriterLock:
    """Waits up to `patience` seconds for a live holder."""

    def __init__(self, file: Path, store: Path, patience: float = 0) -> None:
        self._store, self._file = store, file
        self._lock = Lock(str(file), lifetime=_LIFETIME, separator=_SEPARATOR)
        deadline = time.monotonic() + patience
        while True:
            with suppress(TimeOutError):
                self._lock.lock(timeout=0)
                break
            holder = self._live_holder()
            if holder and time.monotonic() >= deadline:
                raise InputError(
                    f"{store} is in use by another build ({holder}). Wait for it, stop it, or "
                    "name another store. `surrogate status` shows how far it is."
                )
            time.sleep(0.05)
        self._heartbeat = Heartbeat(lambda: self._lock.is_locked)

    def check(self) -> None:
        if not self._lock.is_locked:
            raise BuildError(
                f"{self._store} was removed, or another build took it over while this one stood "
                "still. This one stops, and writes no more."
            )

    def release(self) -> None:
        self._heartbeat.stop()
        self._lock.unlock(unconditionally=True)

    def _live_holder(self) -> str | None:
        """Names the holder, or breaks a dead one's lock."""
        claim, first = self._claim(), holder(self._file)
        while (current := holder(self._file)) and first and current[:2] == first[:2]:
            host, pid, touched = current
            # Another host's process shows that it lives only by touching the lock again.
            if host == socket.gethostname() or touched != first[2]:
                return f"process {pid} on {host}"
            time.sleep(BEAT / 4)
        if current or claim is None or claim != self._claim():
            return None  # it was released, or has changed hands: look again
        with suppress(FileNotFoundError):
            self._file.unlink()
            self._file.with_name(claim or self._file.name).unlink()
        return None

    def _claim(self) -> str | None:
        """The name of the holder's own file, which no other holder shares."""
        with suppress(FileNotFoundError):
            return Path(self._file.read_text()).name
        return None


def holder(file: Path) -> tuple[str, int, float] | None:
    """The host, process and last touch of the lock's holder, if it seems to be alive."""
    try:
        lock = Lock(str(file), separator=_SEPARATOR)
        host, pid, _ = lock.details
        status = file.stat()
    except (NotLockedError, FileNotFoundError):
        return None
    host = socket.gethostname() if host == lock.hostname else host
    touched = status.st_mtime - _LIFETIME
    copied = status.st_nlink < 2  # a copy of a store has lost the hard link to the claim
    return (host, pid, touched) if not copied and is_alive(host, pid, touched) else None
