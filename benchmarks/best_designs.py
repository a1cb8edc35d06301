"""The runs that Minimize needs, beside scipy's COBYQA, for docs/benchmarks/best-designs.md.

python -m benchmarks.best_designs held_out batches reliability speed tuning
"""

import time
from contextlib import suppress
from functools import cache

import numpy as np
from scipy import optimize, stats

import surrogate as sg
from benchmarks.design_problems import HELD_OUT, TUNING, KnownOptimum
from benchmarks.harness import QUIET, run_parts
from benchmarks.reliable_designs import RELIABLE, ReliableDesign

SEEDS = (0, 1)
BUDGET = 100  # a search that is still wrong here counts as twice this
EXACT = {"replicates": 1, "store": False}


def named(values, letter: str) -> dict:
    return {f"{letter}{i}": value for i, value in enumerate(values)}


def study_of(problem: KnownOptimum, **settings) -> sg.Study:
    count = len(problem.function(*np.mean(problem.ranges, axis=1)))
    limits = [f"y{i} {'<=' if i < count - problem.equalities else '=='} 0" for i in range(1, count)]
    goal = sg.Minimize("y0", limits)
    return sg.Study(named(problem.ranges, "x"), budget=BUDGET, goal=goal, **settings)


def ours(problem: KnownOptimum, seed: int, batch: int = 1, to_the_end: bool = False):
    """The runs made when one is first right, those made in all, and whether it stopped falsely."""
    study, runs, first = study_of(problem, seed=seed, tolerance=problem.within, **EXACT), 0, None
    while (to_the_end or not first) and (requests := study.ask(batch)):
        runs += len(requests)
        for request in requests:
            outputs = problem.function(*request.point)
            study.tell(request, named(outputs, "y"))
            first = first or (runs if problem.is_solved_by(outputs) else None)
    stopped = to_the_end and (result := study.result()).stop_reason == "tolerance"
    false = stopped and not problem.is_solved_by(problem.function(*result.answer.point.values()))
    return first or 2 * BUDGET, runs, stopped, false


class Ended(Exception):
    pass


def cobyqa(problem: KnownOptimum, seed: int) -> int:
    """From the middle and then from random starts. It may pass a limit by 1e-4, and we may not."""
    (low, high), rng = np.array(problem.ranges, dtype=float).T, np.random.default_rng(seed)

    @cache
    def run(*unit):
        outputs = np.array(problem.function(*(low + (high - low) * np.clip(unit, 0, 1))))
        eased = outputs - 1e-4 * np.isin(
            np.arange(len(outputs)), range(1, len(outputs) - problem.equalities)
        )
        if problem.is_solved_by(eased) or run.cache_info().misses > BUDGET:
            raise Ended
        return outputs

    with suppress(Ended):
        start = np.full(len(low), 0.5) if seed == 0 else rng.random(len(low))
        count = len(run(*start)) - 1
        least = np.where(np.arange(count) < count - problem.equalities, -np.inf, 0)
        limits = [optimize.NonlinearConstraint(lambda u: run(*u)[1:], least, 0)] * bool(count)
        while True:
            minimised(lambda u: run(*u)[0], start, limits)
            start = rng.random(len(low))
    runs = run.cache_info().misses
    return runs if runs <= BUDGET else 2 * BUDGET


def minimised(function, start, limits) -> None:
    options = {"initial_tr_radius": 0.2, "final_tr_radius": 1e-4}
    settings = {"bounds": [(0, 1)] * len(start), "constraints": limits, "options": options}
    optimize.minimize(function, start, method="COBYQA", **settings)


def listed(numbers) -> str:
    return ", ".join(f"{number:g}" for number in numbers)


def compare(problems: list[KnownOptimum]) -> None:
    ratios, stops, false = [], 0, 0
    for problem in problems:
        first, spent, stopped, wrong = np.array(
            [ours(problem, s, to_the_end=True) for s in SEEDS]
        ).T
        peer = [cobyqa(problem, seed) for seed in SEEDS]
        ratios += list(np.divide(peer, first))
        stops, false = stops + stopped.sum(), false + wrong.sum()
        row = problem.name, len(problem.ranges), listed(first), listed(peer), listed(spent)
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print(f"COBYQA needs {stats.gmean(ratios):.2f} times the runs. False: {false} of {stops}.")


def held_out() -> None:
    compare(HELD_OUT)


def tuning() -> None:
    compare(TUNING)


