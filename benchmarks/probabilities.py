"""Runs to a right probability, false stops and coverage: `python -m benchmarks.probabilities`.

Parts: held_out, batches, openturns and tuning. Each build stops on a tolerance of 0.1, and the
answers after every fit come from its history.
"""

from collections.abc import Iterable, Mapping

import numpy as np
from scipy import special

import surrogate as sg
from benchmarks.harness import QUIET, run_parts, timed
from benchmarks.rare_events import HELD_OUT, TUNING, Risk

TOLERANCE, RIGHT = 0.1, 0.2
BUDGET = 100


def runs_needed(ratios: Mapping[int, float]) -> float:
    """The runs from which every later answer is within 20% of the truth."""
    wrong = max((runs for runs, ratio in ratios.items() if abs(ratio - 1) > RIGHT), default=0)
    return min((runs for runs in ratios if runs > wrong), default=np.inf)


def measure(risks: Iterable[Risk], seeds: Iterable[int], batch: int) -> None:
    print("| Event | Inputs | Probability | Right from | Stops at | Answer / truth |")
    covered, stops, seconds, made = [], [], 0.0, 0
    for risk in risks:
        truth, doubt = risk.known["probability"], 1.645 * risk.known["error"]
        cells: list[tuple[str, ...]] = []
        for seed in seeds:
            settings = {"budget": BUDGET, "tolerance": TOLERANCE, "batch": batch, "seed": seed}
            spent, result = timed(_build, risk, settings)
            answer, history = result.answer, np.array(result.overview.fit.settling)
            runs, value, low, high = history.T
            if answer.likely:
                value, low, high = 1 - value, 1 - high, 1 - low
            holds = np.hypot(np.maximum(value - low, 0), doubt * truth) >= value - truth
            holds &= np.hypot(np.maximum(high - value, 0), doubt * truth) >= truth - value
            covered += zip(runs, holds, strict=True)
            if stopped := result.stop_reason == "tolerance":
                stops.append(abs(answer.value / truth - 1))
            seconds, made = seconds + spent - result.overview.tally.seconds, made + answer.runs
            needed = runs_needed(dict(zip(runs, value / truth, strict=True)))
            at = str(answer.runs) if stopped else "never"
            cells.append(
                (f"{needed:.0f}".replace("inf", "never"), at, f"{answer.value / truth:.2f}")
            )
        row = " | ".join(map(", ".join, zip(*cells, strict=True)))
        print(f"| {risk.name} | {len(risk.problem.inputs)} | {truth:.2g} | {row} |", flush=True)
    off = np.array(stops)
    print(f"Of {len(off)} stops, {np.sum(off > RIGHT)} are off by over {RIGHT:.0%},", end=" ")
    print(f"and {np.sum(off > TOLERANCE)} by over the tolerance. {seconds / made:.2f} s a run.")
    runs, holds = np.array(covered).T
    for least, most in ((0, 15), (16, 31), (32, BUDGET)):
        among = holds[(least <= runs) & (runs <= most)]
        print(f"With {least} to {most} runs, {among.mean():.0%} of {len(among)} intervals hold.")


def _build(risk: Risk, settings: dict) -> sg.Result:
    problem, goal = risk.problem, sg.Probability(risk.event)
    return sg.build(problem.simulator, problem.inputs, goal=goal, replicates=1, **settings, **QUIET)


def held_out() -> None:
    measure(HELD_OUT, (0,), batch=1)


def batches() -> None:
    measure(HELD_OUT, (0,), batch=8)


def tuning() -> None:
    measure(TUNING, (0,), batch=1)


def openturns() -> None:
    """Its active learning by the U function, with subset sampling and a Matérn 5/2 process."""
    for risk in HELD_OUT:
        try:
            ratios = _openturns_history(risk)
        except RuntimeError as error:
            print(f"| {risk.name} | fails | {error} |")
            continue
        print(f"| {risk.name} | {runs_needed(ratios)} | {ratios[max(ratios)]:.2f} |", flush=True)


def _openturns_history(risk: Risk) -> dict[int, float]:
    import openturns as ot
    import openturns.experimental as experimental

    ot.Log.Show(ot.Log.NONE)
    ot.RandomGenerator.SetSeed(0)
    problem, d = risk.problem, len(risk.problem.inputs)

    def in_normal_space(u):
        cube = special.ndtr(np.clip(u, -7, 7))
        return problem.function(problem.from_unit_cube(cube))[:, None]

    simulator, inputs = ot.PythonFunction(d, 1, func_sample=in_normal_space), ot.Normal(d)
    side = ot.Greater() if risk.tail else ot.Less()
    output = ot.CompositeRandomVector(simulator, ot.RandomVector(inputs))
    sampler = ot.SubsetSampling(ot.ThresholdEvent(output, side, risk.known["limit"]))
    sampler.setBlockSize(1000)
    sampler.setMaximumOuterSampling(5)
    # From first runs that are drawn from the inputs it seldom finds a rare event, so spread them.
    first = ot.LHSExperiment(inputs, max(10, d + 2)).generate() * (2.5 if d < 4 else 1.5)
    kernel, trend = ot.MaternModel([2.0] * d, [1.0], 2.5), ot.ConstantBasisFactory(d).build()
    fitter = ot.GaussianProcessFitter(first, simulator(first), kernel, trend)
    never_done = experimental.ActiveLearningUFunction(risk.known["limit"], 1e9)
    learner = experimental.ActiveLearningReliabilityAlgorithm(fitter, sampler, never_done)
    learner.setMaximumIterations(64 - len(first))
    learner.run()
    history = np.ravel(learner.getResult().getProbabilityHistory()) / risk.known["probability"]
    return dict(enumerate(history, len(first)))


if __name__ == "__main__":
    run_parts(held_out, batches, openturns, tuning)
