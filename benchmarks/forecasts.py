"""Forecasts beside the runs really needed: `python -m benchmarks.forecasts [MODEL ...]`.

A pilot build forecasts the runs for a lower error, and is then extended until it stops there.
These problems set the width of the printed range, and none of the forecast's other constants.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import surrogate as sg
from benchmarks.problems import PROBLEMS
from surrogate.analysis.forecast import WITHIN

NAMES = ["OTLCircuit", "Franke2", "epidemic", "DetteExp", "UndampedOscillator"]
PILOT, MOST = 60, 600
AIMS = {0.0: 1 / 3, 0.05: 2 / 3}  # for each level of noise, the tolerance over the pilot's error


def forecast_and_outcome(name: str, model: str, noise: float) -> tuple[int | None, int, bool]:
    """More runs forecast, more runs made, and whether those met the tolerance."""
    problem = PROBLEMS[name]
    sd = float(problem.test_set(500)[1].std())

    def simulator(seed: int, **point: float) -> float:
        return problem.simulator(**point) + noise * sd * np.random.default_rng(seed).normal()

    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder) / "study.zarr"
        settings = {"model": model, "store": store, "executor": "inline", "progress": False}
        pilot = sg.build(simulator, problem.inputs, budget=PILOT, **settings)
        aim = AIMS[noise] * pilot.error
        full = sg.build(simulator, problem.inputs, budget=MOST, tolerance=aim, **settings)
    more = full.surrogate.runs - PILOT
    return pilot.forecast(aim).more_runs, more, full.stop_reason == "tolerance"


if __name__ == "__main__":
    for model in sys.argv[1:] or ["auto", "polynomial"]:
        more_right = total_right = in_range = 0
        for name in NAMES:
            for noise in AIMS:
                said, made, met = forecast_and_outcome(name, model, noise)
                if said is not None and met:
                    more_right += made / 2 <= said <= 2 * made
                    in_range += made / WITHIN <= said <= WITHIN * made
                    total_right += (PILOT + made) / 2 <= PILOT + said <= 2 * (PILOT + made)
                outcome = f"{made}" if met else f"over {made}"
                print(
                    f"{model}, {name}, noise {noise}: {said} forecast, {outcome} made", flush=True
                )
        print(f"{model}, within a factor of 2: total runs {total_right}, more runs {more_right}")
        print(f"{model}, within the printed range: {in_range}")
