"""Test problems for the benchmarks: published functions from UQTestFuns, and small ODE models.

`CORE` and `TUNING` were looked at while the default settings were chosen. `UNTOUCHED` was not.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import uqtestfuns
from numpy.typing import NDArray
from scipy import stats

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Problem:
    """A vectorised function, (n, d) to (n,), and a frozen scipy distribution for each column."""

    name: str
    function: Callable[[Array], Array]
    inputs: dict[str, Any]
    test_points: int = 4000

    def from_unit_cube(self, cube: Array) -> Array:
        """The points whose quantiles are the rows of `cube`."""
        return np.stack([law.ppf(cube[:, i]) for i, law in enumerate(self.inputs.values())], 1)

    def remembered(self, points: Array) -> Array:
        """The function at points that are asked for again and again, which a slow one keeps."""
        return self.function(points)

    def test_set(self, count: int | None = None) -> tuple[Array, Array]:
        """Random points, the same at each call, and the function's values there."""
        shape = count or self.test_points, len(self.inputs)
        points = self.from_unit_cube(np.random.default_rng(999).random(shape))
        return points, self.remembered(points)

    def simulator(self, **point: float) -> float:
        """The function as `surrogate.build` calls it: one point, by name."""
        return float(self.function(np.array([[point[name] for name in self.inputs]]))[0])


def relative_error(predicted: Array, truth: Array) -> float:
    """Root mean square error over the standard deviation of the truth."""
    return float(np.linalg.norm(predicted.ravel() - truth) / np.linalg.norm(truth - truth.mean()))


def between(low: float, high: float) -> Any:
    """The uniform distribution on an interval."""
    return stats.uniform(loc=low, scale=high - low)


def published(name: str, **options: Any) -> Problem:
    """A function of UQTestFuns with the input distributions of its source."""
    function = getattr(uqtestfuns, name)(**options)
    inputs = {}
    for i, marginal in enumerate(function.prob_input.marginals):
        first, second = marginal.parameters
        inputs[f"x{i}"] = {
            "uniform": between,
            "normal": stats.norm,
            "lognormal": lambda mean, sd: stats.lognorm(sd, scale=np.exp(mean)),
        }[marginal.distribution](first, second)
    return Problem(name, lambda points: np.ravel(function(points)), inputs)


def trajectory(rate: Callable[..., Any], start: list[Any], end: float, steps: int) -> Array:
    """States (steps + 1, variables, n) of an autonomous system, by classical Runge-Kutta."""
    states, step = [np.array(np.broadcast_arrays(*start), dtype=float)], end / steps
    for _ in range(steps):
        slopes = [np.array(rate(*states[-1]))]
        for share in (0.5, 0.5, 1.0):
            slopes.append(np.array(rate(*(states[-1] + share * step * slopes[-1]))))
        states.append(states[-1] + step * (slopes[0] + 2 * (slopes[1] + slopes[2]) + slopes[3]) / 6)
    return np.array(states)


def oscillator(points: Array) -> Array:
    """Largest |u| up to t = 20 for u'' + u'/2 + k u = f cos(w t), from rest at u = 1/2."""
    stiffness, frequency = points[:, :1], points[:, 1:2]
    force = points[:, 2:] if points.shape[1] == 3 else 0.5
    time = np.linspace(0, 20, 4001)
    forced = force / (stiffness - frequency**2 + 0.5j * frequency)
    root = -0.25 + 1j * np.sqrt(stiffness - 0.0625)
    offset = 0.5 - forced.real
    free = offset + 1j * (offset * root.real - frequency * forced.imag) / root.imag
    motion = forced * np.exp(1j * frequency * time) + free * np.exp(root * time)
    return np.asarray(np.abs(motion.real).max(axis=1))


def surface_reaction(points: Array) -> Array:
    """Coverage r at t = 4 for r' = a (1 - r) - g r - 10 r (1 - r)^2, from r = 0.9."""
    on, off = 0.1 + np.exp(points[:, 0] / 20), 0.001 + np.exp(points[:, 1] / 20) / 100
    start = [np.full(len(points), 0.9)]
    path = trajectory(lambda r: [on * (1 - r) - off * r - 10 * r * (1 - r) ** 2], start, 4, 200)
    return np.asarray(path[-1, 0])


