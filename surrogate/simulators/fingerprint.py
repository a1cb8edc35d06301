"""A digest of a Python function that changes when its answers may have, and otherwise does not.

It covers the function's code and defaults, and the constants, helpers and objects of the user's
that it reaches. It leaves out comments, layout, the folder that the code is in, the insides of
installed libraries, and state: whatever the code itself changes as it runs.
"""

import hashlib
import inspect
import re
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from enum import Enum
from functools import cached_property, partial
from numbers import Number
from pathlib import Path, PurePath
from types import FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from surrogate.saved import Saved
from surrogate.simulators import mutation, source
from surrogate.simulators.mutation import Route

DEEPEST = 60  # references followed in a row, to stay within Python's limit on recursion
LARGEST_ARRAY = 500_000_000  # bytes; a larger one is likely a file, too slow to read at each start
_MISSING = object()
_PLAIN = (Number, bytes, range, slice, Enum, np.generic, timedelta, re.Pattern)
_INTERPOLATED = ("x", "y", "t", "c", "grid", "points", "values")
_MAKING = {"__init__", "__post_init__", "__new__"}
_BOOKKEEPING = {
    *("__repr__", "__str__", "__eq__", "__hash__", "__setattr__", "__delattr__"),
    *("__getstate__", "__setstate__", "__annotate_func__"),
}


def code_digest(function: Any) -> str:
    reach = _Reach(function)
    # A pass may learn that something is state, or is used, only after it has gone by it.
    while True:
        known = len(reach.state), len(reach.mentioned)
        reach.seen.clear()
        text = reach.describe(function, 0)
        if known == (len(reach.state), len(reach.mentioned)):
            return source.digest(text)


