"""One run of a study, made to see that the simulator works and what the budget would cost."""

import copy
import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from surrogate.arrays import Array
from surrogate.execution.choose import expected_slots, open_executor
from surrogate.execution.duration import seconds, spoken
from surrogate.inputs import Inputs
from surrogate.runs import Axis, Outcome, Request
from surrogate.simulators.catalogue import as_simulator, inputs_and_budget
from surrogate.simulators.command import Command
from surrogate.simulators.command.run_folder import INPUTS
from surrogate.study.opening import StoreSetting, checked_settings, runs_folder, store_path

SHOWN_LINES = 60  # of a rendered file; in a longer one, only the lines that were filled in


@dataclass(frozen=True, eq=False)
class ProgramRun:
    """What a program was given. `files` has each rendered file as (template, rendered text)."""

    command: str
    folder: Path
    files: dict[str, tuple[str, str]]
    unused: list[str]
    size: int

    @classmethod
    def of(cls, program: Command, request: Request) -> ProgramRun:
        folder = program.folder_of(request)
        templates = {name: t.text for name, t in program.contents.templates.items()}
        files = {
            name: (text, (folder / name).read_text(errors="replace"))
            for name, text in (templates | {INPUTS: ""}).items()
            if (folder / name).is_file()
        }
        # With no fields at all, the program plainly reads inputs.json.
        in_fields = program.fields & request.values.keys() and "inputs" not in program.fields
        unused = [name for name in request.values if in_fields and name not in program.fields]
        size = sum(path.lstat().st_size for path in folder.rglob("*") if not path.is_dir())
        return cls(program.shown(request), folder, files, unused, size)

    def lines(self) -> list[str]:
        lines = [f"Command: {self.command}", f"Folder: {self.folder}"]
        for name, (template, text) in self.files.items():
            every = list(enumerate(text.splitlines(), 1))
            fixed = set(template.splitlines() if len(every) > SHOWN_LINES else ())
            shown = [(n, line) for n, line in every if line not in fixed][:SHOWN_LINES]
            part = f" ({len(shown)} of {len(every):,} lines)" if len(shown) < len(every) else ""
            lines += ["", f"{name}{part}:", *(f"{n:6}  {line[:200]}" for n, line in shown)]
        if self.unused:
            names = ", ".join(self.unused)
            lines += ["", f"In no field, so unused unless the program reads {INPUTS}: {names}"]
        return lines


@dataclass(frozen=True, eq=False)
class Trial:
    """The run, and the cost of `budget` like it, `slots` at a time. Print it."""

    request: Request
    outcome: Outcome
    program: ProgramRun | None
    budget: int
    slots: int
    keeps_folders: bool

    @property
    def budget_seconds(self) -> float:
        return math.ceil(self.budget / self.slots) * self.outcome.seconds

    def as_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {
            "status": "failed" if self.outcome.cause else "done",
            "cause": self.outcome.cause,
            "inputs": self.request.values,
            "outputs": self.outcome.outputs,
            "seconds": self.outcome.seconds,
            "budget": self.budget,
            "at_once": self.slots,
            "budget_seconds": None if self.outcome.cause else self.budget_seconds,
        }
        if self.program:
            files = {name: text for name, (_, text) in self.program.files.items()}
            data |= {"command": self.program.command, "folder": str(self.program.folder)}
            data |= {"files": files, "unused_inputs": self.program.unused}
        return data

    def __str__(self) -> str:
        lines = ["Inputs:", *(f"  {n} = {_brief(v)}" for n, v in self.request.values.items()), ""]
        lines += [*self.program.lines(), ""] if self.program else []
        if self.outcome.cause:
            return "\n".join([*lines, f"The run failed: {self.outcome.cause}"])
        lines.append("Outputs:")
        for name, values in self.outcome.outputs.items():
            along = "".join(map(_extent, self.outcome.axes.get(name, ())))
            lines.append(f"  {name} = {_brief(values)}{along}")
        took = self.outcome.seconds
        lines += [
            "",
            f"The run took {spoken(took)}. The budget of {self.budget:,} runs would take about "
            f"{spoken(self.budget_seconds)}, {self.slots:,} at a time "
            f"({spoken(self.budget * took)} in all), besides fitting and any queue.",
        ]
        if self.program and self.keeps_folders:
            megabytes = self.budget * self.program.size / 1e6
            size = f"about {megabytes:,.0f}" if megabytes >= 1 else "under 1"
            lines.append(f"Their folders would take {size} MB.")
        return "\n".join(lines)


def make_trial(
    simulator: Any,
    inputs: Mapping[str, Any] | Inputs | None = None,
    *,
    budget: int | None = None,
    store: StoreSetting = None,
    correlation: Mapping[tuple[str, str], float] | None = None,
    executor: Any = None,
    workers: int | None = None,
    timeout: float | str | None = None,
    **others: Any,
) -> Trial:
    """Takes the arguments of `build`. The run is made here, in a process of its own."""
    variables, budget = inputs_and_budget(simulator, inputs, budget)
    space = Inputs.of(variables, correlation)
    chosen = {key: others.get(key, "auto") for key in ("model", "design", "replicates")}
    chosen |= {key: others.get(key) for key in ("tolerance", "seed", "goal")}
    settings = checked_settings(space, budget=budget, least_budget=2, **chosen)
    limit = None if timeout is None else seconds(timeout)

    ready = copy.copy(as_simulator(simulator))
    slots = expected_slots(executor, workers, ready.cores)
    keeps_folders = isinstance(ready, Command) and ready.keep == "all" and store is not False
    if isinstance(ready, Command):
        ready.keep = "all"
    ready.isolated = True
    path = store_path(store or None, "check")
    assert path is not None
    ready = ready.prepare(space, runs_folder(path) / "check")

    point = space.quantiles_at([0.5])[0]
    request = Request(0, point, space.values(point), seed=1)
    with closing(open_executor("inline", ready, None, workers=None, timeout=limit)) as guarded:
        guarded.submit([request])
        while not (outcomes := guarded.collect(1.0)):
            pass
    if returned := outcomes[0].outputs:
        settings.goal.check(space, {name: values.shape for name, values in returned.items()})
    program = ProgramRun.of(ready, request) if isinstance(ready, Command) else None
    slots = min(slots, settings.budget)
    return Trial(request, outcomes[0], program, settings.budget, slots, keeps_folders)


def _brief(value: Any) -> str:
    if isinstance(value, str):
        return value
    array: Array = np.asarray(value)
    items = [f"{x:.7g}" if isinstance(x, float) else str(x) for x in array.ravel().tolist()]
    if not array.ndim:
        return items[0]
    shown = items if len(items) <= 6 else [*items[:3], "...", *items[-2:]]
    return f"[{', '.join(shown)}], {' by '.join(map(str, array.shape))} values"


def _extent(axis: Axis) -> str:
    if axis.values is None:
        return f", along {axis.name}"
    return f", along {axis.name} from {axis.values[0]:g} to {axis.values[-1]:g}"
