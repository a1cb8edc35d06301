"""A damped, driven oscillator: the first example of Shimizu, Cheng, Musco and Weare (2024)."""

import math

import numpy as np

from surrogate.arrays import Vector

DAMPING = 0.5
END = 20.0
SAMPLES = 2001


def peak_displacement(k: float, omega: float, force: float = 0.5) -> float:
    """max |u| on [0, 20] for u'' + 0.5 u' + k u = force cos(ωt), u(0) = 0.5, u'(0) = 0."""
    from scipy.integrate import odeint

    def rate(state: Vector, time: float) -> tuple[float, float]:
        position, velocity = state.tolist()
        return velocity, force * math.cos(omega * time) - DAMPING * velocity - k * position

    times = np.linspace(0, END, SAMPLES)
    position, velocity = odeint(rate, [0.5, 0.0], times, rtol=1e-11, atol=1e-12).T
    # A peak falls between samples. From the sample before it, the equation gives u'' and u''',
    # and Taylor's series gives the peak's height to about 1e-9.
    before = np.flatnonzero(velocity[:-1] * velocity[1:] < 0)
    t, u, v = times[before], position[before], velocity[before]
    acceleration = force * np.cos(omega * t) - DAMPING * v - k * u
    jerk = -force * omega * np.sin(omega * t) - DAMPING * acceleration - k * v
    wait = times[1] * v / (v - velocity[before + 1])
    peaks = u + wait * (v + wait * (acceleration / 2 + wait * jerk / 6))
    return float(np.abs(np.concatenate([position, peaks])).max())


def noisy_peak_displacement(k: float, omega: float, seed: int) -> float:
    """`peak_displacement` as an instrument would read it, with Gaussian noise of sd 0.02."""
    return peak_displacement(k, omega) + 0.02 * np.random.default_rng(seed).standard_normal()