class _Reach:
    """Describes, as text, all that a function reaches."""

    def __init__(self, root: Any) -> None:
        #: (id of a container, key) for each slot that holds state. The key `...` means them all.
        self.state: set[tuple[int, Any]] = set()
        #: Names in the code so far. Other members of a module or class are never used.
        self.mentioned: set[str] = set()
        self.seen: dict[tuple[int, int], Any] = {}
        while (inner := _wrapped(root)) is not None:
            root = inner
        self.package = str(getattr(root, "__module__", "")).partition(".")[0]
        filename = getattr(getattr(root, "__code__", None), "co_filename", "")
        filename = filename or getattr(sys.modules.get(self.package), "__file__", None) or ""
        self.home = Path(filename).absolute().parent if Path(filename).is_file() else Path.cwd()

    def describe(self, value: Any, depth: int, owner: Any = None) -> str:
        if isinstance(value, str | PurePath):
            return self._text(str(value))
        if value is None or isinstance(value, _PLAIN):
            return str(value)
        if depth > DEEPEST or (id(value), ...) in self.state:
            return "state"
        if isinstance(value, tuple):
            return self._slots(value, enumerate(value), depth)
        if isinstance(value, set | frozenset):
            return repr(sorted(self.describe(item, depth + 1) for item in value))
        if (id(value), id(owner)) in self.seen:
            return "again"
        self.seen[id(value), id(owner)] = value  # held, so that no other object takes its id
        if isinstance(value, list):
            if len(value) > 1000 and set(map(type, value)) <= {int, float}:
                return self._array(value, depth)
            return self._slots(value, enumerate(value), depth)
        # Other mappings may be live views: of the environment, of a file, of another process.
        if isinstance(value, dict | MappingProxyType) or (
            _library(value) == "xarray" and isinstance(value, Mapping)
        ):
            return self._slots(value, value.items(), depth)
        if _library(value) == "scipy" and hasattr(value, "tocoo"):
            return self.describe((value.shape, *value.tocoo().coords, value.tocoo().data), depth)
        if _library(value) in ("numpy", "pandas", "xarray") and hasattr(type(value), "__array__"):
            return self._array(value, depth)
        return self._code_or_object(value, depth + 1, owner)

    def _code_or_object(self, value: Any, depth: int, owner: Any) -> str:
        if isinstance(value, partial):
            given: dict[Any, Any] = dict(enumerate(value.args)) | value.keywords
            for parameter, *keys in self._changed_arguments(value.func, ()):
                self._mark(given.get(parameter), keys)
            return self.describe((value.func, value.args, value.keywords), depth)
        if isinstance(value, MethodType):
            method = self.describe(value.__func__, depth, value.__self__)
            return method + self.describe(value.__self__, depth)
        if isinstance(value, FunctionType) and self._is_users(value):
            return self._function(value, depth, owner)
        if (inner := _wrapped(value)) is not None and not self._is_users(type(value)):
            return self.describe(inner, depth, owner)
        if isinstance(value, ModuleType):
            return self._members(value, value, depth) if self._is_users(value) else value.__name__
        if isinstance(value, type) and self._is_users(value):
            return self._members(value, value, depth)
        if self._is_users(type(value)) or isinstance(value, SimpleNamespace | Namespace | Saved):
            return self._instance(value, depth)
        if type(value).__name__.endswith("_frozen") and hasattr(value, "kwds"):  # scipy.stats
            return self.describe((value.dist.name, value.args, value.kwds), depth)
        if str(type(value).__module__).startswith("scipy.interpolate"):
            return self.describe(tuple(getattr(value, n, None) for n in _INTERPOLATED), depth)
        named = value if inspect.isroutine(value) or isinstance(value, np.ufunc) else type(value)
        return str(getattr(value if isinstance(value, type) else named, "__name__", ""))

    def _function(self, function: FunctionType, depth: int, owner: Any) -> str:
        code, scope = function.__code__, _scope(function)
        self.mentioned |= {name for inner in source.nested(code) for name in inner.co_names}
        volatile = mutation.volatile_names(source.parsed(code.co_filename)[0])
        for name in (mutation.rebound_names(code) | volatile) & scope.keys():
            self.state.add((id(scope[name][0]), name))
        variables = {name: value for name, (_, value) in scope.items()} | _defaults(function)
        if owner is not None and code.co_argcount:
            variables[code.co_varnames[0]] = owner
        for name, *keys in self._changes(function, ()):
            self._mark(variables.get(name), keys)
        node = source.definition(code)
        parts = [source.canonical(node.body) if node else source.operations(code)]
        parts += code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        parts.append(self._slots(None, _defaults(function).items(), depth))
        parts.append(self._members(function, None, depth))
        for name, (holder, value) in sorted(scope.items()):
            if (id(holder), name) not in self.state:
                parts.append(f"{name}={self.describe(value, depth)}")
        if node:
            folders = [self.home, *(Path(p) for p in sys.path if source.is_users_file(p))]
            files = source.imported_files(node, folders)
            parts += [
                source.file_digest(f) for f in files if source.is_users_file(str(f.resolve()))
            ]
        return source.digest(repr(parts))

    def _changes(self, function: FunctionType, callers: tuple[Any, ...]) -> list[Route]:
        scope = _scope(function)

        def changed_by(route: Route) -> list[Route]:
            callee = scope.get(route[0], (None, None))[1]
            for key in route[1:]:
                callee = _member(callee, key)
            return self._changed_arguments(callee, (*callers, function))

        if (node := source.definition(function.__code__)) is None:
            return mutation.possibly_changed_routes(function.__code__, changed_by)
        return mutation.changed_routes(node, changed_by)

    def _changed_arguments(self, callee: Any, callers: tuple[Any, ...]) -> list[Route]:
        """What `callee` changes in place, from each parameter's name and from its position."""
        if not isinstance(callee, FunctionType) or not self._is_users(callee) or len(callers) > 2:
            return []
        names = callee.__code__.co_varnames[: callee.__code__.co_argcount]
        routes = [route for route in self._changes(callee, callers) if route[0] in names]
        return routes + [(names.index(name), *keys) for name, *keys in routes]

    def _mark(self, holder: Any, keys: list[Any]) -> None:
        """Note as state what lies at the end of `keys`, or all of a container if that is unsure."""
        for position, key in enumerate(keys):
            if holder is None or key is ... or isinstance(holder, np.ndarray):
                if isinstance(holder, list | dict | set | np.ndarray):
                    self.state.add((id(holder), ...))
                return
            if position == len(keys) - 1:
                self.state.add((id(holder), key))
                if isinstance(holder, ModuleType):
                    self.state.add((id(vars(holder)), key))
            elif (inner := _member(holder, key)) is not _MISSING:
                holder = inner
            else:  # it is made on first use
                self.state.add((id(holder), key))
                return

    def _instance(self, value: Any, depth: int) -> str:
        kind = type(value)
        names = {*getattr(value, "__dict__", ()), *getattr(kind, "__slots__", ())}
        fields = [
            (name, getattr(value, name, None))
            for name in sorted(names)
            if not isinstance(getattr(kind, name, None), cached_property) and name[:2] != "__"
        ]
        return self._members(kind, value, depth) + self._slots(value, fields, depth)

    def _members(self, holder: Any, owner: Any, depth: int) -> str:
        """The members of a module, class or function that the code names or Python calls."""
        parts = []
        for layer in filter(self._is_users, getattr(holder, "__mro__", [holder])):
            for name, member in sorted(vars(layer).items()):
                if name.startswith("__"):
                    # An instance's fields already show what its constructor did.
                    idle = name in _BOOKKEEPING or (name in _MAKING and owner is not holder)
                    used = isinstance(member, FunctionType) and not idle
                else:
                    used = name in self.mentioned
                if used and not self.state & {(id(x), name) for x in (layer, vars(layer), owner)}:
                    bound = owner if isinstance(layer, type) and name not in _MAKING else None
                    parts.append(f"{name}={self.describe(member, depth, bound)}")
        return repr(parts)

    def _slots(self, holder: Any, items: Any, depth: int) -> str:
        return repr(
            [
                (self.describe(key, depth + 1), self.describe(item, depth + 1))
                for key, item in items
                if (id(holder), key) not in self.state
            ]
        )

    def _array(self, value: Any, depth: int) -> str:
        if getattr(value, "nbytes", 0) > LARGEST_ARRAY:
            return str(value.shape)
        array = np.asarray(value)
        if array.dtype.hasobject:
            return self.describe(array.tolist(), depth)
        if array.dtype == float:
            # A computed constant may differ in its last bits from one machine to another.
            array = (array.view(np.int64) + 2**11) >> 12
        return f"{array.shape}{hashlib.sha256(array.tobytes()).hexdigest()}"

    def _text(self, text: str) -> str:
        """Text as it is, but paths in or above the code's own folder as if that had not moved."""
        if text.startswith("/") and Path(text) in self.home.parents:
            return "'..'"
        return repr(text.replace(str(self.home), ".") if self.home.name else text)

    def _is_users(self, thing: Any) -> bool:
        name = thing.__name__ if isinstance(thing, ModuleType) else str(thing.__module__)
        if isinstance(thing, FunctionType):
            filename = thing.__code__.co_filename
            name = str(thing.__globals__.get("__name__"))  # functools.wraps alters __module__
        else:
            filename = getattr(sys.modules.get(name), "__file__", None) or ""
        package = name.partition(".")[0]
        if package in sys.stdlib_module_names and not (filename and source.is_users_file(filename)):
            return False
        return package == self.package or source.is_users_file(filename)


