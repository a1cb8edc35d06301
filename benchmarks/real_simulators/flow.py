"""Pipes in fluids, and aerofoils in NeuralFoil."""

import numpy as np
from scipy import stats

from benchmarks.real_simulators.definition import about, around, problem


@problem(
    flow=stats.loguniform(1, 20),
    quality=stats.loguniform(0.005, 0.4),
    bore=(0.1, 0.25),
    slope=(0, 8),
    bar=(15, 70),
    density=about(820, 0.04),
    viscosity=around(4e-3, 0.6),
)
def pipeline(flow, quality, bore, slope, bar, density, viscosity):
    """fluids: the pascals lost along a metre of rising pipe, in any pattern of oil and gas."""
    from fluids.two_phase import Beggs_Brill

    phases = {"rhol": density, "rhog": 0.8 * bar, "mul": viscosity, "mug": 1.3e-5, "sigma": 0.025}
    return Beggs_Brill(flow, quality, P=1e5 * bar, D=bore, angle=slope, roughness=5e-5, **phases)


@problem(
    degrees=(0, 14),
    reynolds=stats.loguniform(1.5e5, 3e6),
    transition=stats.triang(0.7, 3, 8),
    thickness=(0.11, 0.2),
    camber=(0, 0.12),
    aft=(-0.04, 0.1),
    nose=(0.8, 1.2),
)
def aerofoil(degrees, reynolds, transition, thickness, camber, aft, nose):
    """NeuralFoil: a section's lift over its drag, through transition and stall."""
    import neuralfoil

    half = thickness * np.array([nose, *[1] * 7])
    middle = np.linspace(camber, camber + aft, 8)
    shape = {"upper_weights": middle + half, "lower_weights": middle - half}
    shape |= {"leading_edge_weight": 0, "TE_thickness": 0.002}
    aero = neuralfoil.get_aero_from_kulfan_parameters(shape, degrees, reynolds, transition)
    return aero["CL"][0] / aero["CD"][0]
