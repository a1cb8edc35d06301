"""Ordinary differential equations, in LSODA."""

import numpy as np
from scipy.integrate import solve_ivp

from benchmarks.real_simulators.definition import about, around, problem


@problem(
    reproduction=around(2.4, 0.15),
    latent=around(4, 0.2),
    infectious=around(6, 0.2),
    immune=(0, 0.3),
    day=(20, 70),
    cut=(0.2, 0.7),
)
def epidemic(reproduction, latent, infectious, immune, day, cut):
    """LSODA: the greatest share that is ill at once, before or after contacts are cut."""

    def rates(t, state):
        susceptible, exposed, ill = state
        contacts = reproduction / infectious * (1 - cut * (1 + np.tanh((t - day) / 3)) / 2)
        caught = contacts * susceptible * ill
        return -caught, caught - exposed / latent, exposed / latent - ill / infectious

    days, start = np.linspace(0, 300, 1201), [1 - immune, 1e-3, 0]
    return solve_ivp(rates, (0, 300), start, "LSODA", days, rtol=1e-7, atol=1e-10).y[2].max()


@problem(
    jacket=(320, 360),
    minutes=(10, 60),
    cooling=(0.5, 2),
    first=around(0.06, 0.15),
    second=around(0.015, 0.15),
    heat=about(60, 0.08),
)
def batch_reactor(jacket, minutes, cooling, first, second, heat):
    """LSODA: the yield of B from A → B → C, where the first step's heat speeds the second."""

    def rates(t, state):
        a, b, kelvin = state
        warmth = 1 / 340 - 1 / kelvin
        made, lost = first * np.exp(6000 * warmth) * a, second * np.exp(9000 * warmth) * b
        return -made, made - lost, heat * made - cooling * (kelvin - jacket)

    return solve_ivp(rates, (0, minutes), [1, 0, 310], "LSODA", rtol=1e-7, atol=1e-10).y[1, -1]


@problem(
    body=about(320, 0.1),
    wheel=about(40, 0.08),
    spring=about(22e3, 0.08),
    damper=about(1500, 0.15),
    tyre=about(200e3, 0.08),
    travel=about(0.06, 0.08),
    bump=about(0.06, 0.15),
    speed=about(8, 0.15),
)
def suspension(body, wheel, spring, damper, tyre, travel, bump, speed):
    """LSODA: a car body's greatest acceleration over a hump, which may use up the travel."""

    def rates(t, state):
        high, rising, low, lifting = state
        road = bump * np.sin(np.pi * np.minimum(speed * t / 1.5, 1)) ** 2
        stop = 1e5 * np.maximum(low - high - travel, 0)
        strut = spring * (low - high) + damper * (lifting - rising) + stop
        grip = np.maximum(tyre * (road - low), -9.81 * (body + wheel))
        return rising, strut / body, lifting, (grip - strut) / wheel

    times = np.linspace(0, 0.6, 1201)
    states = solve_ivp(rates, (0, 0.6), [0] * 4, "LSODA", times, rtol=1e-6, atol=1e-9).y
    return np.abs(rates(times, states)[1]).max()
