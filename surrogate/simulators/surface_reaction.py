"""Adsorption on a surface: the second example of Shimizu, Cheng, Musco and Weare (2024)."""

import math

from surrogate.arrays import Vector


def coverage(x: float, y: float) -> dict[str, float]:
    """ρ(4) for ρ' = α(1 − ρ) − γρ − 10(1 − ρ)²ρ, ρ(0) = 0.9.

    α = 0.1 + exp(0.05x) is the rate of adsorption, and γ = 0.001 + 0.01 exp(0.05y) of desorption.
    """
    from scipy.integrate import odeint

    adsorption = 0.1 + math.exp(0.05 * x)
    desorption = 0.001 + 0.01 * math.exp(0.05 * y)

    def rate(state: Vector, time: float) -> float:
        covered = state.item()
        free = 1 - covered
        return adsorption * free - desorption * covered - 10 * free**2 * covered

    path = odeint(rate, [0.9], [0.0, 4.0], rtol=1e-12, atol=1e-13, mxstep=10_000)
    return {"coverage": float(path[-1, 0])}
