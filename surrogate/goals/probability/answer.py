"""A probability with its interval, the inputs that drive it, and the real runs that back it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from surrogate.analysis.estimate import Estimate
from surrogate.analysis.rare_event import EventSample
from surrogate.errors import joined
from surrogate.goals.base import Answer, Headline, Illustration

MOST_NAMED = 6
MOST_BARS = 12
_WORTH_NAMING = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityAnswer(Answer):
    """The probability `value` of `event`, with a 90% interval from `low` to `high`.

    The other fields are about the failures: the event or, if `likely`, its opposite. `drivers` has
    each input's share in them, largest first, and `leanings` says whether it is then "high", "low",
    "extreme" or "central". `run` is the likeliest of the `failing` real runs, at `point`.
    """

    event: str
    value: float
    low: float
    high: float
    likely: bool
    drivers: dict[str, float]
    leanings: dict[str, str]
    runs: int
    failing: int
    run: int | None
    point: dict[str, Any] | None
    caution: str

    def headline(self) -> Headline:
        if self.likely:
            return Headline("1 - probability", 1 - self.value, 1 - self.high, 1 - self.low, True)
        return Headline("probability", self.value, self.low, self.high, True)

    def rows(self) -> list[tuple[str, str]]:
        words = f"P({self.event}) = {Estimate(self.value, self.low, self.high)!r}"
        if rarer := self.headline().value:
            words += f", or {'all but ' * self.likely}1 in {float(f'{1 / rarer:.2g}'):,.10g}"
        rows, side = [("Answer", f"{words}.")], "outside" if self.likely else "in"
        named = [
            f"{self.leanings[name]} {name} ({share:.0%})"
            for name, share in list(self.drivers.items())[:MOST_NAMED]
            if share >= _WORTH_NAMING
        ]
        if self.drivers:
            drivers = joined(named) if named else "many inputs that are each a little unusual"
            rows.append(("Drivers", f"Cases {side} the event have {drivers}."))
        backing = f"None of the {self.runs:,} real runs is {side} the event."
        if self.point is not None:
            verb = "is" if self.failing == 1 else "are"
            backing = (
                f"{self.failing:,} of {self.runs:,} real runs {verb} {side} the event. "
                f"The likeliest is run {self.run}: {self._place()}."
            )
        return [*rows, ("Backing", backing), *[("Caution", self.caution)] * bool(self.caution)]

    def as_dict(self) -> dict[str, Any]:
        names = ("event", "value", "low", "high", "error", "drivers", "leanings", "runs", "failing")
        return {name: getattr(self, name) for name in (*names, "run", "point", "caution")}

    def advice(self, tolerance: float | None) -> list[str]:
        if tolerance is None and self.error < 0.1:
            return []
        return ["To narrow the interval, raise the budget and start the same build again."]

    def illustrations(self) -> list[Illustration]:
        from surrogate.analysis.plots.canvas import BLUE, canvas, text

        if not (shown := list(self.drivers)[:MOST_BARS][::-1]):
            return []
        figure, (axes,) = canvas()
        axes.barh(range(len(shown)), [self.drivers[name] for name in shown], color=BLUE)
        axes.set_yticks(range(len(shown)), [f"{text(n)}, {self.leanings[n]}" for n in shown])
        axes.set(xlabel="share")
        caption = "How far each input is from its usual values in the rarer outcome."
        return [Illustration("What drives it", caption, figure)]

    def __repr__(self) -> str:
        return str(self)

    def _place(self) -> str:
        """The inputs that drive the event, of the likeliest failing run."""
        values: dict[str, Any] = {}
        for name, value in (self.point or {}).items():
            is_array = isinstance(value, tuple)
            values |= (
                {f"{name}[{i}]": v for i, v in enumerate(value)} if is_array else {name: value}
            )
        names = list(self.drivers or values)[:MOST_NAMED]
        shown = [f"{n} = {values[n]:{'.5g' * isinstance(values[n], float)}}" for n in names]
        return ", ".join(shown) + ", and others" * (len(values) > len(names))


def drivers_of(sample: EventSample) -> tuple[dict[str, float], dict[str, str]]:
    """Each input's share of max(E[z]², |E[z²] - 1|), for its normal score z given the event.

    Where the event's edge is a plane, those are the importance factors α² of FORM. The second
    term finds an input that fails at both ends.
    """
    weights, inputs = sample.weights * (sample.standardised[0] > 0), sample.space.inputs
    if not weights.any():
        return {}, {}
    z = sample.space.scores(sample.u)
    mean, excess = weights @ z / weights.sum(), weights @ z**2 / weights.sum() - 1
    sizes = np.maximum(mean**2, np.abs(excess))
    one_sided, by_side = 2 * mean**2 > np.abs(excess), np.where(mean > 0, "high", "low")
    leanings = np.where(one_sided, by_side, np.where(excess > 0, "extreme", "central")).tolist()
    for column in np.flatnonzero(inputs.categorical):
        usual = np.bincount(sample.x[:, column].astype(int), weights).argmax()
        leanings[column] = str(inputs.marginals[column].value(float(usual)))
    order = np.argsort(-sizes)
    shares = {inputs.columns[column]: float(sizes[column] / sizes.sum()) for column in order}
    return shares, {inputs.columns[column]: leanings[column] for column in order}
