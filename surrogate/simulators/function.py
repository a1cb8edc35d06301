"""A Python function as the simulator."""

import copy
import inspect
import tempfile
import uuid
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from surrogate.errors import InputError, suggestion
from surrogate.runs import Request
from surrogate.simulators.base import Simulator
from surrogate.simulators.data_files import DataFiles
from surrogate.simulators.fingerprint import fingerprint, tracing_runs
from surrogate.simulators.generators import Generators
from surrogate.simulators.released import released_digest
from surrogate.simulators.source import digest
from surrogate.simulators.user_code import UserCode

if TYPE_CHECKING:  # importing it would slow the start of every worker
    from surrogate.inputs import Inputs

Parameter = inspect.Parameter


class Function(Simulator):
    """Calls a function with each input by name, and with `seed` if it has such a parameter."""

    def __init__(self, function: Callable[..., Any] | UserCode) -> None:
        self._code = function if isinstance(function, UserCode) else UserCode(function)
        self._seed_is_given = "seed" in getattr(self.function, "keywords", ())  # by a partial
        self._input_names: set[str] = set()
        self.data_files = DataFiles(Path.cwd(), self._code.folder())
        self._generators = Generators()

    @classmethod
    def from_reference(cls, function: str, base: Path | str = ".") -> Self:
        """The function named by "beam.py:deflection" or "package.module:name"."""
        return cls(UserCode.from_reference(function, Path(base)))

    @property
    def function(self) -> Callable[..., Any]:
        return self._code.function

    @cached_property
    def _kinds(self) -> dict[str, Any]:
        return {name: parameter.kind for name, parameter in self._parameters().items()}

    def _parameters(self) -> dict[str, Parameter]:
        try:
            return dict(inspect.signature(self.function).parameters)
        except ValueError:  # compiled functions need not state their parameters
            return {"inputs": Parameter("inputs", Parameter.VAR_KEYWORD)}

    @property
    def seeded(self) -> bool:
        return "seed" in self._kinds and not self._seed_is_given

    def fingerprint(self) -> dict[str, str]:
        return fingerprint(self.function, self._input_names)

    def changes_since(self, old: dict[str, str], new: dict[str, str]) -> list[str]:
        if old.keys() != {"function"}:
            # A name comes or goes only with a change to the code that uses it.
            changed = super().changes_since(old, new)
            return [name for name in changed if name in old and name in new] or changed
        if released_digest(self.function) == old["function"]:
            return []
        return [
            "the function, or perhaps nothing: release 0.1.0 made this store, and kept too little "
            "to tell if a function makes a dataclass or alters an object outside itself"
        ]

    def tracing_runs(self) -> AbstractContextManager[None]:
        return tracing_runs(self.function, self._input_names)

    def prepare(self, inputs: Inputs, folder: Path | None) -> Self:
        parameters, names = self._parameters(), list(inputs.variables)
        collectors = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
        named = [name for name, kind in self._kinds.items() if kind not in collectors]
        unfilled = [name for name in named if name not in (*names, "seed")]
        place = f"{self._code.name}({', '.join(named)})"
        example = f"def {self._code.name.replace('<lambda>', 'f')}({', '.join(names[:8])})"
        if Parameter.VAR_KEYWORD not in self._kinds.values():
            for name in names:
                if name not in named:
                    raise InputError(
                        f'{place} has no parameter for the input "{name}". '
                        + (f"{suggestion(name, unfilled)} " if unfilled else "")
                        + f"Inputs are passed by name, as to {example}."
                    )
        for name in unfilled:
            if parameters[name].default is Parameter.empty:
                raise InputError(
                    f'{place} needs "{name}", which is not among the inputs '
                    f"({', '.join(names[:20])}). Add it to them, or give it a default value."
                )
        if inspect.iscoroutinefunction(self.function) or inspect.isgeneratorfunction(self.function):
            raise InputError(f"{place} must return its outputs, with no async and no yield.")
        ready = copy.copy(self)
        ready._seed_is_given |= "seed" in names
        ready._input_names = set(names)
        if folder is None:
            notes = Path(tempfile.gettempdir(), f"surrogate-{uuid.uuid4().hex}.jsonl")
            weakref.finalize(ready, notes.unlink, missing_ok=True)
        else:
            notes = folder.absolute() / f"written-{digest(repr(ready.fingerprint()))}.jsonl"
        ready.data_files = DataFiles(Path.cwd(), self._code.folder(), notes)
        ready._generators = Generators()
        return ready

    def load(self) -> None:
        self._code.load()

    def in_users_process(self) -> AbstractContextManager[None]:
        return self._generators.preserved()

    def run(self, request: Request) -> Any:
        self._generators.reseed(self.function, request.seed)
        values = {**request.values, "seed": request.seed} if self.seeded else request.values
        if Parameter.POSITIONAL_ONLY not in self._kinds.values():
            return self.function(**values)
        values = dict(values)
        leading = [
            values.pop(name, parameter.default)
            for name, parameter in self._parameters().items()
            if parameter.kind is Parameter.POSITIONAL_ONLY
        ]
        return self.function(*leading, **values)
