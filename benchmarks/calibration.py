"""The figures in docs/calibration.md.

python -m benchmarks.calibration coverage [MODEL ...]   simulation-based calibration
python -m benchmarks.calibration large                  15 parameters, 1,000 values
python -m benchmarks.calibration time [pyvbmc]          own time, ours or PyVBMC's
"""

import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

DATA_SETS = 100


class Case(NamedTuple):
    """`noise` makes the data, and `stated` is what the calibration is told of it."""

    simulator: Callable[..., Any]
    prior: dict[str, Any]
    noise: Callable[[Any], Any]
    stated: Any


def growth() -> Case:
    import surrogate as sg

    def simulator(start, rate, capacity):
        return capacity / (1 + (capacity / start - 1) * np.exp(-rate * np.linspace(0, 12, 30)))

    prior = {"start": sg.LogUniform(0.05, 1), "rate": (0.3, 1.5), "capacity": sg.Normal(10, 1.5)}
    return Case(simulator, prior, lambda y: 0.15, None)


def resonance() -> Case:
    def simulator(gain, frequency, damping, floor):
        ratio = np.geomspace(0.3, 6, 40) / frequency
        return gain / np.hypot(1 - ratio**2, 2 * damping * ratio) + floor

    prior = {"gain": (0.5, 2), "frequency": (1, 2.5), "damping": (0.1, 0.5), "floor": (0.01, 0.2)}
    return Case(simulator, prior, lambda y: 0.03 * y, "3%")


def battery() -> Case:
    from examples import cell
    from surrogate.config.study import inputs_in

    def simulator(**point):
        return cell.discharge(**point)["voltage"].values

    prior = inputs_in(Path(cell.__file__).with_suffix(".toml")).variables
    return Case(simulator, prior, lambda y: 0.002, 0.002)


def coverage(name: str, case: Case) -> None:
    """Runs come three at a time. The first answer is at d + 3 runs, for d parameters."""
    import surrogate as sg
    from surrogate.inputs import Inputs

    inputs, rows = Inputs.of(case.prior), []
    d = inputs.dimension
    for seed in range(DATA_SETS):
        rng = np.random.default_rng([7, seed])
        truth = inputs.values(inputs.sample(1, rng)[0])
        exact = case.simulator(**truth)
        goal = sg.Calibrate(
            exact + case.noise(exact) * rng.standard_normal(len(exact)), case.stated
        )
        # The answer does not rest on the model, so this is the quickest one.
        settings = {"model": sg.Polynomial(degree=1), "replicates": 1, "store": False}
        study = sg.Study(inputs, budget=100, goal=goal, seed=seed, **settings)
        for batches in ([d + 1, 2], [3] * (d + 2)):
            for count in batches:
                for request in study.ask(count):
                    study.tell(request, case.simulator(**request.values))
            answer = study.result().answer
            held = [
                found.low <= truth[key] <= found.high for key, found in answer.parameters.items()
            ]
            rows.append([answer.runs, np.mean(held), not answer.fits, answer.error])
    for stage in np.reshape(rows, (DATA_SETS, 2, -1)).swapaxes(0, 1):
        runs, covered, alarms, _ = stage.mean(axis=0)
        print(
            f"{name}: {runs:.0f} runs, cover {covered:.1%}, said not to fit {alarms:.0%}, "
            f"median stated error {np.median(stage[:, 3]):.2f}",
            flush=True,
        )


def large() -> None:
    """A spectrum of four peaks on a sloping background."""
    from scipy.optimize import least_squares

    import surrogate as sg

    at = np.linspace(0, 10, 1000)

    def spectrum(x):
        heights, centres, widths = x[:12].reshape(3, 4, 1)
        peaks = heights / (1 + ((at - centres) / widths) ** 2)
        return peaks.sum(axis=0) + x[12] * np.exp(-x[13] * at) + x[14]

    ends = [(0.5, 2)] * 4 + [(1.3 + 2 * k, 2.7 + 2 * k) for k in range(4)] + [(0.2, 0.7)] * 4
    low, high = np.transpose([*ends, (0.5, 2), (0.1, 1), (-0.5, 0.5)])
    rng = np.random.default_rng(11)
    truth = low + (high - low) * rng.uniform(0.2, 0.8, 15)
    data = spectrum(truth) + 0.02 * rng.standard_normal(1000)
    result = sg.build(
        lambda **point: spectrum(np.array(list(point.values()))),
        {f"x{k}": (low[k], high[k]) for k in range(15)},
        goal=sg.Calibrate(data, noise=0.02),
        budget=400,
        tolerance=0.1,
        executor="inline",
        store=False,
    )
    fit, draws = least_squares(lambda x: (spectrum(x) - data) / 0.02, truth), result.answer.draws
    sd = np.sqrt(np.linalg.inv(fit.jac.T @ fit.jac).diagonal())
    ratios, usage = draws.std(axis=0) / sd, resource.getrusage(resource.RUSAGE_SELF)
    print(
        f"{result.stop_reason} after {result.answer.runs} runs, {time.process_time():.0f} s, "
        f"{usage.ru_maxrss / 1e6:.2f} GB. Against Laplace's approximation: means within "
        f"{np.max(np.abs(draws.mean(axis=0) - fit.x) / sd):.2f} sd, "
        f"sds {ratios.min():.2f} to {ratios.max():.2f} times"
    )


def own_time(peer: bool) -> None:
    """Each tool runs to its own stop, on four parameters with uniform priors."""
    simulator, prior, _, _ = resonance()
    low, high = np.transpose(list(prior.values()))
    data = simulator(1.2, 1.5, 0.25, 0.1) + 0.05 * np.random.default_rng(0).standard_normal(40)
    if peer:
        from pyvbmc import VBMC

        def log_likelihood(u):
            return -np.sum((simulator(*(low + (high - low) * u.ravel())) - data) ** 2) / 0.005

        ends = [np.full((1, 4), share) for share in (0.5, 0, 1, 0.1, 0.9)]
        runs = VBMC(log_likelihood, *ends, options={"display": "off"}).optimize()[1]["func_count"]
    else:
        import surrogate as sg

        settings = {"budget": 400, "tolerance": 0.1, "executor": "inline", "store": False}
        runs = sg.build(simulator, prior, goal=sg.Calibrate(data, 0.05), **settings).answer.runs
    print(f"{runs} runs, {time.process_time():.0f} s of processor time")


if __name__ == "__main__":
    task, *names = sys.argv[1:]
    if task == "coverage":
        for make in (growth, resonance, battery):
            if make.__name__ in names or not names:
                coverage(make.__name__, make())
    elif task == "large":
        large()
    else:
        own_time(peer=bool(names))