def batches() -> None:
    for problem in HELD_OUT:
        print(problem.name, ours(problem, SEEDS[0], batch=8)[0], flush=True)


def around_form(problem: ReliableDesign) -> int:
    """COBYQA's runs until a design is within 2% of the least cost, and FORM finds it nearly safe.

    Each design point is found by Hasofer and Lind's iteration, from that of the design before.
    """
    run, (low, high) = cache(problem.function), np.array(problem.ranges, dtype=float).T
    points = np.zeros(
        (len(run(*(low + high) / 2, *np.zeros(problem.uncertain))) - 1, problem.uncertain)
    )

    def index(design, k) -> float:
        for _ in range(10):
            u = points[k].copy()
            margin, *moved = (run(*design, *x)[k + 1] for x in (u, *(u + 1e-4 * np.eye(len(u)))))
            slope = (np.array(moved) - margin) / 1e-4
            size = np.linalg.norm(slope) + 1e-12
            beta = (margin - slope @ u) / size
            points[k] = -np.clip(beta, -8, 8) * slope / size
            if np.linalg.norm(points[k] - u) < 0.05:
                break
        return beta

    @cache
    def indices(*unit):
        design = low + (high - low) * np.array(unit)
        found = np.array([index(design, k) for k in range(len(points))])
        if (
            stats.norm.sf(found.min()) <= 1.2 * problem.limit
            and problem.cost(design) <= 1.02 * problem.least
        ):
            raise Ended
        return found

    limits = optimize.NonlinearConstraint(
        lambda u: indices(*u), stats.norm.isf(problem.limit), np.inf
    )
    with suppress(Ended):
        minimised(
            lambda u: problem.cost(low + (high - low) * u) / problem.least,
            np.full(len(low), 0.5),
            limits,
        )
    return run.cache_info().misses


def reliable(problem: ReliableDesign, seed: int) -> tuple[float, ...]:
    """The runs to a stop, the cost in percent above the least, and the risk over its limit."""
    chosen = named(problem.ranges, "x")
    inputs = chosen | named([sg.Normal(0, 1)] * problem.uncertain, "u")
    count = len(problem.function(*np.ones(len(inputs))))
    limits = [f"P(y{i} < 0) <= {problem.limit}" for i in range(1, count)]

    def simulator(**point):
        return named((problem.solver or problem.function)(*(point[name] for name in inputs)), "y")

    goal = sg.Minimize("y0", limits, over=list(chosen))
    result = sg.build(
        simulator, inputs, goal=goal, budget=BUDGET, tolerance=0.01, seed=seed, **QUIET | EXACT
    )
    design = list(result.answer.point.values())
    dearer = 100 * (problem.cost(design) / problem.least - 1)
    return result.runs.sizes["run"], round(dearer, 2), round(problem.risk(design), 2)


def reliability() -> None:
    for problem in RELIABLE:
        found = map(listed, np.array([reliable(problem, seed) for seed in SEEDS]).T)
        row = problem.function.__name__, f"{problem.least:.4g}", *found, around_form(problem)
        print("|", " | ".join(map(str, row)), "|", flush=True)


def speed() -> None:
    """The CPU seconds that choosing each of runs 21 to 30 takes, with default settings."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)

    def seconds(step) -> str:
        times = [(step(), time.process_time())[1] for _ in range(30)]
        return f"{(times[-1] - times[-11]) / 10:.2f}"

    for problem in (each for each in TUNING if each.name in ("rosenbrock", "g09")):
        study = study_of(problem, store=False)

        def step(study=study, problem=problem):
            (request,) = study.ask()
            study.tell(request, named(problem.function(*request.point), "y"))

        def objective(trial, problem=problem):
            point = (
                trial.suggest_float(x, *ends) for x, ends in named(problem.ranges, "x").items()
            )
            cost, *limits = problem.function(*point)
            trial.set_user_attr("limits", limits)
            return cost

        limits = (lambda trial: trial.user_attrs["limits"]) if problem.name == "g09" else None
        sampler = optuna.samplers.GPSampler(
            seed=0, deterministic_objective=True, constraints_func=limits
        )
        peer = optuna.create_study(sampler=sampler)
        theirs = seconds(
            lambda peer=peer, objective=objective: peer.optimize(objective, n_trials=1)
        )
        print("|", problem.name, "|", seconds(step), "|", theirs, "|", flush=True)


if __name__ == "__main__":
    run_parts(held_out, batches, reliability, speed, tuning)
