"""Every feature's time, through the API and the command, and beside the fastest peer.

    python -m benchmarks.speed [features | large | imports | predictions | peers]

With no argument it runs them all. `peers` calls the benchmarks of the single methods. Features
use every core, as a user's would, and comparisons one thread.
"""

import os
import subprocess
import sys
import tempfile
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import surrogate as sg
from benchmarks.harness import QUIET, least_time, run_parts
from surrogate.export.c import to_c
from surrogate.report.page import write_report

INPUTS = dict.fromkeys("abcde", (1, 2))
STUDY = """
executor = "inline"
[inputs]
{inputs}
[simulator]
function = "benchmarks.speed:simulator"
"""
PEER_BENCHMARKS = (
    "process_speed fit survey whole_build",
    "polynomials predictions",
    "ridges predictions",
    "statistics_salib speed",
    "clusters start",
)


def simulator(a, b, c, d, e):
    return np.sqrt(a * b) / (c + d**2) + np.abs(e - a) * np.sin(3 * c) / 5


def seconds(work, repeats=1):
    return min(timeit.repeat(work, number=1, repeat=repeats))


def python(*arguments):
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def time_features(folder: Path, runs: int, points: int) -> None:
    """For each feature, the seconds in a warm Python and as a whole command."""
    study, store, table, asked = (folder / n for n in ("s.toml", "s.zarr", "runs.csv", "x.csv"))
    study.write_text(STUDY.format(inputs="\n".join(f"{name} = [1, 2]" for name in INPUTS)))
    x = np.random.default_rng(0).uniform(1, 2, (points, len(INPUTS)))
    save = partial(np.savetxt, fmt="%.9g", delimiter=",", comments="")
    save(asked, x, header=",".join(INPUTS))
    save(table, np.c_[x, simulator(*x.T)][:runs], header=",".join([*INPUTS, "y"]))
    features = {
        "build": (
            lambda: sg.build(
                simulator, INPUTS, budget=runs, **QUIET | {"store": folder / "api.zarr"}
            ),
            ["build", study, f"--budget={runs}"],
        ),
        "status": (lambda: str(sg.load(store)), ["status", store]),
        "predict with intervals": (
            lambda: sg.load(store).interval(asked),
            ["predict", store, asked, "-o", folder / "y.csv"],
        ),
        "statistics": (lambda: sg.load(store).sobol(), ["stats", store]),
        "report": (lambda: write_report(sg.load(store), folder / "api.html"), ["report", store]),
        "export": (lambda: to_c(sg.load(store).surrogate, "f"), ["export", store, "--name=f"]),
        "fit": (lambda: sg.fit(table, quiet=True), ["fit", table, "--output=y"]),
    }
    sg.build(simulator, INPUTS, budget=20, **QUIET)  # imports, and compiles the loops
    print("| Feature | API, s | Command, s |")
    for name, (call, arguments) in features.items():
        times = seconds(call), seconds(python("-m", "surrogate", *arguments))
        print(f"| {name} | {times[0]:.2f} | {times[1]:.2f} |", flush=True)


def features(runs: int = 100, points: int = 10_000) -> None:
    with tempfile.TemporaryDirectory() as folder:
        time_features(Path(folder), runs, points)


def large() -> None:
    features(runs=1000, points=100_000)


def imports() -> None:
    for label, arguments in {
        "import xarray": ("-c", "import xarray"),
        "import surrogate": ("-c", "import surrogate"),
        "surrogate --help": ("-m", "surrogate", "--help"),
    }.items():
        print(f"| `{label}` | {seconds(python(*arguments), repeats=5):.3f} |", flush=True)


def predictions(runs: int = 200) -> None:
    """Through `result.predict`, with its checks, beside scikit-learn's process on the same runs."""
    x = np.random.default_rng(1).uniform(1, 2, (100_000, len(INPUTS)))
    results = {
        model: sg.build(simulator, INPUTS, budget=runs, model=model, design="sobol", **QUIET)
        for model in ("auto", "gaussian-process", "ridge", "polynomial", "monomial")
    }
    terms = [t for m in results["auto"].model().chosen.members for t in m.kernel.terms[2:]]
    peers = {
        "one RBF kernel": ["gaussian"],
        f"the {len(terms)} kernels of auto": [term.shape for term in terms],
    }
    predictors = {name: (result.predict, result.interval) for name, result in results.items()}
    for name, shapes in peers.items():
        peer = scikit_process(shapes).fit(x[:runs], simulator(*x[:runs].T))
        predictors[f"scikit-learn, {name}"] = peer.predict, partial(peer.predict, return_std=True)
    threadpool_limits(1)
    print("| Model | 100,000 points, s | With intervals, s | Peak memory, MB | One point, µs |")
    for name, (predict, interval) in predictors.items():
        times = " | ".join(f"{least_time(partial(f, x)):.3f}" for f in (predict, interval))
        one = 1e6 * least_time(partial(predict, x[:1]), calls=500)
        tracemalloc.start()
        predict(x)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"| {name} | {times} | {peak:.0f} | {one:.0f} |", flush=True)


def scikit_process(shapes):
    """With a sum of kernels that is not tuned, since that has no bearing on a prediction's time."""
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kinds = {
        "gaussian": kernels.RBF,
        "matern52": partial(kernels.Matern, nu=2.5),
        "matern32": partial(kernels.Matern, nu=1.5),
    }
    first, *others = (1.0 * kinds[shape](np.ones(len(INPUTS))) for shape in shapes)
    return GaussianProcessRegressor(sum(others, first), alpha=1e-8, optimizer=None)


def peers() -> None:
    for benchmark in PEER_BENCHMARKS:
        command = [sys.executable, "-m", *f"benchmarks.{benchmark}".split()]
        subprocess.run(command, env=os.environ | {"OMP_NUM_THREADS": "1"}, check=True)


if __name__ == "__main__":
    run_parts(features, large, imports, predictions, peers)
