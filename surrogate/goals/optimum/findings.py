"""From a search to its answer."""

from typing import Any

import numpy as np

from surrogate.analysis.estimate import REACH
from surrogate.arrays import Matrix, Vector
from surrogate.formulas import Values
from surrogate.goals.optimum.answer import BestDesign, ConstraintState
from surrogate.goals.optimum.estimated import EstimatedSearch
from surrogate.goals.optimum.evidence import Evidence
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
    numbers = problem.sign * np.array([loss, *(ends if problem.sign > 0 else ends[::-1])])
    value, low, high = (
        tuple(each) if several else each[0]
        for each in (numbers if len(rows) else numbers * np.nan).tolist()
    )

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
        constraints=_constraints(evidence, values, standing.excesses[row]),
        at_limits=_at_limits(evidence, standing.designs[row]),
        front_points=tuple(_named(evidence, standing.designs[each]) for each in rows) * several,
        front_values=problem.sign * standing.expected[rows[: len(rows) * several]],
        front_runs=tuple(evidence.numbers[rows].tolist()) if several and evidence.is_exact else (),
    )


def _ranged(draws: Matrix) -> tuple[float, float, float]:
    """A number at one design, and how far its 90% interval reaches below and above it."""
    moves = (draws[0, 1:] - draws[0, 0]).reshape(2, -1)
    below, above = np.minimum(moves.min(axis=0), 0), np.maximum(moves.max(axis=0), 0)
    return (
        float(draws[0, 0]),
        REACH * float(np.linalg.norm(below)),
        REACH * float(np.linalg.norm(above)),
    )


def _constraints(
    evidence: Evidence, values: Values, excesses: Vector
) -> tuple[ConstraintState, ...]:
    """One for each that the user wrote, with the value of its left side if it is one comparison."""
    requirements, states = evidence.sized.requirements, []
    for text in dict.fromkeys(each.condition.text for each in requirements):
        own = [i for i, each in enumerate(requirements) if each.condition.text == text]
        sides = [
            side for i in own for side in requirements[i].sides[:2] if side.names or side.statistics
        ]
        single = len(own) == 1 or len({(s.names, s.tree.start) for s in sides}) == 1
        value, down, up = (
            _ranged(sides[0](values))
            if sides and single and not _has_labels(evidence, sides[0].names)
            else (np.nan, 0, 0)
        )
        states.append(
            ConstraintState(text, bool(excesses[own].max() <= 0), value, value - down, value + up)
        )
    return tuple(states)


def _has_labels(evidence: Evidence, names: tuple[str, ...]) -> bool:
    inputs = evidence.box.inputs
    return any(
        inputs.categorical[inputs.slices[name]].any() for name in names if name in inputs.slices
    )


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
