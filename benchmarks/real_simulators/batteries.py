"""Lithium-ion cells, in PyBaMM."""

import os
from functools import cache
from typing import Any

from scipy import stats

from benchmarks.real_simulators.definition import around, problem

SETTINGS = {
    "amperes": "Current function [A]",
    "kelvin": "Ambient temperature [K]",
    "cooling": "Total heat transfer coefficient [W.m-2.K-1]",
    "anode_diffusivity": "Negative particle diffusivity [m2.s-1]",
    "cathode_diffusivity": "Positive particle diffusivity [m2.s-1]",
    "contact": "Contact resistance [Ohm]",
}


@cache
def empty_cell() -> Any:
    """A single-particle model whose charging stops at 4.2 V, or when lithium starts to plate."""
    os.environ["PYBAMM_DISABLE_TELEMETRY"] = "true"
    import pybamm

    options = {"thermal": "lumped", "contact resistance": "true", "heat of mixing": "false"}
    model = pybamm.lithium_ion.SPM(options)
    margin = model.variables["X-averaged negative electrode surface potential difference [V]"]
    model.events.append(pybamm.Event("Plating", margin))
    values = pybamm.ParameterValues("Chen2020")
    values.set_initial_state(0.05)
    values.update(dict.fromkeys(SETTINGS.values(), "[input]"))
    return pybamm.Simulation(model, parameter_values=values)


@problem(
    amperes=(3, 12),
    kelvin=(268, 313),
    cooling=stats.loguniform(5, 100),
    anode_diffusivity=around(2e-14, 0.6),
    cathode_diffusivity=around(4e-15, 0.5),
    contact=(0.002, 0.02),
)
def fast_charge(amperes, **others):
    """PyBaMM: the ampere-hours that go in before the voltage limit or plating ends a charge."""
    inputs = {SETTINGS[name]: value for name, value in (others | {"amperes": -amperes}).items()}
    return amperes * empty_cell().solve([0, 8000], inputs=inputs).t[-1] / 3600
