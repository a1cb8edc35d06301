"""Telling a live process from a dead one, on this host or another, by a file that it touches."""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

BEAT = 1.0  # seconds between touches
SILENCE = 20.0  # after this many seconds without one, a process on another host is dead


class Heartbeat:
    """Calls `touch` every BEAT seconds until stopped."""

    def __init__(self, touch: Callable[[], object]) -> None:
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._beat, args=(touch,), daemon=True)
        self._thread.start()

    def _beat(self, touch: Callable[[], object]) -> None:
        while not self._stopped.wait(BEAT):
            with suppress(OSError):  # a file system that stalls may come back
                touch()

    def stop(self) -> None:
        self._stopped.set()
        self._thread.join()


def file_clock(folder: Path) -> float:
    """The time by the clock that stamps this folder's files. Over NFS that is the server's."""
    os.utime(folder)
    return folder.stat().st_ctime


def is_alive(file: Path, host: str, pid: int, original: str, silence: float) -> bool:
    """Whether a live process owns `file`, which it made at the path `original`.

    `silence` is the seconds since the file was last touched. A copy has no owner: on another host
    it falls silent, and on this one it is not the original.
    """
    if host != socket.gethostname():
        return silence < SILENCE
    with suppress(OSError):  # the store may have been moved, or be mounted elsewhere for us
        # Devices are not compared, since a share that is mounted twice has two.
        if file.stat().st_ino != Path(original).stat().st_ino:
            return False
    import psutil

    try:
        process = psutil.Process(pid)
        # A process that began after the last touch has only inherited the number.
        age = time.time() - process.create_time()
        return bool(process.status() != "zombie" and age > silence - 2)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
