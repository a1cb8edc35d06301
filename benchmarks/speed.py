"""Every feature's time, through the API and the command, and beside the fastest peer.

    python -m benchmarks.speed [features | large | imports | predictions | peers]

With no argument it runs them all. `peers` calls the benchmarks of the single methods.
"""

import subprocess
import sys
import tempfile
import time
import timeit
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

import surrogate as sg
from benchmarks.harness import QUIET, run_parts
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
    "process_speed fit",
    "polynomials predictions",
    "ridges speed",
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
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    x = np.random.default_rng(1).uniform(1, 2, (100_000, len(INPUTS)))
    kernel = kernels.ConstantKernel() * kernels.Matern(np.ones(len(INPUTS)), nu=2.5)
    peer = GaussianProcessRegressor(kernel, optimizer=None).fit(x[:runs], simulator(*x[:runs].T))
    predictors = {"scikit-learn": peer.predict}
    for model in ("auto", "gaussian-process", "polynomial", "ridge", "monomial"):
        settings = {"model": model, "design": "sobol"}
        predictors[model] = sg.build(simulator, INPUTS, budget=runs, **settings, **QUIET).predict
    print("| Model | 100,000 points, s | Peak memory, MB | One point, µs |")
    for name, predict in predictors.items():
        many = min(timeit.repeat(partial(predict, x), timer=time.process_time, number=1, repeat=3))
        one = min(timeit.repeat(partial(predict, x[:1]), timer=time.process_time, number=500))
        tracemalloc.start()
        predict(x)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(f"| {name} | {many:.3f} | {peak:.0f} | {one / 500 * 1e6:.0f} |", flush=True)


def peers() -> None:
    for benchmark in PEER_BENCHMARKS:
        subprocess.run([sys.executable, "-m", *f"benchmarks.{benchmark}".split()], check=True)


if __name__ == "__main__":
    run_parts(features, large, imports, predictions, peers)
