"""Every goal, by the name that users give it. Importing this lets a store's goal load."""

from pkgutil import resolve_name

from surrogate.errors import InputError
from surrogate.goals.base import Goal
from surrogate.saved import configured

GOALS: dict[str, type[Goal]] = {
    "accuracy": resolve_name("surrogate.goals.accuracy:Accuracy"),
    "calibrate": resolve_name("surrogate.goals.calibration.goal:Calibrate"),
    "probability": resolve_name("surrogate.goals.probability.goal:Probability"),
    "minimize": resolve_name("surrogate.goals.optimum.goal:Minimize"),
    "maximize": resolve_name("surrogate.goals.optimum.goal:Maximize"),
}


def as_goal(given: object) -> Goal:
    if isinstance(given, Goal):
        return given
    try:
        return configured("goal", "accuracy" if given is None else given, GOALS)
    except TypeError:
        raise InputError(
            f'The goal {given!r} lacks its subject, as in sg.Probability("stress > 300").'
        ) from None
