"""Python's audit events (PEP 578), reduced to the files and programs that a run uses."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import CodeType, FrameType
from typing import Any, Literal, Protocol

#: "update" opens a file to change a part. "remove" and "unlink", which also replaces, act on a name
#: and not on its file. "compiled" and "database" open it in a way that Python cannot see.
type Opening = Literal["read", "append", "write", "update", "code", "compiled", "database"]
type Access = Opening | Literal["remove", "unlink", "mkdir", "temporary"]

#: Their reads are of source code, which the fingerprint covers.
_CODE_READERS = ("importlib._bootstrap", "_frozen_importlib", "zipimport", "tokenize", "linecache")
#: These open their first argument in compiled code: netCDF4, h5py, xarray, pandas and pyarrow.
_COMPILED_READERS = {
    *("Dataset", "File", "open_dataset", "open_dataarray", "load_dataset", "load_dataarray"),
    *("read_hdf", "HDFStore", "read_table"),
}
_READER_TOOL = 3  # of sys.monitoring, in which 0, 1, 2 and 5 have other owners
_SHELL_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s;&|<>()='"]+)""")


class Listener(Protocol):
    def file(self, path: str, access: Access) -> None: ...

    def program(self, words: list[str], folder: str, process: object) -> None: ...

    def variable(self, name: str) -> None: ...


_listener: Listener | None = None
_process = 0
_deaf: set[int | None] = set()
#: Threads of our own, which are no part of any run.
unheard: set[int] = set()
#: Held while a listener hears an event.
hearing = threading.RLock()


@contextmanager
def listening(listener: Listener, shares_process: bool) -> Iterator[None]:
    """If the run `shares_process`, the threads that were there before it are none of its own."""
    global _listener, _process, _deaf
    _install()
    sys.monitoring.set_events(_READER_TOOL, sys.monitoring.events.CALL)
    outer = _listener, _process, _deaf  # a simulator may itself call `build`
    others = {thread.ident for thread in threading.enumerate()} if shares_process else set()
    _listener, _process, _deaf = listener, os.getpid(), others - {threading.get_ident()}
    try:
        yield
    finally:
        _listener, _process, _deaf = outer


@cache
def _install() -> None:
    """Once, since an audit hook cannot be removed."""
    sys.addaudithook(_hear)
    sys.monitoring.use_tool_id(_READER_TOOL, "surrogate")
    sys.monitoring.register_callback(_READER_TOOL, sys.monitoring.events.CALL, _on_call)


def stop_monitoring() -> None:
    if sys.monitoring.get_tool(_READER_TOOL) == "surrogate":
        sys.monitoring.set_events(_READER_TOOL, 0)


def _on_call(code: CodeType, offset: int, called: object, first: object) -> object:
    """A call of anything else is reported once and then runs at full speed."""
    is_plain = type(called).__name__ in ("type", "function", "cython_function_or_method", "ABCMeta")
    if is_plain and getattr(called, "__name__", None) in _COMPILED_READERS:
        _hear("ctypes.dlopen", (first,))  # which is also a file that compiled code opens
        return None
    return sys.monitoring.DISABLE


def _hear(event: str, arguments: tuple[Any, ...]) -> None:
    listener = _listener
    if listener is None or event not in _EVENTS:
        return
    if (thread := threading.get_ident()) in _deaf or thread in unheard or os.getpid() != _process:
        return
    _deaf.add(thread)  # the listener opens files, too
    try:
        with hearing:
            _EVENTS[event](listener, *arguments)
    finally:
        _deaf.discard(thread)


def _file(listener: Listener, path: object, access: Access, folder: int | None = -1) -> None:
    if isinstance(path, str | bytes | os.PathLike) and folder in (-1, None):
        listener.file(os.fsdecode(path), access)


def _open(listener: Listener, path: object, mode: object, flags: int) -> None:
    access: Access = "read"
    if flags & (os.O_TRUNC | os.O_EXCL):
        access = "write"
    elif flags & os.O_APPEND or flags & os.O_ACCMODE == os.O_WRONLY:
        access = "append"
    elif flags & os.O_RDWR:
        access = "update"
    elif _module_of(sys._getframe(2)).startswith(_CODE_READERS):
        access = "code"
    _file(listener, path, access)


def _program(listener: Listener, command: Any, folder: Any = None, variables: Any = None) -> None:
    pieces = [command] if isinstance(command, str | bytes | os.PathLike) else command
    words = [os.fsdecode(piece) for piece in pieces]
    words += ["".join(found) for word in words for found in _SHELL_WORD.findall(word)]
    words += sorted(f"{n}={v}" for n, v in (variables or {}).items() if os.getenv(str(n)) != v)
    caller = sys._getframe(3)  # the event does not name its Popen, whose exit code will be wanted
    process = caller.f_locals.get("self") if _module_of(caller) == "subprocess" else None
    listener.program(list(dict.fromkeys(words)), os.fsdecode(folder or "."), process)


def _variable(listener: Listener, name: bytes, *_: object) -> None:
    """A module is imported once, so what it sets has to stay."""
    frame: FrameType | None = sys._getframe()
    while frame and not _module_of(frame).startswith("surrogate.simulators"):
        if frame.f_code.co_name == "_find_and_load":
            return
        frame = frame.f_back
    listener.variable(os.fsdecode(name))


def _module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


_EVENTS: dict[str, Any] = {
    "open": _open,
    "sqlite3.connect": lambda to, path: _file(to, path, "database"),
    "ctypes.dlopen": lambda to, path: _file(to, path, "compiled"),
    "os.remove": lambda to, path, folder: _file(to, path, "remove", folder),
    "os.rename": lambda to, _, path, __, folder: _file(to, path, "unlink", folder),
    "shutil.rmtree": lambda to, path, folder: _file(to, path, "unlink", folder),
    "os.mkdir": lambda to, path, _, folder: _file(to, path, "mkdir", folder),
    "tempfile.mkdtemp": lambda to, path: _file(to, path, "temporary"),
    "tempfile.mkstemp": lambda to, path: _file(to, path, "temporary"),
    "subprocess.Popen": lambda to, _, *arguments: _program(to, *arguments),
    "os.system": lambda to, command: _program(to, command),
    "os.putenv": _variable,
    "os.unsetenv": _variable,
}
