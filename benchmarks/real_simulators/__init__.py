"""Problems whose answers come from other people's solvers, in milliseconds a run.

They need ngspice, nec2c and ccx (CalculiX), and the `benchmarks` dependency group. Methods and
constants are chosen on `TUNING`. Nothing is ever chosen on `FROZEN`, which gives published figures.
"""

from benchmarks.real_simulators.batteries import fast_charge
from benchmarks.real_simulators.circuits import amplifier, bandgap, gate_delay, regulator
from benchmarks.real_simulators.combustion import nitric_oxide, stirred_burner
from benchmarks.real_simulators.dynamics import batch_reactor, epidemic, suspension
from benchmarks.real_simulators.flow import aerofoil, pipeline
from benchmarks.real_simulators.heat import heat_pump, hot_spot
from benchmarks.real_simulators.optics import coating
from benchmarks.real_simulators.orbits import resonant_planet
from benchmarks.real_simulators.power import dispatch, grid_voltage
from benchmarks.real_simulators.radio import band_pass, dipole
from benchmarks.real_simulators.robots import robot_arm
from benchmarks.real_simulators.solar import shaded_string
from benchmarks.real_simulators.structures import arch, portal_frame, stepped_beam
from benchmarks.real_simulators.water import storm_pond, water_mains

#: Nine of the 15 problems that nothing had been chosen on, drawn once from their sorted names by
#: `np.random.default_rng(0).choice(names, 9, replace=False)`.
FROZEN = [
    aerofoil,
    bandgap,
    dispatch,
    fast_charge,
    heat_pump,
    pipeline,
    stirred_burner,
    storm_pond,
    water_mains,
]
TUNING = [
    amplifier,
    arch,
    band_pass,
    batch_reactor,
    coating,
    dipole,
    epidemic,
    gate_delay,
    grid_voltage,
    hot_spot,
    nitric_oxide,
    portal_frame,
    regulator,
    resonant_planet,
    robot_arm,
    shaded_string,
    stepped_beam,
    suspension,
]
SETS = {"tuning": TUNING, "frozen": FROZEN}
PROBLEMS = {each.name: each for each in TUNING + FROZEN}
