"""Problems with a known best design. Each returns an objective, then constraints to keep at most 0.

The G problems are those of Liang and others (2006). The least values of the rest are the best of
many local searches. Settings were chosen on `TUNING`, and never on `HELD_OUT`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from benchmarks import real_simulators

EQUAL_WITHIN = 1e-4  # as in the CEC 2006 rules


@dataclass(frozen=True)
class KnownOptimum:
    """The last `equalities` constraints must be 0. `within` is a share of the `least` value."""

    function: Callable[..., tuple[float, ...]]
    ranges: list[tuple[float, float]]
    least: float
    within: float
    equalities: int

    @property
    def name(self) -> str:
        return self.function.__name__

    def is_solved_by(self, outputs: tuple[float, ...]) -> bool:
        split = len(outputs) - self.equalities
        met = all(g <= 0 for g in outputs[1:split])
        met &= all(abs(h) <= EQUAL_WITHIN for h in outputs[split:])
        return met and outputs[0] <= self.least + self.within * abs(self.least)


TUNING: list[KnownOptimum] = []
HELD_OUT: list[KnownOptimum] = []


def known(part, ranges, least, within=1e-3, equalities=0):
    def add(function):
        part.append(KnownOptimum(function, ranges, least, within, equalities))
        return function

    return add


@known(TUNING, [(0, 1)] * 9 + [(0, 100)] * 3 + [(0, 1)], -15)
def g01(*x):
    a, b, c, _, e, f, g, h, i, j, k, m, _ = x
    return (
        5 * sum(v - v**2 for v in x[:4]) - sum(x[4:]),
        *(2 * a + 2 * b + j + k - 10, 2 * a + 2 * c + j + m - 10, 2 * b + 2 * c + k + m - 10),
        *(j - 8 * a, k - 8 * b, m - 8 * c, j - 2 * x[3] - e, k - 2 * f - g, m - 2 * h - i),
    )


@known(TUNING, [(78, 102), (33, 45), (27, 45), (27, 45), (27, 45)], -30665.539)
def g04(a, b, c, d, e):
    u = 85.334407 + 0.0056858 * b * e + 0.0006262 * a * d - 0.0022053 * c * e
    v = 80.51249 + 0.0071317 * b * e + 0.0029955 * a * b + 0.0021813 * c**2
    w = 9.300961 + 0.0047026 * c * e + 0.0012547 * a * c + 0.0019085 * c * d
    cost = 5.3578547 * c**2 + 0.8356891 * a * e + 37.293239 * a - 40792.141
    return cost, u - 92, -u, v - 110, 90 - v, w - 25, 20 - w


@known(HELD_OUT, [(0, 1200)] * 2 + [(-0.55, 0.55)] * 2, 5126.4981, equalities=3)
def g05(a, b, c, d):
    return (
        3 * a + 1e-6 * a**3 + 2 * b + 2e-6 / 3 * b**3,
        *(c - d - 0.55, d - c - 0.55),
        1000 * (np.sin(-c - 0.25) + np.sin(-d - 0.25)) + 894.8 - a,
        1000 * (np.sin(c - 0.25) + np.sin(c - d - 0.25)) + 894.8 - b,
        1000 * (np.sin(d - 0.25) + np.sin(d - c - 0.25)) + 1294.8,
    )


@known(TUNING, [(13, 100), (0, 100)], -6961.8139)
def g06(a, b):
    rest = (b - 5) ** 2
    return (a - 10) ** 3 + (b - 20) ** 3, 100 - (a - 5) ** 2 - rest, (a - 6) ** 2 + rest - 82.81


@known(TUNING, [(0.001, 10)] * 2, -0.095825, within=0.01)
def g08(a, b):
    ripples = np.sin(2 * np.pi * a) ** 3 * np.sin(2 * np.pi * b)
    return -ripples / (a**3 * (a + b)), a**2 - b + 1, 1 - a + (b - 4) ** 2


@known(TUNING, [(-10, 10)] * 7, 680.63006, within=0.01)
def g09(a, b, c, d, e, f, g):
    first = (a - 10) ** 2 + 5 * (b - 12) ** 2 + c**4 + 3 * (d - 11) ** 2 + 10 * e**6
    return (
        first + 7 * f**2 + g**4 - 4 * f * g - 10 * f - 8 * g,
        2 * a**2 + 3 * b**4 + c + 4 * d**2 + 5 * e - 127,
        7 * a + 3 * b + 10 * c**2 + d - e - 282,
        23 * a + b**2 + 6 * f**2 - 8 * g - 196,
        4 * a**2 + b**2 - 3 * a * b + 2 * c**2 + 5 * f - 11 * g,
    )


@known(HELD_OUT, [(100, 1e4)] + [(1e3, 1e4)] * 2 + [(10, 1000)] * 5, 7049.248)
def g10(a, b, c, d, e, f, g, h):
    return (
        a + b + c,
        *(0.0025 * (d + f) - 1, 0.0025 * (e + g - d) - 1, 0.01 * (h - e) - 1),
        833.33252 * d + 100 * a - a * f - 83333.333,
        1250 * (e - d) + b * (d - g),
        1250000 + c * (e - h) - 2500 * e,
    )


@known(TUNING, [(-1, 1)] * 2, 0.75, equalities=1)
def g11(a, b):
    return a**2 + (b - 1) ** 2, b - a**2


@known(HELD_OUT, [(0, 10)] * 3, 961.71502, equalities=2)
def g15(a, b, c):
    cost = 1000 - a**2 - 2 * b**2 - c**2 - a * b - a * c
    return cost, a**2 + b**2 + c**2 - 25, 8 * a + 14 * b + 7 * c - 56


@known(TUNING, [(0, 3), (0, 4)], -5.508013)
def g24(a, b):
    first = b - 2 * a**4 + 8 * a**3 - 8 * a**2 - 2
    return -a - b, first, b - 4 * a**4 + 32 * a**3 - 88 * a**2 + 96 * a - 36


@known(TUNING, [(0.125, 2), (0.1, 10), (0.1, 10), (0.1, 2)], 1.724852, within=0.01)
def welded_beam(weld, length, depth, width):
    direct, arm = 6000 / (2**0.5 * weld * length), np.hypot(length, weld + depth) / 2
    polar = 8**0.5 * weld * length * (length**2 / 12 + (weld + depth) ** 2 / 4)
    twist = 6000 * (14 + length / 2) * arm / polar
    buckling = 4.013 * 30e6 * depth * width**3 / 6 / 196 * (1 - depth / 28 * 0.625**0.5)
    return (
        1.10471 * weld**2 * length + 0.04811 * depth * width * (14 + length),
        np.sqrt(direct**2 + direct * twist * length / arm + twist**2) - 13600,
        504000 / (width * depth**2) - 30000,
        *(weld - width, 2.1952 / (depth**3 * width) - 0.25, 6000 - buckling),
    )


@known(HELD_OUT, [(0.0625, 6.1875)] * 2 + [(10, 200)] * 2, 5885.3328, within=0.01)
def pressure_vessel(shell, head, radius, length):
    cost = 0.6224 * shell * radius * length + 1.7781 * head * radius**2
    cost += shell**2 * (3.1661 * length + 19.84 * radius)
    volume = np.pi * radius**2 * (length + 4 / 3 * radius)
    return cost, 0.0193 * radius - shell, 0.00954 * radius - head, 1296000 - volume


@known(HELD_OUT, [(0.01, 1)] * 2, 263.89584)
def three_bar_truss(a, b):
    stiffness = 2**0.5 * a**2 + 2 * a * b
    stresses = (2**0.5 * a + b) / stiffness, b / stiffness, 1 / (a + 2**0.5 * b)
    return 100 * (8**0.5 * a + b), *(2 * stress - 2 for stress in stresses)


@known(TUNING, [(-5, 10), (0, 15)], 0.397887, within=0.01)
def branin(a, b):
    valley = b - 5.1 * (a / np.pi) ** 2 / 4 + 5 * a / np.pi - 6
    return (valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10,)


@known(HELD_OUT, [(-3, 3), (-2, 2)], -1.031628, within=0.01)
def six_hump_camel(a, b):
    return ((4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + 4 * (b**2 - 1) * b**2,)


@known(TUNING, [(-2, 2)] * 4, 1, within=0.01)
def rosenbrock(*x):
    return (1 + sum(100 * (b - a**2) ** 2 + (1 - a) ** 2 for a, b in pairwise(x)),)


def _solver(problem, *point):
    return float(problem.function(np.array([point]))[0])


@known(TUNING, [(70, 120), (90, 140), (20, 50), (5, 25)], 0.05856, within=0.01)
def clear_coating(*layers):
    """tmm."""
    return (_solver(real_simulators.coating, *layers, 2.1),)


@known(HELD_OUT, [(4.7, 5.5), (0, 50), (6, 15), (5e-4, 5e-3)], 6.6211, within=0.01)
def low_dipole(arm, droop, height, radius):
    """nec2c: the least mast and wire that reflect at most a tenth of the wave."""
    reflected = _solver(real_simulators.dipole, arm, droop, height, radius, 13)
    return height + 2 * arm * (radius / 2e-3) ** 2, reflected - 0.1


@known(HELD_OUT, [(0.02, 0.05), (0.015, 0.04), (0.01, 0.03), (0.02, 0.04)], 1.6577, within=0.01)
def light_beam(root, middle, tip, breadth):
    """CalculiX: the least mass whose lowest frequency is 38 Hz."""
    hertz = _solver(real_simulators.stepped_beam, 1, root, middle, tip, breadth, 70e9, 2700)
    return 900 * breadth * (root + middle + tip), 38 - hertz


@known(HELD_OUT, [(320, 360), (10, 60), (0.5, 2)], -1.09017)
def best_yield(jacket, minutes, cooling):
    """LSODA: the most product in an hour, with 20 minutes to empty and fill."""
    made = _solver(real_simulators.batch_reactor, jacket, minutes, cooling, 0.06, 0.015, 60)
    return (-60 * made / (minutes + 20),)
