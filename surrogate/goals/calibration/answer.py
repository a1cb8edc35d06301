"""A posterior: its draws, what they say of each parameter, and whether to believe them."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from surrogate.analysis.estimate import Estimate
from surrogate.arrays import Integers, Matrix, Vector
from surrogate.errors import InputError, joined, quoted, suggestion
from surrogate.goals.base import Answer, Headline, Illustration
from surrogate.goals.calibration.bands import Band
from surrogate.goals.calibration.identifiability import combinations, separate_ranges
from surrogate.goals.calibration.matching import settings_in
from surrogate.goals.calibration.measurements import measured_tables
from surrogate.goals.calibration.observed import in_words
from surrogate.goals.calibration.prediction import predicted_output
from surrogate.inputs import Inputs
from surrogate.numerics.groups import equal_rows
from surrogate.runs import Runs

if TYPE_CHECKING:
    import xarray

CHAINS = 4
ENOUGH = 0.1  # the Kolmogorov distance below which no more runs are advised, with no tolerance
_AT_THE_EDGE = 0.01  # of the prior lies beyond the posterior's median
_MOST_SHOWN = 8
_WAYS_OUT = (
    "Do not rely on the intervals below. Check the data's units, their noise and the inputs' "
    "ranges. To go on regardless, set discrepancy, which allows for the simulator's own error."
)


@dataclass(frozen=True, eq=False, repr=False)
class CalibrationAnswer(Answer):
    """The posterior of the inputs `over`. `error` is its Kolmogorov distance from the true one.

    `fits` is False if the simulator cannot explain the data, and `miss` says where the best fit
    fails, if it does. `run` is the number of the real run that is nearest to the data. `searched`
    says that other modes have been looked for.
    """

    inputs: Inputs
    over: tuple[str, ...]
    draws: Matrix  # of every input
    settings: Matrix  # of the experiments, with NaN for the inputs that the data do not fix
    noise_draws: dict[str, Vector]  # for each output whose noise is inferred
    relative: tuple[str, ...]  # the outputs whose noise is a share of their value
    fits: bool
    miss: str
    discrepancy: bool
    searched: bool
    runs: int
    used: Integers  # the runs behind it, the best first
    remoteness: Vector
    best: Vector
    bands: tuple[Band, ...]
    cautions: tuple[str, ...]

    @cached_property
    def samples(self) -> xarray.Dataset:
        """Along `chain` and `draw`, as ArviZ reads them."""
        import xarray

        variables = {}
        for name in self.over:
            where, size = self.inputs.slices[name], self.inputs.variables[name].size
            values = self.draws[:, where].reshape(CHAINS, -1, *[size] * (size is not None))
            if labels := self.inputs.marginals[where.start].labels:
                values = np.array(labels)[values.astype(int)]
            own = f"{name}_input" if name in ("chain", "draw") else name
            variables[own] = ("chain", "draw", f"{name}_index")[: values.ndim], values
        for name, values in self.noise_draws.items():
            variables[f"{name}_noise"] = ("chain", "draw"), values.reshape(CHAINS, -1)
        counts = {"chain": CHAINS, "draw": len(self.draws) // CHAINS}
        return xarray.Dataset(variables, {name: np.arange(n) for name, n in counts.items()})

    @cached_property
    def parameters(self) -> dict[str, Estimate]:
        """Each number's median, with its 90% interval."""
        names = self.inputs.columns
        return {names[k]: _interval(self.draws[:, k]) for k in self._numbers}

    @cached_property
    def narrowing(self) -> dict[str, float]:
        """The width of each parameter's 90% interval under the prior, over that now."""
        prior = np.diff(self.inputs.quantiles_at([0.05, 0.95]), axis=0)[0, self._numbers]
        pairs = zip(self.parameters.items(), prior.tolist(), strict=True)
        return {name: was / (now.high - now.low or 1e-300) for (name, now), was in pairs}

    @cached_property
    def combinations(self) -> dict[str, tuple[str, ...]]:
        """Formulas that the data fix, and the parameters in each, which they cannot tell apart."""
        varied = [k for k in self._continuous if np.ptp(self.draws[:, k]) > 0]
        return combinations(self.draws[:2000, varied], [self.inputs.columns[k] for k in varied])

    @property
    def noise(self) -> dict[str, Estimate]:
        """The standard deviation, or its share of the value, where it was inferred."""
        return {name: _interval(values) for name, values in self.noise_draws.items()}

    @property
    def run(self) -> int:
        return int(self.used[0])

    @property
    def point(self) -> dict[str, Any]:
        """The inputs of the best real run."""
        return self.inputs.values(self.best)

    @property
    def needs_runs(self) -> bool:
        return self.cautious_error > ENOUGH

    def predict(self, output: str | None = None, settings: Mapping[str, Any] | None = None) -> Any:
        """An output's mean under the posterior, with a 90% interval in `.low` and `.high`.

        It is at the experiments' settings, along a first axis if there are several. `settings`
        gives inputs other values.
        """
        runs: Runs = vars(self)["_runs"]
        if output is None and len(runs.outputs) == 1:
            (output,) = runs.outputs
        if output not in runs.outputs:
            hint = suggestion(str(output), runs.outputs)
            raise InputError(f"Name the output to predict: there is no {quoted(output)}. {hint}")
        at = self.settings if settings is None else self._with(settings, runs)
        found = predicted_output(
            output, self.inputs, runs, self.used, self.remoteness, self.draws, at
        )
        return found[0] if len(at) == 1 else found

    def with_runs(self, runs: Runs) -> Self:
        attached = copy(self)
        vars(attached)["_runs"] = runs  # no field, since the store has them already
        return attached

    def headline(self) -> Headline | None:
        for name, found in self.parameters.items():
            return Headline(name, float(found), found.low, found.high)
        return None

    def rows(self) -> list[tuple[str, str]]:
        rows = []
        if not self.fits:
            words = f"The simulator cannot explain the data: at its best, {self.miss}."
            rows.append(("Caution", f"{words} {_WAYS_OUT}"))
        elif self.miss:
            rows.append(("Caution", f"No match with the data has been found yet: {self.miss}."))
        rows.append(("Answer", "\n".join(self._lines())))
        for name, found in self.noise.items():
            share = " of the value" * (name in self.relative)
            rows.append(("Noise", f"{found!r}{share} in a measurement of {name}, as inferred."))
        for formula, names in self.combinations.items():
            rows.append(
                ("Tied", f"The data hardly tell {joined(names)} apart. They fix {formula}.")
            )
        rows += [("Modes", words) for words in self._modes()]
        if self.discrepancy:
            rows.append(("Allows", "for a smooth error of the simulator, which widens the answer."))
        rows += [("Caution", words) for words in (self._at_the_edge(), *self.cautions) if words]
        return [*rows, ("Backing", self._backing())]

    def as_dict(self) -> dict[str, Any]:
        def ends(found: Estimate) -> dict[str, float]:
            return {"value": float(found), "low": found.low, "high": found.high}

        return {
            "fits": self.fits,
            "miss": self.miss or None,
            "parameters": {
                name: ends(found) | {"narrowing": self.narrowing[name]}
                for name, found in self.parameters.items()
            },
            "labels": self._shares,
            "noise": {name: ends(found) for name, found in self.noise.items()},
        } | {
            name: getattr(self, name)
            for name in ("combinations", "error", "needs_runs", "runs", "run", "point", "cautions")
        }

    def advice(self, tolerance: float | None) -> list[str]:
        if not self.fits or (tolerance is None and not self.needs_runs):
            return []
        return ["More runs are needed: build on this store, with this goal and a larger budget."]

    def illustrations(self) -> list[Illustration]:
        from surrogate.goals.calibration.figures import corner_plot, data_over_band

        narrowest = sorted(self._numbers, key=lambda k: -self.narrowing[self.inputs.columns[k]])
        shown = sorted([*narrowest, *sorted({*self._columns} - {*narrowest})][:_MOST_SHOWN])
        corner = "Each parameter, with its prior in grey, and each pair of them."
        bands = "The measurements, over the band that should hold 90% of them."
        return [
            Illustration("The posterior", corner, corner_plot(self.inputs, self.draws, shown)),
            Illustration("The data and the fit", bands, data_over_band(self.bands)),
        ]

    def __repr__(self) -> str:
        return str(self)

    @cached_property
    def _columns(self) -> list[int]:
        every = range(self.inputs.dimension)
        return [k for name in self.over for k in every[self.inputs.slices[name]]]

    @property
    def _numbers(self) -> list[int]:
        return [k for k in self._columns if not self.inputs.categorical[k]]

    @property
    def _continuous(self) -> list[int]:
        return [k for k in self._columns if not self.inputs.discrete[k]]

    @property
    def _shares(self) -> dict[str, dict[str, float]]:
        """The probability of each label."""
        return {
            self.inputs.columns[k]: {
                str(label): float(np.mean(self.draws[:, k] == i)) for i, label in enumerate(labels)
            }
            for k in self._columns
            if (labels := self.inputs.marginals[k].labels)
        }

    def _lines(self) -> list[str]:
        lines = []
        for name, found in self.parameters.items():
            times = self.narrowing[name]
            gain = (
                f"{float(f'{times:.2g}'):,.10g} times narrower than"
                if times > 1.25
                else "as wide as"
            )
            lines.append(
                f"{name} = {found!r}, " + (f"{gain} its prior" if times < 1e15 else "surely")
            )
        for name, shares in self._shares.items():
            likely = sorted(shares, key=lambda label: -shares[label])[:_MOST_SHOWN]
            lines.append(f"{name} is " + ", ".join(f"{k} ({shares[k]:.0%})" for k in likely))
        return lines

    def _modes(self) -> list[str]:
        for k in self._continuous:
            if len(ranges := separate_ranges(self.draws[:, k])) > 1:
                each = [
                    f"from {low:.4g} to {high:.4g} ({share:.0%})" for low, high, share in ranges
                ]
                return [f"Separate solutions fit: {self.inputs.columns[k]} is {' or '.join(each)}."]
        return []

    def _at_the_edge(self) -> str:
        shares = self.inputs.probabilities(np.median(self.draws, axis=0)[None])[0]
        names = [
            self.inputs.columns[k]
            for k in self._continuous
            if abs(shares[k] - 0.5) > 0.5 - _AT_THE_EDGE
        ]
        return f"The data push {joined(names)} to the edge of the prior. Widen it." if names else ""

    def _backing(self) -> str:
        words = (
            f"The best of {self.runs:,} real runs is run {self.run}: "
            f"{in_words(self.inputs, self.best, self._columns)}. The posterior is within about "
            f"{self.error:.2g} of the simulator's own (Kolmogorov distance)"
        )
        if not self.needs_runs:
            return f"{words}, so it needs no more runs."
        why = (
            "other modes are not ruled out yet"
            if self.error < ENOUGH and not self.searched
            else "the emulator's error widens it"
        )
        return f"{words}. It needs more runs: {why}."

    def _with(self, settings: Mapping[str, Any], runs: Runs) -> Matrix:
        for name in settings.keys() - self.inputs.variables.keys():
            hint = suggestion(name, self.inputs.variables)
            raise InputError(f"settings: {quoted(name)} is no input. {hint}")
        new, points = settings_in(measured_tables(settings), self.inputs), runs.points[self.used]
        untried = (np.ptp(points, axis=0) == 0) & np.any(np.abs(new - points[0]) > 0, axis=0)
        for name in np.array(self.inputs.columns)[untried]:
            raise InputError(f"Every run has the same {quoted(name)}, so its effect is unknown.")
        every = np.where(np.isnan(new[:, None]), self.settings, new[:, None])
        every = every.reshape(-1, self.inputs.dimension)
        return np.asarray(every[equal_rows(every)[0]])


def _interval(draws: Vector) -> Estimate:
    return Estimate(*np.quantile(draws, [0.5, 0.05, 0.95]))
