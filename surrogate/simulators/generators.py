"""The random generators that a function keeps between runs, and fresh draws from them for each run.

Every worker starts from a copy of such a generator, so all would make the same draws.
"""

import dis
import functools
import gc
import random
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from surrogate.simulators.source import is_users_file, nested

_KINDS = (np.random.BitGenerator, np.random.RandomState, random.Random)
_GLOBAL: list[Any] = [np.random.random.__self__, random.random.__self__]  # type: ignore[attr-defined]
_DRAWS = {"rvs", *dir(np.random.Generator), *dir(np.random.RandomState), *dir(random.Random)}
_DRAWS -= {name for name in _DRAWS if name.startswith("_")} | {"power"}  # mostly numpy.power
_SEEDINGS = {"default_rng", "RandomState", "Random", "seed"}
_CACHES = (type(functools.cache(int)), functools.cached_property)
_TESTS = {"POP_JUMP_IF_NONE", "POP_JUMP_IF_NOT_NONE", "IS_OP", "CONTAINS_OP", "TO_BOOL"}
_ONE_BUILD = threading.RLock()  # builds in several threads share the global generators


class Generators:
    """Those that a function can reach, and the global ones of numpy and of Python."""

    def __init__(self) -> None:
        self._runs = 0
        self._found: dict[int, Any] = {}
        self._saved: dict[int, Any] | None = None
        self._global_states: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A script's `np.random.seed(0)` is not run again on a worker, so its effect is sent."""
        return Generators, (), {"_global_states": [each.__getstate__() for each in _GLOBAL]}

    def reseed(self, function: Callable[..., Any], seed: int) -> None:
        """Give each a stream of its own from `seed`."""
        # Runs may create more, so look again, ever less often.
        parts = list(_reachable(function)) if self._runs.bit_count() < 2 else []
        for part in [*_GLOBAL, *parts]:
            if isinstance(part, _KINDS) and not isinstance(part, random.SystemRandom):
                self._found[id(part)] = part
        if (saved := self._saved) is not None:
            saved |= {n: g.__getstate__() for n, g in self._found.items() if n not in saved}
        self._runs += 1
        if self._runs == 1 and _draws_a_constant(parts):  # which must be the same on every worker
            for generator, state in zip(_GLOBAL, self._global_states, strict=False):
                generator.__setstate__(state)
        else:
            for number, generator in enumerate(self._found.values(), 1):
                _seed(generator, seed, number)

    @contextmanager
    def preserved(self) -> Iterator[None]:
        """All that are reseeded meanwhile get their states back."""
        with _ONE_BUILD:
            saved: dict[int, Any] = {}
            self._saved = saved
            try:
                yield
            finally:
                self._saved = None
                for key, state in saved.items():
                    self._found[key].__setstate__(state)


def _seed(generator: Any, seed: int, number: int) -> None:
    """With `number`, no stream repeats another, or one that the function starts from its `seed`."""
    if isinstance(generator, random.Random):
        generator.seed(number << 32 | seed)
    elif isinstance(generator, np.random.RandomState):
        generator.seed([seed, number])
    else:
        type(generator).__init__(generator, [seed, number])  # which renews `spawn`'s streams, too


def _reachable(start: object) -> Iterator[object]:
    """What `start` refers to, in a fixed order, without entering the code of libraries."""
    seen, waiting = {id(start): start}, [start]
    while waiting:
        yield (item := waiting.pop())
        for part in _parts(item):
            if id(part) not in seen and type(part) not in (str, float, int):
                seen[id(part)] = part
                waiting.append(part)


def _parts(item: object) -> list[object]:
    kind = type(item)
    if isinstance(item, FunctionType):
        parts: list[object] = [item.__closure__, item.__defaults__, item.__kwdefaults__, vars(item)]
        if is_users_file(item.__code__.co_filename):
            modules = sys.modules
            for name in sorted(_names(item)):
                parts += [item.__globals__.get(name), modules.get(name)]
        return parts
    if issubclass(kind, ModuleType):
        is_users = is_users_file(vars(item).get("__file__") or "<frozen>")
        return [v for name, v in vars(item).items() if is_users and not name.startswith("__")]
    if issubclass(kind, type):
        home = sys.modules.get(str(getattr(item, "__module__", "")))
        is_library = home and home.__name__ != "__main__" and not _parts(home)
        return [] if is_library else [*vars(item).values(), *item.__bases__]  # type: ignore[attr-defined]
    return [] if issubclass(kind, _KINDS) else gc.get_referents(item)


def _names(function: FunctionType) -> set[str]:
    return {name for code in nested(function.__code__) for name in code.co_names}


def _draws_a_constant(parts: list[object]) -> bool:
    """Whether a draw is made by a cached function, or in code like `if x is None: x = ...`."""
    once = [_names_within(part) for part in parts if isinstance(part, _CACHES)]
    callables = [part for part in parts if isinstance(part, FunctionType | type)]
    for function in _users_functions(parts):
        for names in _names_on_first_use(function):
            once.append(names | _names_within([c for c in callables if c.__name__ in names]))
    return any(names & _DRAWS and not names & _SEEDINGS for names in once)


def _names_within(start: object) -> set[str]:
    return set[str]().union(*map(_names, _users_functions(_reachable(start))))


def _users_functions(parts: Iterable[object]) -> list[FunctionType]:
    return [p for p in parts if type(p) is FunctionType and is_users_file(p.__code__.co_filename)]


def _names_on_first_use(function: FunctionType) -> Iterator[set[str]]:
    """For each lasting variable that is tested and then set, the names that are used in between."""
    steps = [s for s in dis.get_instructions(function) if s.opname != "EXTENDED_ARG"]
    names = [
        step.argval if isinstance(step.argval, str) and "FAST" not in step.opname else ""
        for step in steps
    ]
    tested: dict[str, int] = {}
    for i, step in enumerate(steps):
        if step.opname in _TESTS:
            tested |= dict.fromkeys(filter(None, names[max(0, i - 3) : i]), i)
        elif step.opname.startswith("STORE_"):
            target = names[i - 2] if step.opname == "STORE_SUBSCR" else names[i]
            if target in tested:
                inner = [s.argval for s in steps[tested[target] : i] if type(s.argval) is CodeType]
                yield set(names[tested[target] : i]).union(*(code.co_names for code in inner))
