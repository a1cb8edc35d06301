"""The best design, with the real runs that back it, in words, as data and as a picture."""

import math
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from surrogate.analysis.estimate import Estimate
from surrogate.arrays import Matrix
from surrogate.errors import listed
from surrogate.goals.base import Answer, Headline, Illustration
from surrogate.saved import Saved

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

MOST_SHOWN = 20  # inputs, constraints or designs in a summary
_LONGEST_NAME = 24  # of an objective, on a progress line or an axis
_SETTLED = 1e-3  # with no tolerance, an error below which more runs are not advised


@dataclass(frozen=True)
class ConstraintState(Saved):
    """`value` is that of the side that varies, with its 90% interval, or NaN if there is no one."""

    formula: str
    met: bool
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        exact = self.low == self.high
        value = f"{self.value:.7g}" if exact else repr(Estimate(self.value, self.low, self.high))
        state = (
            "met"
            if self.met
            else "NOT met"
            if exact or math.isnan(self.value)
            else "NOT surely met"
        )
        return f"{self.formula}: {state}" + f", at {value}" * (not math.isnan(self.value))


@dataclass(frozen=True, eq=False, repr=False)
class BestDesign(Answer):
    """The `value` of the objective at `point`. The true optimum is likely from `low` to `high`.

    While nothing feasible is known, `point` is None and `nearest` has the closest design. Of an
    exact simulator, either is the real `run`. Otherwise the last `checks` runs were made there.
    With several objectives, `point` is the most balanced design of the `front`, and the three
    numbers are tuples.
    """

    objectives: tuple[str, ...]
    sign: float
    point: dict[str, Any] | None
    nearest: dict[str, Any] | None
    value: Any
    low: Any
    high: Any
    run: int | None
    runs: int
    checks: int
    crashes: int
    constraints: tuple[ConstraintState, ...]
    at_limits: tuple[str, ...]
    front_points: tuple[dict[str, Any], ...]
    front_values: Matrix
    front_runs: tuple[int, ...]

    @property
    def front(self) -> pandas.DataFrame:
        """The Pareto front: a row for each design, with its objectives and inputs, by its run."""
        import pandas

        index = pandas.Index(self.front_runs, name="run") if self.front_runs else None
        return pandas.DataFrame(self._front_records(), index=index)

    def plot(self) -> Figure:
        """The Pareto front, with a panel for each pair of objectives."""
        from surrogate.analysis.plots.front import pareto_front

        return pareto_front(self.objectives, self.front_values, self.value)

    def headline(self) -> Headline | None:
        if self.point is None or self.front_points:
            return None
        name = self.objectives[0] if len(self.objectives[0]) <= _LONGEST_NAME else "objective"
        return Headline(name, self.value, self.low, self.high)

    def rows(self) -> list[tuple[str, str]]:
        if self.point is None:
            rows = [
                ("Answer", f"No feasible design has been found in {self.runs:,} runs."),
                ("Nearest", _in_words(self.nearest or {})),
            ]
        elif self.front_points:
            count = len(self.front_points)
            table = self.front.to_string(
                max_rows=MOST_SHOWN, max_cols=10, float_format="{:.5g}".format
            )
            words = (
                f"{count:,} design{'s' * (count > 1)}, on the Pareto front. Others may beat it by"
            )
            rows = [
                ("Answer", f"{words} {self.error:.2g} of its extent."),
                ("Front", table),
                ("Middle", _in_words(self.point)),
            ]
        else:
            rows = [("Answer", self._in_a_sentence()), ("Design", _in_words(self.point))]
        states = sorted(self.constraints, key=lambda state: state.met)
        if lines := [*map(str, states[:MOST_SHOWN]), *["and others"] * (len(states) > MOST_SHOWN)]:
            rows.append(("Limits", "\n".join(lines)))
        doubt = "Where runs crash, the answer goes by the models' extrapolation."
        cautions = [("Caution", doubt)] * (self.run is None and self.crashes > 0)
        return [*rows, ("Backing", self._backing()), *cautions]

    def as_dict(self) -> dict[str, Any]:
        names = ("objectives", "point", "value", "low", "high", "error", "nearest", "run", "checks")
        found = {name: getattr(self, name) for name in (*names, "runs", "at_limits")}
        constraints = [asdict(state) for state in self.constraints]
        return found | {"constraints": constraints, "front": self._front_records()}

    def advice(self, tolerance: float | None) -> list[str]:
        again = "raise the budget and start the same build again."
        if self.point is None:
            return [f"Loosen a constraint that is not met, widen the ranges, or {again}"]
        return [f"To look for a better design, {again}"] * (self.error > (tolerance or _SETTLED))

    def illustrations(self) -> list[Illustration]:
        caption = "No design found is better than one of these in every objective."
        return [Illustration("The Pareto front", caption, self.plot())] if self.front_points else []

    def __repr__(self) -> str:
        return str(self)

    def _front_records(self) -> list[dict[str, Any]]:
        return [
            dict(zip(self.objectives, values, strict=True)) | point
            for point, values in zip(self.front_points, self.front_values.tolist(), strict=True)
        ]

    def _in_a_sentence(self) -> str:
        which, digits = "least" if self.sign > 0 else "greatest", 4 if self.run is None else 7
        found = f"The {which} {self.objectives[0]} found is {self.value:.{digits}g}."
        if self.high - self.low <= 1e-6 * abs(self.value):
            return f"{found} That is likely the optimum."
        _, low, high = Estimate(self.value, self.low, self.high).rounded()
        return f"{found} The optimum is likely between {low} and {high}."

    def _backing(self) -> str:
        words = f"It is run {self.run}, one of {self.runs:,} real runs."
        if self.run is None:
            made = f"The last {self.checks} were" if self.checks else "None of the last were"
            words = f"It is estimated from {self.runs:,} real runs."
            words += f" {made} made at this design, to check it." * (not self.front_points)
        words += f" Another {self.crashes:,} crashed." * bool(self.crashes)
        return words + f" At an end of their range: {listed(self.at_limits)}." * bool(
            self.at_limits
        )


def _in_words(point: dict[str, Any]) -> str:
    def written(value: Any) -> str:
        if isinstance(value, tuple):
            shown = [*map(written, value[:MOST_SHOWN]), *["..."] * (len(value) > MOST_SHOWN)]
            return f"[{', '.join(shown)}]"
        return f"{value:.7g}" if isinstance(value, float) else str(value)

    named = [f"{name} = {written(value)}" for name, value in list(point.items())[:MOST_SHOWN]]
    return ", ".join(named) + ", and others" * (len(point) > MOST_SHOWN)
