"""Finding a user's function by name, and carrying it to other processes."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any, Self

import cloudpickle

from surrogate.errors import InputError, suggestion
from surrogate.simulators.base import cause_of
from surrogate.simulators.fingerprint import digest, is_users_file


class UserCode:
    """A callable that can be sent to a process that lacks this one's import path.

    It is unpacked on first use, so that a module missing on a worker fails a run, with its cause,
    and not the worker. One that was named in a study file is imported again there, since what it
    refers to (a compiled library, an open file) need not survive pickling.
    """

    def __init__(self, function: Callable[..., Any], origin: tuple[str, Path] | None = None):
        if not callable(function):
            raise InputError(f"{function!r} is not a function.")
        self.name: str = getattr(getattr(function, "func", function), "__name__", "simulator")
        self._function: Callable[..., Any] | None = function
        self._origin = origin
        self._packed = b""
        self._import_path: list[str] = []

    @classmethod
    def from_reference(cls, reference: str, base: Path) -> Self:
        base = base.absolute()
        return cls(_load(reference, base), (reference, base))

    @property
    def function(self) -> Callable[..., Any]:
        if self._function is None:
            sys.path += [folder for folder in self._import_path if folder not in sys.path]
            self._function = (
                _load(*self._origin) if self._origin else cloudpickle.loads(self._packed)
            )
        return self._function

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"_function": None}
        if self._function is not None:
            folders = [str(Path(folder).absolute()) for folder in sys.path]
            state["_import_path"] = [folder for folder in folders if is_users_file(folder)]
            state["_packed"] = b"" if self._origin else self._pack()
        return state

    def _pack(self) -> bytes:
        try:
            return bytes(cloudpickle.dumps(self._function))
        except Exception as error:
            raise InputError(
                f"{self.name} cannot be sent to the workers ({error}). Create that object inside "
                'the function, or pass executor="inline".'
            ) from None


def _load(reference: str, base: Path) -> Callable[..., Any]:
    place, _, name = str(reference).rpartition(":")
    if not place or not name:
        raise InputError(
            f'"{reference}" must name a file or module and a function in it, '
            'as in "beam.py:deflection" or "package.module:name".'
        )
    path = (base / Path(place).expanduser()).resolve()
    if place.endswith(".py") and not path.is_file():
        nearby = [file.name for file in path.parent.glob("*.py")]
        hint = suggestion(path.name, nearby) if nearby else ""
        raise InputError(f"There is no file {path}. {hint}".strip())
    folder = str(path.parent if place.endswith(".py") else base)
    if folder not in sys.path:
        sys.path.insert(0, folder)
    importlib.invalidate_caches()
    try:
        found: Any = _run_file(path) if place.endswith(".py") else importlib.import_module(place)
    except (Exception, SystemExit) as error:
        raise InputError(f"{place} could not be imported: {cause_of(error)}") from None
    for part in name.split("."):
        if not hasattr(found, part):
            known = [key for key in dir(found) if callable(getattr(found, key)) and key[0] != "_"]
            hint = suggestion(part, known) if known else "It defines no function."
            raise InputError(f'{place} has no "{part}". {hint}')
        found = getattr(found, part)
    if not callable(found):
        raise InputError(f"{reference} is a {type(found).__name__}, not a function.")
    return found  # type: ignore[no-any-return]


def _run_file(path: Path) -> ModuleType:
    """The file as it is now, under its own name unless another module has that."""
    name = path.stem
    rival = getattr(sys.modules.get(name), "__file__", None)
    taken = name in sys.modules and not (rival and is_users_file(rival))
    if taken or name in sys.stdlib_module_names:
        name = f"{name}_{digest(str(path))}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    # Not the usual loader: its cache of bytecode misses an edit within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    return module
