"""Flames and their products, in Cantera."""

from functools import cache
from typing import Any

from scipy import stats

from benchmarks.real_simulators.definition import problem


@cache
def natural_gas() -> Any:
    import cantera

    return cantera.Solution("gri30.yaml")


@problem(ratio=(0.5, 1.4), kelvin=(300, 800), bar=(1, 25), hydrogen=(0, 0.5), exhaust=(0, 0.15))
def nitric_oxide(ratio, kelvin, bar, hydrogen, exhaust):
    """Cantera: parts per million of NO in a burnt mixture at equilibrium, most when lean."""
    gas = natural_gas()
    air = {"O2": 0.21 * (1 - exhaust), "N2": 0.79 * (1 - exhaust), "CO2": exhaust}
    gas.set_equivalence_ratio(ratio, {"CH4": 1 - hydrogen, "H2": hydrogen}, air)
    gas.TP = kelvin, 1e5 * bar
    gas.equilibrate("HP")
    return 1e6 * gas.X[gas.species_index("NO")]


@cache
def hydrogen_in_air() -> Any:
    import cantera

    return cantera.Solution("h2o2.yaml", transport_model=None)


@problem(
    ratio=(0.45, 1.2),
    kelvin=(400, 800),
    bar=stats.loguniform(1, 10),
    residence=stats.loguniform(2e-4, 2e-2),
    steam=(0, 0.15),
)
def stirred_burner(ratio, kelvin, bar, residence, steam):
    """Cantera: parts per million of hydrogen that leave a stirred reactor unburnt."""
    import cantera

    gas = hydrogen_in_air()
    gas.set_equivalence_ratio(ratio, "H2", {"O2": 0.21, "N2": 0.79, "H2O": steam})
    gas.TP = kelvin, 1e5 * bar
    inlet = cantera.Reservoir(gas, clone=True)
    gas.equilibrate("HP")
    burner = cantera.IdealGasConstPressureReactor(gas, clone=False)
    cantera.MassFlowController(inlet, burner, mdot=burner.mass / residence)
    cantera.MassFlowController(burner, inlet, mdot=burner.mass / residence)
    network = cantera.ReactorNet([burner])
    network.rtol = 1e-6
    network.advance(10 * residence)
    return 1e6 * burner.phase.X[gas.species_index("H2")]
