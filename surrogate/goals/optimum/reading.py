"""From a goal's settings to its box and its problem, with every refusal."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from surrogate.emulator.joint import Shapes, variables
from surrogate.errors import InputError, check_limit, quoted, suggestion
from surrogate.formulas import Formula
from surrogate.goals.optimum.box import DesignBox
from surrogate.goals.optimum.problem import DesignProblem, requirements_of
from surrogate.inputs import Inputs

MOST_INPUTS = 200  # a step then takes seconds, and an optimum thousands of runs
MOST_VALUES = 200_000  # in the outputs that are named, all of which each step predicts


@lru_cache(maxsize=4)
def read_box(over: Sequence[str] | None, inputs: Inputs) -> DesignBox:
    check_limit("A search for a best design", inputs.dimension, MOST_INPUTS, "inputs")
    if over is not None and not over:
        raise InputError("over is empty. Name the inputs that you can choose, or leave it out.")
    chosen = np.full(inputs.dimension, over is None)
    for name in over or ():
        if name not in inputs.slices:
            hint = suggestion(name[:100], inputs.slices)
            raise InputError(f"over: there is no input {quoted(name)}. {hint}")
        chosen[inputs.slices[name]] = True
    if over is not None and (tied := np.flatnonzero(chosen & inputs.correlated)).size:
        raise InputError(
            f"over: {quoted(inputs.columns[tied[0]])} is correlated with another input, but you "
            "choose its value. Drop the correlation."
        )
    return DesignBox(inputs, chosen)


def read_problem(
    objectives: Sequence[str],
    sign: float,
    constraints: Sequence[str],
    box: DesignBox,
    outputs: Shapes | None,
) -> DesignProblem:
    """`outputs` is None before any run, when only some faults can be found."""
    known, options = (
        variables(box.inputs, outputs),
        {"complete": outputs is not None, "statistics": True},
    )
    numbers = [Formula.read(text, known, "number", **options) for text in objectives]
    conditions = [
        Formula.read(text, known, "condition", arrays=True, **options) for text in constraints
    ]
    requirements = [each for condition in conditions for each in requirements_of(condition)]
    problem = DesignProblem(numbers, sign, requirements)
    for statistic in problem.statistics:
        if box.chosen.all():
            raise InputError(
                f"The formula {quoted(statistic.of.text)}: {statistic.kind}(...) ranges over the "
                "uncertain inputs, and there are none. Name in `over` only those that you can "
                "choose. A noisy output already stands for its mean."
            )
        statistic.of.refuse_equalities(of=outputs or ())
    size = sum(math.prod(shape) for name, shape in (outputs or {}).items() if name in problem.names)
    most = MOST_VALUES if box.chosen.all() else MOST_VALUES // 10
    way_out = "Let the simulator also return the few numbers that the goal is about."
    check_limit("The goal", size, most, "values in its outputs", way_out)
    for formula in numbers:
        if not formula.names and not formula.statistics:
            raise InputError(f"The objective {quoted(formula.text)} names no input or output.")
    return problem
