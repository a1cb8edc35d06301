"""The form of a study file. The classes that it names check their own values."""

import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from surrogate.config.document import at, construct, read_toml, with_known_keys
from surrogate.config.inputs import pairs_in, variables_in
from surrogate.emulator.markers import as_failure_values
from surrogate.errors import InputError, joined, nearest_name, path_of, quoted, suggestion
from surrogate.inputs import Inputs
from surrogate.simulators.base import Simulator
from surrogate.simulators.catalogue import KINDS, as_simulator

_AS_WRITTEN = ("budget", "tolerance", "workers", "batch", "seed", "replicates", "executor")
_NUMBER = Field(None, description="a number, without quotes")
_METHOD = Field(None, description='a name, or a table with "name" and its settings')


class StudyFile(BaseModel):
    """Each description completes the sentence "... must be"."""

    model_config = ConfigDict(strict=True)

    inputs: dict[str, Any] = Field({}, description="a table: [inputs], then a line for each input")
    simulator: dict[str, Any] | str | None = Field(None, description="a table: [simulator]")
    slurm: dict[str, Any] | None = Field(None, description="a table: [slurm]")
    goal: dict[str, Any] | None = Field(
        None, description='a table: [goal], then a line such as probability = "stress > 300"'
    )
    correlation: Any = None
    budget: int | float | None = _NUMBER
    tolerance: int | float | None = _NUMBER
    workers: int | float | None = _NUMBER
    batch: int | float | None = _NUMBER
    seed: int | float | None = _NUMBER
    replicates: int | float | str | None = Field(None, description='a number, or "auto"')
    timeout: int | float | str | None = Field(None, description='a length of time, such as "10m"')
    model: str | dict[str, Any] | None = _METHOD
    design: str | dict[str, Any] | None = _METHOD
    executor: str | None = Field(None, description='"inline", or the address of a Dask scheduler')
    store: str | bool = Field(True, description="a path, or false to keep nothing")
    start_from: str | None = Field(None, description="the path of a table of runs")
    failure_values: Any = None

    @classmethod
    def of(cls, document: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(with_known_keys(document, cls.model_fields))
        except ValidationError as error:
            fault = error.errors()[0]
            key = str(fault["loc"][0])
            raise InputError(
                f"{key} must be {cls.model_fields[key].description}, and is "
                f"{quoted(fault['input'])}."
            ) from None

    def space(self) -> Inputs:
        if not self.inputs:
            raise InputError("[inputs] is missing or empty. Add a line such as length = [1, 2].")
        _refuse_strays(
            "inputs", {k: v for k, v in self.inputs.items() if not isinstance(v, list | dict)}
        )
        return Inputs.of(variables_in(self.inputs), pairs_in(self.correlation or []))


def inputs_in(path: Path) -> Inputs:
    """The inputs of a study file, which need have nothing else. Its simulator is not loaded."""
    document = read_toml(path)
    with at(str(path)):
        return StudyFile.of(document).space()


def study_in(path: Path) -> dict[str, Any]:
    document = read_toml(path)
    with at(str(path)):
        file = StudyFile.of(document)
        study = {name: value for name in _AS_WRITTEN if (value := getattr(file, name)) is not None}
        space = file.space()
        study["inputs"] = space.variables
        if space.pairs:
            study["correlation"] = space.correlation_by_pair
        study |= _methods(file) | _paths(file, path) | _cluster(file)
        if file.failure_values is not None:
            study["failure_values"] = as_failure_values(file.failure_values)
        if file.goal is not None:
            _refuse_strays("goal", file.goal)
            with at("[goal]"):
                study["goal"] = _goal(file.goal, path.parent, space)
        # Last, since loading it runs the user's code, which may be slow.
        study |= _simulator(file, path.parent)
    return study


def _methods(file: StudyFile) -> dict[str, Any]:
    from surrogate.designs.catalogue import as_design
    from surrogate.emulator.catalogue import as_model

    methods: dict[str, Any] = {}
    for name, convert in (("model", as_model), ("design", as_design)):
        written = getattr(file, name)
        if isinstance(written, dict):
            written = {key.lower().replace("-", "_"): value for key, value in written.items()}
            if "name" not in written:
                raise InputError(f'[{name}]: "name" is missing.')
        if written is not None:
            methods[name] = convert(written)
    return methods


def _goal(table: dict[str, Any], folder: Path, inputs: Inputs) -> Any:
    """The goal's name is the key of its first argument, and the other keys are the rest."""
    from surrogate.goals.catalogue import GOALS

    kinds = {name: kind for name, kind in GOALS.items() if inspect.signature(kind).parameters}
    key = _key_of_kind(table, kinds, 'probability = "stress > 300"')
    kind = kinds[key]
    subject, *others = inspect.signature(kind).parameters
    settings = with_known_keys(table, [key, *others])
    goal = construct(kind, settings, **{subject: kind.subject_in_file(settings.pop(key), folder)})
    goal.check(inputs, None)
    return goal


def _key_of_kind(table: Collection[str], kinds: Collection[str], example: str) -> str:
    """The one key of a table that says what kind of thing it describes."""
    keys = [key.lower() for key in table if key.lower() in kinds]
    for key in [] if keys else table:
        if nearest_name(key[:100], kinds):
            raise InputError(f"there is no key {quoted(key)}. {suggestion(key[:100], kinds)}")
    if len(keys) != 1:
        raise InputError(f"give exactly one of {joined(list(kinds))}, as in {example}.")
    return keys[0]


def _paths(file: StudyFile, path: Path) -> dict[str, Any]:
    paths: dict[str, Any] = {"store": file.store and path.with_suffix(".zarr")}
    for name in ("store", "start_from"):
        if isinstance(written := getattr(file, name), str):
            if not written.strip() or not written.isprintable() or "://" in written:
                raise InputError(
                    f"{name} must be a path on this machine, and is {quoted(written)}."
                )
            paths[name] = path.parent / path_of(written)
    return paths


def _cluster(file: StudyFile) -> dict[str, Any]:
    if file.slurm is None:
        return {}
    if file.executor not in (None, "slurm"):
        raise InputError("give either executor or [slurm], not both.")
    from surrogate.execution.slurm import Slurm

    _refuse_strays("slurm", file.slurm, but=inspect.signature(Slurm).parameters)
    with at("[slurm]"):
        return {"executor": construct(Slurm, file.slurm)}


def _simulator(file: StudyFile, folder: Path) -> dict[str, Any]:
    from surrogate.execution.duration import seconds

    table = {} if isinstance(file.simulator, str) else dict(file.simulator or {})
    timeouts = [table.pop(key) for key in list(table) if key.lower() == "timeout"]
    timeouts += [] if file.timeout is None else [file.timeout]
    if len(timeouts) > 1:
        raise InputError("timeout is given twice. Keep the one under [simulator].")
    study: dict[str, Any] = {"timeout": seconds(timeouts[0])} if timeouts else {}
    if isinstance(file.simulator, str) and ":" not in file.simulator:
        return study | {"simulator": as_simulator(file.simulator)}
    if isinstance(file.simulator, str):
        table = {"function": file.simulator}
    _refuse_strays("simulator", table)
    with at("[simulator]"):
        return study | {"simulator": _simulator_of(table, folder)}


def _simulator_of(table: dict[str, Any], folder: Path) -> Simulator:
    key = _key_of_kind(table, KINDS, 'function = "beam.py:deflection"')
    kind: Callable[..., Simulator] = resolve_name(KINDS[key])
    parameters = inspect.signature(kind).parameters
    table = with_known_keys(table, [*parameters, "timeout"])
    return construct(kind, table, **({"base": folder} if "base" in parameters else {}))


def _refuse_strays(section: str, table: Collection[str], but: Collection[str] = ()) -> None:
    """In TOML, a key below a [section] belongs to it, however many blank lines lie between."""
    for key in table:
        if key.lower() in StudyFile.model_fields and key.lower() not in but:
            raise InputError(
                f"[{section}]: {key} is a setting of the whole study. Move it to the top of the "
                "file, above every [section]."
            )
