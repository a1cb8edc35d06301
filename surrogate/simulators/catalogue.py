"""Every kind of simulator, the built-in ones, and what else may stand for a simulator."""

import reprlib
from dataclasses import dataclass
from typing import Any

from surrogate.errors import InputError, suggestion
from surrogate.inputs import Distribution, Normal, Uniform
from surrogate.simulators.base import Simulator
from surrogate.simulators.function import Function
from surrogate.simulators.oscillator import peak_displacement
from surrogate.simulators.surface_reaction import coverage

#: The key that marks each kind in a study file's [simulator], and what to call with that table.
#: A parameter `base` gets the file's folder. Each is imported only when it is used.
KINDS = {
    "function": "surrogate.simulators.function:Function.from_reference",
    "command": "surrogate.simulators.command:Command",
    "url": "surrogate.simulators.umbridge:UMBridge",
}


@dataclass(frozen=True)
class BuiltIn:
    """A study that needs no file: a simulator, its inputs, and the budget if none is given."""

    simulator: Simulator
    inputs: dict[str, Distribution]
    budget: int


_OSCILLATOR: dict[str, Distribution] = {"k": Uniform(1, 3), "omega": Uniform(0, 2)}

BUILT_IN = {
    "oscillator": BuiltIn(Function(peak_displacement), _OSCILLATOR, 200),
    "oscillator-3d": BuiltIn(
        Function(peak_displacement), _OSCILLATOR | {"force": Uniform(0, 2)}, 300
    ),
    "surface-reaction": BuiltIn(
        Function(coverage), {"x": Normal(0, 7.5), "y": Normal(0, 7.5)}, 200
    ),
}


def as_simulator(given: Any) -> Simulator:
    """Accepts a simulator, any callable, a built-in's name, or "beam.py:deflection"."""
    if isinstance(given, Simulator):
        return given
    if callable(given):
        return Function(given)
    if not isinstance(given, str):
        raise InputError(
            f"The simulator must be a function or a Command, and is {reprlib.repr(given)}."
        )
    if given in BUILT_IN:
        return BUILT_IN[given].simulator
    if ":" in given:
        return Function.from_reference(given)
    raise InputError(
        f'There is no built-in simulator "{given}". {suggestion(given, BUILT_IN)} '
        "To run a program, give a Command."
    )


def inputs_and_budget(simulator: Any, inputs: Any, budget: int | None) -> tuple[Any, int | None]:
    """As given, with a built-in's own in place of any that is None."""
    if isinstance(simulator, str) and (built_in := BUILT_IN.get(simulator)):
        inputs = built_in.inputs if inputs is None else inputs
        budget = built_in.budget if budget is None else budget
    return {} if inputs is None else inputs, budget
