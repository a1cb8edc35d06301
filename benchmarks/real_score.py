"""On real simulators: the best peer's runs for each of ours, and how true the stated error is.

    python -m benchmarks.real_score [tuning | frozen] [--seeds N] [--only NAME ...]

Errors are medians over the seeds. The shares and the coverage count every build.
"""

import argparse
from itertools import product

import pandas as pd

from benchmarks.problems import Problem
from benchmarks.real_simulators import SETS
from benchmarks.run_peers import RESULTS
from benchmarks.scoring import geometric_mean, measure_build, ratios

BUDGETS = (32, 64, 128)
BATCH = 8


def measure(problem: Problem, seeds: int) -> pd.DataFrame:
    builds = [
        measure_build(problem, problem.simulator, budget, BATCH, seed)
        for budget, seed in product(BUDGETS, range(seeds))
    ]
    return pd.DataFrame(builds).assign(problem=problem.name)


def show_problem(builds: pd.DataFrame, peers: pd.DataFrame) -> None:
    name = builds.problem.iloc[0]
    ratio = ratios(builds, peers).loc[name].reindex(BUDGETS)
    for runs, row in builds.groupby("runs").median(numeric_only=True).iterrows():
        errors = f"{row.error:.3g} | {row.claimed:.3g}"
        print(f"| {name} | {runs} | {errors} | {ratio[runs]:.2f} | {row.seconds:.1f} |", flush=True)


def by_budget(figures: pd.Series, form: str) -> str:
    return ", ".join(f"{figure:{form}} at {runs} runs" for runs, figure in figures.items())


def summarise(builds: pd.DataFrame, peers: pd.DataFrame) -> None:
    cells = ratios(builds, peers)
    scores, stated = geometric_mean(cells.T), builds.claimed / builds.error
    seconds = builds.groupby("runs").seconds
    print(f"""
Score {geometric_mean(scores):.2f}: {by_budget(geometric_mean(cells), ".2f")}.
The worst problem is {scores.idxmin()}, with {scores.min():.2f}.
Of {len(builds)} stated errors, {stated.between(1 / 2, 2).mean():.1%} are within a factor of 2 of \
the truth, {stated.between(1 / 1.5, 1.5).mean():.1%} within 1.5, and \
{(stated < 1 / 2).mean():.1%} under half of it.
95% intervals cover {builds.coverage.mean():.1%}: {builds.top.mean():.1%} in the top twentieth \
of the output, and {builds.bottom.mean():.1%} in the bottom twentieth.
CPU seconds a build, apart from the simulator's: {by_budget(seconds.mean(), ".1f")}.""")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", choices=SETS, default="tuning")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", nargs="+", metavar="NAME")
    options = parser.parse_args()
    problems = {problem.name: problem for problem in SETS[options.set]}
    if unknown := set(options.only or ()) - problems.keys():
        parser.error(f"{min(unknown)} is not in {options.set}. Choose from: {', '.join(problems)}.")
    if options.seeds < 1:
        parser.error(f"--seeds must be at least 1, and is {options.seeds}.")
    peers, builds = pd.read_csv(RESULTS), []
    print("| Problem | Runs | Error | Stated | Peer's runs over ours | Seconds |")
    print("|---" * 6 + "|")
    for name in options.only or problems:
        builds.append(measure(problems[name], options.seeds))
        show_problem(builds[-1], peers)
    summarise(pd.concat(builds), peers)


if __name__ == "__main__":
    main()
