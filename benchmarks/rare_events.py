"""Events with known probabilities. Constants are chosen on `TUNING`; figures are of `HELD_OUT`.

RP numbers are those of TNO's reliability problem repository. `python -m benchmarks.rare_events`
works out any probability that results/rare_events.json lacks, on the simulator itself.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import special, stats

from benchmarks import real_simulators as real
from benchmarks.problems import PROBLEMS, Array, Problem, between
from surrogate.numerics.importance import NormalMixture
from surrogate.numerics.subset_simulation import subset_simulation

KNOWN = Path(__file__).parent / "results" / "rare_events.json"
NORMAL = stats.norm()


@dataclass(frozen=True)
class Risk:
    """The output below 0; or with a `tail`, above the limit that about that share exceeds."""

    problem: Problem
    tail: float | None = None
    checks: int = 2**17  # runs of the simulator that measure the truth

    @property
    def name(self) -> str:
        return self.problem.name

    @property
    def known(self) -> dict[str, float]:
        """The `limit`, the true `probability`, and that one's relative standard `error`."""
        return json.loads(KNOWN.read_text())[self.name]

    @property
    def event(self) -> str:
        return f"y > {self.known['limit']}" if self.tail else "y < 0"

    def measured(self) -> dict[str, float]:
        """By importance sampling, which is unbiased whatever its density."""
        rng, d = np.random.default_rng(0), len(self.problem.inputs)

        def level(u: Array) -> Array:
            x = self.problem.from_unit_cube(special.ndtr(np.clip(u, -8, 8)))
            return self.problem.function(x) * (1 if self.tail else -1)

        start = rng.standard_normal((self.checks // 80 * 10, d))
        goal = {"target": np.inf, "rarest": self.tail} if self.tail else {}
        subset = subset_simulation(level, start, rng, **goal)
        limit, density = (
            float(f"{subset.threshold:.4g}"),
            NormalMixture.around([subset.points], rng),
        )
        u = density.from_unit_cube(stats.qmc.Sobol(d + 1, rng=rng).random(self.checks))
        terms = density.importance(u) * (level(u) > limit)
        error = terms.std() / terms.mean() / len(terms) ** 0.5
        return {
            "limit": limit,
            "probability": float(f"{terms.mean():.4g}"),
            "error": round(float(error), 3),
        }


def limit_state(name: str, laws: list[Any], function: Callable[..., Array]) -> Risk:
    """From a function of one array for each input."""
    inputs = {f"x{i}": law for i, law in enumerate(laws)}
    return Risk(Problem(name, lambda x: function(*x.T), inputs))


def lognormal(mean: float, sd: float) -> Any:
    variance = np.log(1 + (sd / mean) ** 2)
    return stats.lognorm(variance**0.5, scale=mean / np.exp(variance / 2))


def rp35(a, b):
    return np.minimum(2 - b + np.exp(-0.1 * a**2) + (0.2 * a) ** 4, 4.5 - a * b)


def rp53(a, b):
    return np.sin(2.5 * a) + 2 - (a**2 + 4) * (b - 1) / 20


def rp55(a, b):
    gap = abs(a - b)
    return np.minimum(0.2 + 0.6 * gap**4 - gap / 2**0.5, 5 / 2**0.5 - 2.2 - gap)


def rp110(a, b):
    first = np.where(a <= 3.5, 0.85 - 0.1 * a, 4 - a)
    return np.minimum(first, np.where(b <= 2, 2.3 - b, 0.5 - 0.1 * b))


def yielding_oscillator(mass, first, second, reach, force, duration):
    stiffness = first + second
    return 3 * reach - abs(2 * force / stiffness * np.sin(np.sqrt(stiffness / mass) * duration / 2))


def truss(e1, e2, a1, a2, *loads):
    """The sag of a 23-bar truss of six bays, against 0.12 m, by virtual work."""
    chords, diagonals = (np.array(w) @ loads for w in _INFLUENCES)
    return 0.12 - chords / (e1 * a1) - diagonals * 2**0.5 / (e2 * a2)


_INFLUENCES = [36, 100, 140, 140, 100, 36], [2, 6, 10, 10, 6, 2]
_OSCILLATOR = [(1, 0.05), (1, 0.1), (0.1, 0.01), (0.5, 0.05), (0.45, 0.075), (1, 0.2)]
_TRUSS = [lognormal(m, m / 10) for m in (2.1e11, 2.1e11, 2e-3, 1e-3)]
_TRUSS += [stats.gumbel_r(46_625, 5848)] * 6
_RP8 = [lognormal(120, 12)] * 4 + [lognormal(50, 10), lognormal(40, 8)]
_RP28 = [stats.norm(78_064, 11_710), stats.norm(0.0104, 0.00156)]

TUNING = [
    limit_state("rp22", [NORMAL] * 2, lambda a, b: 2.5 - (a + b) / 2**0.5 + 0.1 * (a - b) ** 2),
    limit_state("rp28", _RP28, lambda a, b: a * b - 146.14),
    limit_state("rp33", [NORMAL] * 3, lambda a, b, c: np.minimum(27**0.5 - a - b - c, 3 - c)),
    limit_state("rp35", [NORMAL] * 2, rp35),
    limit_state("rp53", [stats.norm(1.5), stats.norm(2.5)], rp53),
    limit_state("rp89", [NORMAL] * 2, lambda a, b: np.minimum(8 - a**2 - b, 6 - a / 5 - b)),
    limit_state("yielding", [stats.norm(*each) for each in _OSCILLATOR], yielding_oscillator),
    Risk(PROBLEMS["Borehole"], 1e-5),
    Risk(PROBLEMS["Ishigami"], 1e-2),
    Risk(PROBLEMS["Piston"], 1e-3),
    Risk(PROBLEMS["DampedOscillator"], 1e-4),
    Risk(real.coating, 1e-3, 2**12),
    Risk(real.portal_frame, 1e-3, 2**11),
]
HELD_OUT = [
    limit_state("rp8", _RP8, lambda *x: np.dot([1, 2, 2, 1, -5, -5], x)),
    limit_state("rp31", [NORMAL] * 2, lambda a, b: 2 - b + 256 * a**4),
    limit_state("rp55", [between(-1, 1)] * 2, rp55),
    limit_state("rp75", [NORMAL] * 2, lambda a, b: 3 - a * b),
    limit_state("rp110", [NORMAL] * 2, rp110),
    limit_state("truss", _TRUSS, truss),
    limit_state("lognormals", [lognormal(1, 0.2)] * 40, lambda *x: 40 + 0.6 * 40**0.5 - sum(x)),
    Risk(PROBLEMS["WingWeight"], 1e-4),
    Risk(PROBLEMS["OTLCircuit"], 0.1),
    Risk(PROBLEMS["Sulfur"], 1e-9),
    Risk(real.gate_delay, 1e-4, 2**12),
    Risk(real.pipeline, 1e-3, 2**12),
]

if __name__ == "__main__":
    known = json.loads(KNOWN.read_text()) if KNOWN.exists() else {}
    for risk in TUNING + HELD_OUT:
        if risk.name not in known:
            known[risk.name] = risk.measured()
            print(risk.name, known[risk.name], flush=True)
            KNOWN.write_text(json.dumps(known, indent=1) + "\n")
