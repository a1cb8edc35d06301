"""Photovoltaics, in pvlib."""

import numpy as np
from scipy import stats

from benchmarks.real_simulators.definition import about, around, problem


@problem(
    **{f"light{i}": stats.beta(3, 1.2) for i in range(6)},
    sun=(500, 1100),
    celsius=about(45, 0.2),
    series=around(0.35, 0.2),
)
def shaded_string(sun, celsius, series, **lights):
    """pvlib: the most watts from six unevenly lit modules, some of which their diodes bypass."""
    from pvlib import pvsystem

    irradiance = sun * (0.1 + 0.9 * np.array(list(lights.values())))[:, None]
    diode = pvsystem.calcparams_desoto(irradiance, celsius, 0.004, 1.55, 9.5, 1e-10, 400, series)
    amperes = np.linspace(0, 11, 300)
    volts = np.maximum(pvsystem.v_from_i(amperes, *diode), -1.5).sum(axis=0)
    return (amperes * volts).max()