def epidemic(points: Array) -> Array:
    """Largest infectious share within 100 days in an SEIR model."""
    contact, onset, recovery, seeded = points.T

    def rate(s: Array, e: Array, i: Array) -> list[Array]:
        return [-contact * s * i, contact * s * i - onset * e, onset * e - recovery * i]

    return np.asarray(trajectory(rate, [1 - seeded, 0, seeded], 100, 200)[:, 2].max(axis=0))


def predator_prey(points: Array) -> Array:
    """Prey at t = 8 in the Lotka-Volterra model."""
    birth, predation, death, growth = points.T

    def rate(prey: Array, hunters: Array) -> list[Array]:
        return [prey * (birth - predation * hunters), hunters * (growth * prey - death)]

    return np.asarray(trajectory(rate, [np.full(len(points), 2.0), 1], 8, 100)[-1, 0])


def pendulum(points: Array) -> Array:
    """Largest angle of a damped pendulum that is pushed, and may go over the top."""
    speed, damping, torque = points.T

    def rate(angle: Array, spin: Array) -> list[Array]:
        return [spin, torque - damping * spin - np.sin(angle)]

    return np.asarray(trajectory(rate, [0, speed], 6, 120)[:, 0].max(axis=0))


def ignition(points: Array) -> Array:
    """Fuel left at t = 1 in a cooled batch reactor, which may or may not run away."""
    reactivity, heat, cooling = points.T

    def rate(fuel: Array, excess: Array) -> list[Array]:
        burning = reactivity * fuel * np.exp(excess / (1 + excess / 8))
        return [-burning, heat * burning - cooling * excess]

    return np.asarray(trajectory(rate, [np.ones(len(points)), 0], 1, 200)[-1, 0])


def drug_level(points: Array) -> Array:
    """Plasma level after 8 hours: two compartments, an oral dose and saturable clearance."""
    uptake, outward, inward, capacity, half_level, volume = points.T

    def rate(gut: Array, blood: Array, tissue: Array) -> list[Array]:
        exchange = outward * blood - inward * tissue
        cleared = capacity * blood / (half_level * volume + blood)
        return [-uptake * gut, uptake * gut - exchange - cleared, exchange]

    path = trajectory(rate, [np.full(len(points), 10.0), 0, 0], 8, 80)
    return np.asarray(path[-1, 1] / volume)


def _named(function: Callable[[Array], Array], *laws: Any, name: str = "") -> Problem:
    return Problem(name or function.__name__, function, {f"x{i}": v for i, v in enumerate(laws)})


CORE = [
    _named(oscillator, between(1, 3), between(0, 2)),
    _named(surface_reaction, stats.norm(0, 7.5), stats.norm(0, 7.5)),
    *map(published, ["Borehole", "Ishigami", "OTLCircuit", "Piston", "WingWeight"]),
    *map(published, ["Franke1", "Friedman10D", "Welch20D"]),
]
TUNING = [
    _named(oscillator, between(1, 3), between(0, 2), between(0, 2), name="forced_oscillator"),
    _named(
        epidemic, between(0.15, 0.6), between(0.15, 0.5), between(0.1, 0.3), between(1e-3, 1e-2)
    ),
    _named(ignition, between(0.1, 0.6), between(4, 8), between(1, 4)),
    *map(published, ["DampedOscillator", "RobotArm", "Franke2", "DetteExp", "Sulfur"]),
]
UNTOUCHED = [
    _named(predator_prey, *[between(0.7, 1.3)] * 4),
    _named(pendulum, between(0.5, 2.5), between(0.1, 0.5), between(0, 0.3)),
    _named(drug_level, *[stats.lognorm(0.3, scale=s) for s in (1, 0.5, 0.3, 1.5, 2, 1)]),
    *map(published, ["Dette8D", "UndampedOscillator", "McLainS5", "Cheng2D", "DetteCurved"]),
    published("GenzCornerPeak", input_dimension=6),
    published("SobolG", input_dimension=5),
]
PROBLEMS = {problem.name: problem for problem in CORE + TUNING + UNTOUCHED}

_AXES = np.linalg.qr(np.random.default_rng(0).normal(size=(50, 2)))[0].T
HIDDEN = _named(
    lambda x: np.sin(2 * x @ _AXES[0]) + np.tanh(x @ _AXES[1]) * (1 + x @ _AXES[0]),
    *[between(-1, 1)] * 50,
    name="hidden rank 2",
)
