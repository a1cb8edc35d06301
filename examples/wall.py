"""The simulator of wall.toml."""

import numpy as np

THICKNESS = np.linspace(0.002, 0.006, 40)  # m, of each layer
STEFAN_BOLTZMANN = 5.670e-8


def surface_temperature(resistivity):
    """The steady outer temperature (K) of a furnace wall, from each layer's resistivity (m K/W).

    Heat from 1,400 K inside is conducted through the layers, and radiated and convected to a room
    at 300 K. The layers matter only through their total resistance: one hidden direction.
    """
    resistance, outer = THICKNESS @ resistivity, 600.0
    for _ in range(30):  # Newton's method on the heat balance at the surface
        lost = 0.8 * STEFAN_BOLTZMANN * (outer**4 - 300.0**4) + 10 * (outer - 300)
        slope = 3.2 * STEFAN_BOLTZMANN * outer**3 + 10 + 1 / resistance
        outer -= (lost - (1400 - outer) / resistance) / slope
    return outer
