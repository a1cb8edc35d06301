"""From a search to its answer."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from surrogate.analysis.estimate import REACH
from surrogate.arrays import Matrix, Vector
from surrogate.formulas import Formula, Values
from surrogate.goals.optimum.answer import BestDesign, ConstraintState
from surrogate.goals.optimum.estimated import EstimatedSearch
from surrogate.goals.optimum.evidence import Evidence
from surrogate.goals.optimum.models import reaches
from surrogate.goals.optimum.problem import Requirement
from surrogate.goals.optimum.search import DesignSearch


def best_design(search: DesignSearch) -> BestDesign:
    evidence, standing = search.evidence, search.standing
    problem, rows = evidence.sized, standing.best
    row = standing.balanced if len(rows) else standing.nearest
    values, several = search.values(np.array([row])), len(problem.objectives) > 1
    checks = search.checks if isinstance(search, EstimatedSearch) else 0
    error = search.gain if len(rows) else np.inf

    # As losses: the optimum is no worse than this design, and may be better by the gain.
    loss, down, up = np.array([_ranged(problem.sign * f(values)) for f in problem.objectives]).T
    ends = [loss - np.maximum(down, search.reach * standing.benchmark.size), loss + up]
    signed = problem.sign * np.array([loss, *(ends if problem.sign > 0 else ends[::-1])])
    numbers = (signed if len(rows) else signed * np.nan).tolist()
    value, low, high = (tuple(each) if several else each[0] for each in numbers)

    design = _named(evidence, standing.designs[row])
    return BestDesign(
        error=error,
        cautious_error=error if evidence.is_exact or checks or several else np.inf,
        objectives=tuple(formula.text for formula in problem.objectives),
        sign=problem.sign,
        point=design if len(rows) else None,
        nearest=None if len(rows) else design,
        value=value,
        low=low,
        high=high,
        run=int(evidence.numbers[row]) if evidence.is_exact else None,
        runs=len(evidence.x),
        checks=checks,
        crashes=len(evidence.crashed),
        constraints=tuple(_constraints(evidence, values, standing.excesses[row])),
        at_limits=_at_limits(evidence, standing.designs[row]),
        front_points=tuple(_named(evidence, standing.designs[each]) for each in rows) * several,
        front_values=problem.sign * standing.expected[rows[: len(rows) * several]],
        front_runs=tuple(evidence.numbers[rows].tolist()) if several and evidence.is_exact else (),
    )


def _ranged(draws: Matrix) -> tuple[float, float, float]:
    """A number at one design, and how far its 90% interval reaches below and above it."""
    down, up = reaches(draws[0])
    return float(draws[0, 0]), REACH * float(down), REACH * float(up)


def _constraints(evidence: Evidence, values: Values, excesses: Vector) -> Iterator[ConstraintState]:
    """One for each that the user wrote."""
    requirements = evidence.sized.requirements
    for text in dict.fromkeys(each.condition.text for each in requirements):
        own = [i for i, each in enumerate(requirements) if each.condition.text == text]
        subject = _subject(evidence, [requirements[i] for i in own])
        value, down, up = _ranged(subject(values)) if subject else (np.nan, 0, 0)
        yield ConstraintState(text, bool(excesses[own].max() <= 0), value, value - down, value + up)


def _subject(evidence: Evidence, parts: list[Requirement]) -> Formula | None:
    """The number that a constraint is about: y in "y < a" or in "1 < y < 2". Never a label."""
    sides = [side for part in parts for side in part.sides if side.names or side.statistics]
    if not sides or (len(parts) > 1 and len({side.tree.start for side in sides}) > 1):
        return None
    inputs = evidence.box.inputs
    labelled = {name for name, where in inputs.slices.items() if inputs.categorical[where].any()}
    return sides[0] if labelled.isdisjoint(sides[0].names) else None


def _named(evidence: Evidence, design: Vector) -> dict[str, Any]:
    inputs = evidence.box.inputs
    return {
        name: tuple(value.tolist()) if np.ndim(value) else value
        for name, value in inputs.values(design).items()
        if evidence.box.chosen[inputs.slices[name]].all()
    }


def _at_limits(evidence: Evidence, design: Vector) -> tuple[str, ...]:
    box = evidence.box
    ends = box.numeric & ~box.inputs.discrete & (design == box.limits).any(axis=0)
    return tuple(box.inputs.columns[column] for column in np.flatnonzero(ends))
