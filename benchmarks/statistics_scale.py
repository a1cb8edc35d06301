"""Time and memory of each statistic, for many inputs and for a long output.

python -m benchmarks.statistics_scale
"""

import subprocess
import sys

import numpy as np
import xarray

import surrogate as sg
from benchmarks.harness import QUIET, peak_megabytes, timed
from surrogate.report.page import write_report


def many_inputs(correlated: bool) -> sg.Result:
    weights = 1 / np.arange(1, 1001)
    distance = np.abs(np.subtract.outer(np.arange(1000), np.arange(1000)))
    law = (
        sg.MultivariateNormal(np.zeros(1000), 0.5**distance)
        if correlated
        else sg.Normal(0, 1, size=1000)
    )
    return sg.build(
        lambda x: np.tanh(x @ weights / 2), {"x": law}, budget=1100, model="ridge", **QUIET
    )


def long_output() -> sg.Result:
    t = np.linspace(0, 6, 20_000)

    def ringing(damping: float, frequency: float, size: float) -> xarray.DataArray:
        return xarray.DataArray(size * np.exp(-damping * t) * np.cos(frequency * t), {"t": t}, "t")

    inputs = {"damping": (0.2, 0.6), "frequency": (1, 2), "size": (1, 2)}
    return sg.build(ringing, inputs, budget=100, model="gaussian_process", design="sobol", **QUIET)


CASES = {
    "1,000 inputs": lambda: many_inputs(False),
    "1,000 correlated inputs": lambda: many_inputs(True),
    "20,000 values": long_output,
}
QUESTIONS = {
    "mean": lambda result: result.mean(),
    "quantile": lambda result: result.quantile(0.95),
    "sobol": lambda result: result.sobol(),
    "maximize": lambda result: result.maximize(),
    "report": lambda result: write_report(result).unlink(),
}


def measure(case: str) -> None:
    result, cells = CASES[case](), []
    for ask in QUESTIONS.values():
        cells.append(f"{timed(ask, result)[0]:.1f}")
    megabytes = peak_megabytes()
    print(f"| {case} | {' | '.join(cells)} | {megabytes:.0f} |")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        measure(sys.argv[1])
    else:
        print(f"| Seconds | {' | '.join(QUESTIONS)} | Peak MB |", flush=True)
        for name in CASES:  # each in a process of its own, for its own peak of memory
            subprocess.run([sys.executable, "-m", "benchmarks.statistics_scale", name], check=True)
