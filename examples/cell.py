"""A lithium-ion cell in PyBaMM, for cell.toml."""

import os
from functools import cache

import numpy as np
import xarray as xr

SETTINGS = {
    "anode_diffusivity": "Negative particle diffusivity [m2.s-1]",
    "cathode_diffusivity": "Positive particle diffusivity [m2.s-1]",
    "cathode_fraction": "Positive electrode active material volume fraction",
    "resistance": "Contact resistance [Ohm]",
}
SECONDS = np.linspace(0, 2400, 81)


@cache
def cell():
    os.environ["PYBAMM_DISABLE_TELEMETRY"] = "true"
    import pybamm

    values = pybamm.ParameterValues("Chen2020")
    values.update(dict.fromkeys(SETTINGS.values(), "[input]"))
    model = pybamm.lithium_ion.SPM({"contact resistance": "true"})
    return pybamm.Simulation(model, parameter_values=values)


def discharge(anode_diffusivity, cathode_diffusivity, cathode_fraction, resistance):
    """The voltage of a single-particle model over 40 minutes at 5 A."""
    values = anode_diffusivity, cathode_diffusivity, cathode_fraction, resistance
    inputs = dict(zip(SETTINGS.values(), values, strict=True))
    solution = cell().solve([0, SECONDS[-1]], t_interp=SECONDS, inputs=inputs)
    return {"voltage": xr.DataArray(solution["Voltage [V]"](SECONDS), {"time": SECONDS})}
