"""Designs of least cost whose probabilities of failure stay within a limit.

Each function takes the chosen inputs and then standard normal ones, and returns the cost and then
margins that fail below 0. It takes arrays too, so plain Monte Carlo gives the true probabilities.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import optimize, stats

from benchmarks.real_simulators.circuits import spice_log


@dataclass(frozen=True)
class ReliableDesign:
    function: Callable
    ranges: list[tuple[float, float]]
    uncertain: int
    limit: float
    solver: Callable | None = None  # for the runs, where `function` is only its closed form

    @cached_property
    def _draws(self):
        return np.random.default_rng(0).standard_normal((self.uncertain, 1_000_000))

    def risk(self, design) -> float:
        """The greatest of the probabilities, over the limit."""
        margins = self.function(*design, *self._draws)[1:]
        return max(np.mean(margin < 0) for margin in margins) / self.limit

    def cost(self, design) -> float:
        return self.function(*design, *np.zeros(self.uncertain))[0]

    @cached_property
    def least(self) -> float:
        def quantiles(design):
            return np.quantile(self.function(*design, *self._draws)[1:], self.limit, axis=1)

        limits = {"type": "ineq", "fun": quantiles}
        start = np.mean(self.ranges, axis=1)
        settings = {"method": "SLSQP", "options": {"eps": 1e-3, "ftol": 1e-3, "maxiter": 20}}
        return optimize.minimize(
            self.cost, start, bounds=self.ranges, constraints=limits, **settings
        ).fun


def cantilever(width, depth, *u):
    """As in Dakota's examples."""
    across, down, strength, modulus = (
        500 + 100 * u[0],
        1e3 + 100 * u[1],
        4e4 + 2e3 * u[2],
        2.9e7 + 1.45e6 * u[3],
    )
    area = width * depth
    stress = 600 * (down / depth + across / width) / area
    sag = 4e6 / (modulus * area) * np.hypot(down / depth**2, across / width**2)
    return area, 1 - stress / strength, 1 - sag / 2.2535


def short_column(breadth, height, *u):
    """As in Dakota's examples, with the force and the moment correlated by a half."""
    force, moment = 500 + 100 * u[0], 2000 + 400 * (0.5 * u[0] + 0.75**0.5 * u[1])
    squash = breadth * height * 5 / 1.01**0.5 * np.exp(np.log(1.01) ** 0.5 * u[2])
    return breadth * height, 1 - 4 * moment / (squash * height) - (force / squash) ** 2


def three_curves(first, second, *u):
    """The usual test in two variables, where the design is the mean of each."""
    a, b = first + 0.3 * u[0], second + 0.3 * u[1]
    ellipse = (a + b - 5) ** 2 / 30 + (a - b - 12) ** 2 / 120
    return first + second, a**2 * b / 20 - 1, ellipse - 1, 80 / (a**2 + 8 * b + 5) - 1


def _parts(microhenries, nanofarads, u):
    scale = np.array([1e-6 * microhenries, 1e-9 * nanofarads, 1e-9 * nanofarads, 50])
    return [size * (1 + 0.05 * each) for size, each in zip(scale, u, strict=True)]


def _specification(microhenries, nanofarads, passed, stopped):
    """From the decibels at 1 and 5 MHz, where a matched load gets -6."""
    return microhenries + 6 * nanofarads, passed + 6.8, -31 - stopped


def low_pass(microhenries, nanofarads, *u):
    """A π filter between 50 ohms, whose parts each vary by 5%."""
    coil, first, last, load = _parts(microhenries, nanofarads, u)

    def decibels(s):
        end = 1 / load + s * last
        start = 1 + s * coil * end
        return -20 * np.log10(abs(start + 50 * (end + s * first * start)))

    return _specification(microhenries, nanofarads, decibels(2e6j * np.pi), decibels(1e7j * np.pi))


def low_pass_in_ngspice(microhenries, nanofarads, *u):
    coil, first, last, load = _parts(microhenries, nanofarads, u)
    log = spice_log(f"""
vsource in 0 ac 1
rsource in a 50
cfirst a 0 {first}
lcoil a out {coil}
clast out 0 {last}
rload out 0 {load}
.ac lin 5 1meg 5meg
.print ac vdb(out)""")
    decibels = re.findall(r"^\d+\t\S+\t(\S+)", log, re.MULTILINE)
    return _specification(microhenries, nanofarads, float(decibels[0]), float(decibels[-1]))


RELIABLE = [
    ReliableDesign(cantilever, [(1, 4), (1, 4)], 4, stats.norm.sf(3)),
    ReliableDesign(short_column, [(5, 15), (15, 25)], 3, stats.norm.sf(2.5)),
    ReliableDesign(three_curves, [(0, 10), (0, 10)], 2, stats.norm.sf(3)),
    ReliableDesign(low_pass, [(3, 15), (0.5, 4)], 4, 1e-3, low_pass_in_ngspice),
]
