"""What each correction to a Gaussian process's stated error contributes.

Each case is fitted once, and every row of the table is worked out from those fits. They take five
minutes, and are kept on disk: delete them after a change to the kernel or its search.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from types import SimpleNamespace

import joblib
import numpy as np
import pandas as pd

import surrogate as sg
from benchmarks import real_simulators, regimes
from benchmarks.harness import QUIET
from benchmarks.peers import sobol_runs
from benchmarks.problems import CORE, TUNING, Array, Problem, between
from benchmarks.real_simulators.definition import CACHE
from surrogate.contracts.model import FitContext, Observations
from surrogate.inputs import Inputs
from surrogate.methods.gp.fitted import FittedGaussianProcess
from surrogate.methods.gp.jumps import fronts
from surrogate.methods.gp.mixture import posterior_variance, recalibrated_variance, recalibration_of
from surrogate.methods.gp.model import fitted_process
from surrogate.numerics.stacking import nearest_shares
from surrogate.validation.recalibration import (
    error_hidden_by_noise,
    k_fold_error,
    selection_optimism,
    small_sample_weight,
)
from surrogate.validation.skew import leaning_interval

REPEATS = 4  # of a noisy case's runs
CORRECTIONS = "recalibration", "local", "optimism", "hidden", "jumps", "folds", "evening"
ROWS = (
    {"all": {*CORRECTIONS}}
    | {f"without {name}": {*CORRECTIONS} - {name} for name in CORRECTIONS}
    | {"none": set(), "with pooling": {*CORRECTIONS, "pooling"}}
)


@dataclass(frozen=True)
class Case:
    kind: str
    problem: Problem
    runs: int
    noise: float = 0.0  # as a share of the output's standard deviation
    search: bool = True
    adaptive: bool = False

    @property
    def path(self) -> Path:
        name = self.kind, self.problem.name, len(self.problem.inputs), self.runs, self.noise
        return CACHE / f"fit-{joblib.hash(name)}.pickle"


def cases() -> Iterator[Case]:
    for i, problem in enumerate(CORE + TUNING):
        yield from (Case("smooth", problem, runs) for runs in (16, (24, 48, 64)[i % 3]))
        yield Case("noisy", problem, 24, (0.03, 0.2)[i % 2])
        yield Case("noisy", problem, 64, (0.2, 0.03)[i % 2])
        yield Case("loud", problem, 64, 0.7)
        yield Case("clipped", _clipped(problem), (48, 64)[i % 2])
        yield Case("adaptive", problem, 48, adaptive=True)
    for d, runs in product((2, 3, 4), (48, 64)):
        yield Case("steps", _step(d, runs), runs, adaptive=True)
    for i, problem in enumerate(regimes.family(0)):
        if len(problem.inputs) <= 5:
            yield Case("regimes", problem, (48, 64)[i % 2])
    for i, problem in enumerate(real_simulators.TUNING):
        yield Case("real", problem, (16, 24, 48)[i % 3])
        yield Case("noisy", problem, (24, 48)[i % 2], 0.1)
    for problem in CORE + TUNING + real_simulators.TUNING:
        yield from (Case("plain", problem, runs, search=False) for runs in (16, 48))


def _clipped(problem: Problem) -> Problem:
    floor = np.quantile(problem.test_set(1000)[1], 0.35)
    return replace(problem, function=lambda x: np.maximum(problem.function(x), floor))


def _step(dimension: int, seed: int) -> Problem:
    """A smooth function that jumps across a random plane."""
    normal = np.random.default_rng(seed).normal(size=dimension)

    def function(x: Array) -> Array:
        return np.sin(2 * x[:, 0]) + x[:, 1] + ((x - 0.45) @ normal > 0)

    inputs = {f"x{i}": between(0, 1) for i in range(dimension)}
    return Problem(f"step in {dimension}", function, inputs)


def fit_of(case: Case) -> tuple[Observations, FittedGaussianProcess, float, Array, Array]:
    """The runs, the fit, the error of new fits on folds where it counts, and a test set."""
    problem, model = case.problem, sg.GaussianProcess(case.search)
    inputs, (points, truth) = Inputs.of(problem.inputs), problem.test_set(1000)
    if case.adaptive:
        runs = []

        def simulator(**point: float) -> float:
            runs.append([*(point[name] for name in problem.inputs), problem.simulator(**point)])
            return runs[-1][-1]

        fit = sg.build(
            simulator, problem.inputs, budget=case.runs, batch=8, model=model, seed=0, **QUIET
        ).model()
        table = np.array(runs)
        return Observations.of(inputs, table[:, :-1], table[:, -1]), fit, 0.0, points, truth
    # An exact simulator's first run is repeated too, as it is in a build.
    repeats, (pool, exact) = REPEATS if case.noise else 1, sobol_runs(problem, case.runs, 0)
    rows = np.arange(case.runs) % (case.runs - repeats)
    noise = np.random.default_rng(list(problem.name.encode())).normal(size=case.runs)
    values = exact[rows] + case.noise * truth.std() * noise
    data = Observations.of(inputs, pool[rows], values)
    n, d = data.x.shape
    with np.errstate(all="ignore"):
        fit = fitted_process(data, FitContext(), case.search and n >= min(10 + 2 * d, 30))
    folds = k_fold_error(model, data, 0) if small_sample_weight(n, d) else 0.0
    return data, fit, folds, points, truth


def judged(
    data: Observations, fit: FittedGaussianProcess, folds: float, points: Array, truth: Array
) -> Iterator[tuple[str, float, float]]:
    """For each of the ROWS, the stated error over the true one, and the coverage of 95% intervals.

    The steps are those of `methods/gp/mixture.py`, in shares of the output's range.
    """
    lead, span, noisy = fit.lead, np.ptp(fit.limits), fit.recalibration.noise_share
    t, reference = fit.encoding(data.x), fit.encoding(data.reference(512))
    at, tested, predicted = lead.at(reference), lead.at(fit.encoding(points)), fit.predict(points)
    recalibration = replace(
        recalibration_of(lead, (data.y - fit.held_out) / span, noisy),
        mean_nugget=lead.kernel.nugget(at.features).mean(),
    )
    raw, raws = (posterior_variance(lead, each, noisy) for each in (at, tested))
    own, owns = (recalibrated_variance(lead, each, recalibration) for each in (at, tested))
    shares = nearest_shares(t * lead.relevance, reference * lead.relevance)[lead.training.index]
    pooled = np.cbrt(own.mean() * raw.mean() * (shares @ recalibration.seen))
    hidden = error_hidden_by_noise((fit.noise / span) ** 2, data.count.sum(), t.shape[1])
    optimism, jumps = selection_optimism(lead.precision, lead.corrected_precision), fronts(lead)
    mean_jump = sum(front.mean_squared_error(at.features) for front in jumps)
    jump = sum(front.squared_error(tested.features) for front in jumps)

    for row, used in ROWS.items():
        squared = (own if "recalibration" in used else raw).mean()
        if "pooling" in used:
            squared = min(pooled, 2 * squared)
        squared = (squared + hidden * ("hidden" in used)) * optimism ** (2 * ("optimism" in used))
        before = np.sqrt(squared + mean_jump * ("jumps" in used))
        weight = small_sample_weight(*data.x.shape) * ("folds" in used)
        rmse = before * max(folds / span / before, 1) ** weight
        shape = owns / own.mean() if used >= {"recalibration", "local"} else raws / raw.mean()
        local = shape * squared * (rmse / before) ** 2 + jump * ("jumps" in used)
        if "evening" in used:
            local = recalibration.evened_error(local, rmse**2, lead.kernel.nugget(tested.features))
        model = SimpleNamespace(
            predict=lambda _: predicted,
            unpenalised_error=lambda _, local=local: span * np.sqrt(local),
            rmse=span * rmse,
            sd=fit.sd,
            held_out=fit.held_out,
            extrapolation_penalty=0.0,
        )
        reaches = lead.kernel.output_warping.reaches
        low, high = leaning_interval(model, points, 1.96, fit.limits, reaches)
        true = np.sqrt(np.mean((predicted - truth) ** 2))
        yield row, model.rmse / true, np.mean((low <= truth) & (truth <= high))


def main() -> None:
    rows = []
    CACHE.mkdir(exist_ok=True)
    for case in cases():
        if not case.path.exists():
            joblib.dump(fit_of(case), case.path)
        rows += [(case.kind, *row) for row in judged(*joblib.load(case.path))]
    table = pd.DataFrame(rows, columns=["kind", "row", "ratio", "coverage"])
    table["within 2"], table["under half"] = table.ratio.between(0.5, 2), table.ratio < 0.5
    measures = ["within 2", "under half", "coverage"]
    print(f"{len(table) // len(ROWS)} fits, in percent")
    print((100 * table.groupby("row", sort=False)[measures].mean()).round(1))
    for measure in measures:
        by_kind = 100 * table.pivot_table(measure, "row", "kind", sort=False)
        print(f"\n{measure}\n{by_kind.round(0).to_string()}")


if __name__ == "__main__":
    main()