def _library(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


def _wrapped(value: Any) -> Any:
    """The function inside a partial, a method, a property, a cache or numba's compiler."""
    if isinstance(value, partial | cached_property):
        return value.func
    if isinstance(value, MethodType | staticmethod | classmethod):
        return value.__func__
    if isinstance(value, property):
        return value.fget
    if isinstance(value, np.vectorize):
        return value.pyfunc
    return None if isinstance(value, type) else getattr(value, "__dict__", {}).get("__wrapped__")


def _scope(function: FunctionType) -> dict[str, tuple[Any, Any]]:
    """For each outer variable that `function` uses: the globals or cell it is in, and its value."""
    code, outer = function.__code__, function.__globals__
    scope: dict[str, tuple[Any, Any]] = {
        name: (outer, outer.get(name)) for name in source.global_names(code) if name[:2] != "__"
    }
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # a cell is empty until its variable is first assigned
            scope[name] = (cell, cell.cell_contents)
    return scope


def _defaults(function: FunctionType) -> dict[str, Any]:
    names = function.__code__.co_varnames[: function.__code__.co_argcount]
    positional = zip(names[::-1], (function.__defaults__ or ())[::-1], strict=False)
    return dict(positional) | (function.__kwdefaults__ or {})


def _member(holder: Any, key: Any) -> Any:
    """holder[key] or holder.key, without running any of the user's code."""
    if isinstance(holder, dict):
        return holder.get(key, _MISSING)
    if isinstance(holder, list | tuple) and isinstance(key, int):
        return holder[key] if key < len(holder) else _MISSING
    return inspect.getattr_static(holder, key, _MISSING) if isinstance(key, str) else _MISSING
