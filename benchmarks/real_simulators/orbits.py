"""Planets, in REBOUND."""

import numpy as np
from scipy import stats

from benchmarks.real_simulators.definition import around, problem


@problem(
    periods=(1.9, 2.25),
    giant=around(1e-3, 0.3),
    inner=stats.rayleigh(scale=0.015),
    outer=stats.rayleigh(scale=0.015),
    pericentre=(0, 2 * np.pi),
    phase=(0, np.pi),
)
def resonant_planet(periods, giant, inner, outer, pericentre, phase):
    """REBOUND: a small planet's greatest eccentricity in 60 orbits near a giant's 2:1 resonance."""
    import rebound

    system = rebound.Simulation()
    system.add(m=1)
    system.add(m=1e-5, P=1, e=inner, pomega=pericentre, l=0)
    system.add(m=giant, P=periods, e=outer, l=phase)
    system.integrator, system.dt = "whfast", 0.04
    planet, greatest = system.particles[1], inner
    for time in np.linspace(0.5, 60, 120):
        system.integrate(time)
        greatest = max(greatest, planet.e)
    return greatest
