"""The peers' errors on real simulators, kept in benchmarks/results/real_simulators.csv.

    python -m benchmarks.run_peers [--only NAME ...] [--tools ...] [--seeds ...] [--up-to RUNS]

A curve that already reaches that many runs is skipped, and a shorter one is measured afresh.
The tool "leader" is each problem's best peer at 256 runs.
"""

import argparse
import time
import warnings
from itertools import product
from pathlib import Path

import pandas as pd

from benchmarks.peers import PEERS
from benchmarks.problems import Problem, relative_error
from benchmarks.real_simulators import PROBLEMS

RESULTS = Path(__file__).parent / "results" / "real_simulators.csv"
KEYS = ["problem", "tool", "seed", "runs"]
SIZES = (16, 32, 64, 128, 256, 512)


def leader(table: pd.DataFrame) -> str:
    return table[table.runs == 256].groupby("tool").error.median().idxmin()


def measure(problem: Problem, tool: str, seed: int, most_runs: int) -> pd.DataFrame:
    points, truth = problem.test_set()
    curve = PEERS[tool](problem, [n for n in SIZES if n <= most_runs], seed)
    rows = [(problem.name, tool, seed, n, relative_error(fit(points), truth)) for n, fit in curve]
    return pd.DataFrame(rows, columns=[*KEYS, "error"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=PROBLEMS, metavar="NAME")
    parser.add_argument("--tools", nargs="+", choices=[*PEERS, "leader"], default=PEERS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--up-to", type=int, choices=SIZES, default=256)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    table = pd.read_csv(RESULTS)
    for seed, choice, name in product(options.seeds, options.tools, options.only):
        known = table[table.problem == name]
        tool = leader(known) if choice == "leader" else choice
        if known[(known.tool == tool) & (known.seed == seed)].runs.max() >= options.up_to:
            continue
        start = time.process_time()
        table = pd.concat([table, measure(PROBLEMS[name], tool, seed, options.up_to)])
        table = table.drop_duplicates(KEYS, keep="last").sort_values(KEYS).infer_objects()
        table.to_csv(RESULTS, index=False, float_format="%.4g")
        print(f"{name}, {tool}, seed {seed}: {time.process_time() - start:.1f} s", flush=True)


if __name__ == "__main__":
    main()
