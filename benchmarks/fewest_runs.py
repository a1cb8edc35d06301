"""How many runs the best other tool needs, for each run of a default build.

    python -m benchmarks.fewest_runs peers|ours [--problems ...] [--seeds ...] [--noise SD]
    python -m benchmarks.fewest_runs report

Measurements are added to benchmarks/results/fewest_runs.csv, and those already there are skipped.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.peers import PEERS
from benchmarks.problems import CORE, PROBLEMS, TUNING, UNTOUCHED, Problem, relative_error
from benchmarks.scoring import SOLVED, Row, geometric_mean, measure_build, ratios

RESULTS = Path(__file__).parent / "results" / "fewest_runs.csv"
PLOT = Path(__file__).parents[1] / "docs" / "images" / "fewest-runs.png"
KEYS = ["problem", "tool", "noise", "batch", "seed", "runs"]
COLUMNS = [*KEYS, "error", "claimed", "coverage", "seconds"]
SETS = {"core": CORE, "tuning": TUNING, "untouched": UNTOUCHED}
OURS = "surrogate"
SIZES = (32, 64, 128, 256, 512)
TOOLS = list(PEERS)[:5]  # the others came later, and have run only on real simulators


def with_noise(problem: Problem, share: float, seed: int) -> Problem:
    """With normal noise whose standard deviation is `share` of the output's."""
    sd, rng = share * problem.test_set()[1].std() if share else 0, np.random.default_rng(seed)
    return replace(problem, function=lambda x: problem.function(x) + rng.normal(0, sd, len(x)))


def measure_peer(problem: Problem, tool: str, noise: float, seed: int) -> Iterator[Row]:
    """A peer that is far behind the others at 256 runs is not run at 512."""
    points, truth = problem.test_set()
    known = recorded().query("problem == @problem.name and noise == @noise and tool != @OURS")
    for runs, predict in PEERS[tool](with_noise(problem, noise, seed), SIZES, seed):
        error = relative_error(predict(points), truth)
        yield {"runs": runs, "error": error}
        if runs == 256 and error > 1.5 * known[known.runs == 256].error.min():
            return


def recorded() -> pd.DataFrame:
    return pd.read_csv(RESULTS) if RESULTS.exists() else pd.DataFrame(columns=COLUMNS)


def is_recorded(key: Row) -> bool:
    return bool((recorded()[list(key)] == pd.Series(key)).all(axis=1).any())


def record(rows: list[Row]) -> None:
    RESULTS.parent.mkdir(exist_ok=True)
    pd.DataFrame(rows, columns=COLUMNS).to_csv(
        RESULTS, mode="a", header=not RESULTS.exists(), index=False, float_format="%.4g"
    )


def summarise(title: str, table: pd.DataFrame) -> None:
    ours = table[table.tool == OURS]
    if ours.empty:
        return
    cells = ratios(ours, table[table.tool != OURS])
    overall = geometric_mean(cells.T).dropna()
    errors = ours.groupby(["problem", "runs"]).error.median().unstack()
    print(f"\n{title}\n\n| Problem | Inputs | {' | '.join(map(str, errors))} | Ratio |")
    print("|---" * (3 + errors.shape[1]) + "|")
    for name, ratio in overall.items():
        shown = " | ".join(f"{error:.2g}" for error in errors.loc[name])
        print(f"| {name} | {len(PROBLEMS[name].inputs)} | {shown} | {ratio:.1f} |")
    judged = ours[ours.error > SOLVED]
    claim = judged.claimed / judged.error
    by_budget = geometric_mean(cells).round(2).to_dict()
    print(
        f"\nScore {geometric_mean(overall):.2f}, worst {overall.min():.2f}, by budget "
        f"{by_budget}. Of {len(claim)} claims, {claim.between(0.5, 2).mean():.0%} within a factor "
        f"of 2 and {(claim < 0.5).mean():.0%} under half. Coverage {judged.coverage.mean():.1%}, "
        f"from 90 to 99% in {judged.coverage.between(0.9, 0.99).mean():.0%} of builds."
    )


def plot(table: pd.DataFrame) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(13, 10), layout="constrained")
    colours = {tool: f"C{i}" for i, tool in enumerate(TOOLS)} | {OURS: "black"}
    for axes, problem in zip(figure.subplots(4, 5).flat, CORE + UNTOUCHED, strict=True):
        for tool, colour in colours.items():
            rows = table[(table.problem == problem.name) & (table.tool == tool)]
            errors = rows.groupby("runs").error.median().clip(lower=1e-7)
            axes.loglog(errors, "o-", color=colour, label=tool, ms=3, lw=1 + (tool == OURS))
        axes.set(title=problem.name, xticks=[32, 128, 512], xticklabels=[32, 128, 512])
        axes.tick_params(axis="x", which="minor", bottom=False, labelbottom=False)
    figure.supxlabel("simulator runs")
    figure.supylabel("relative error (shown down to 1e-7)")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=6)
    figure.savefig(PLOT, dpi=80)


def report() -> None:
    table = recorded()
    for noise, batch in table[table.tool == OURS].groupby(["noise", "batch"]).groups:
        alike = table[(table.noise == noise) & ((table.batch == batch) | (table.tool != OURS))]
        for title, problems in SETS.items():
            chosen = alike[alike.problem.isin([problem.name for problem in problems])]
            summarise(f"{title}, noise {noise}, batch {batch}", chosen)
    plot(table[(table.noise == 0) & table.batch.isin([0, 8])])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["peers", "ours", "report"])
    parser.add_argument("--problems", nargs="+", default=["core", "untouched"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--budgets", nargs="+", type=int, default=[64, 128, 256])
    parser.add_argument("--noise", type=float, default=0.0)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--tools", nargs="+", default=TOOLS)
    options = parser.parse_args()
    if options.task == "report":
        return report()
    warnings.simplefilter("ignore")
    problems = [p for name in options.problems for p in SETS.get(name) or [PROBLEMS[name]]]
    for seed, problem in product(options.seeds, problems):
        key = {"problem": problem.name, "noise": options.noise, "seed": seed}
        if options.task == "peers":
            for tool in options.tools:
                if not is_recorded(cell := key | {"tool": tool, "batch": 0}):
                    record([cell | r for r in measure_peer(problem, tool, options.noise, seed)])
            continue
        for budget in options.budgets:
            if not is_recorded(
                cell := key | {"tool": OURS, "batch": options.batch, "runs": budget}
            ):
                simulator = with_noise(problem, options.noise, seed).simulator
                record([cell | measure_build(problem, simulator, budget, options.batch, seed)])


if __name__ == "__main__":
    main()
