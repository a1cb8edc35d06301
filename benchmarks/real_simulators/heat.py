"""Heat pumps in CoolProp, and conduction in scikit-fem."""

from functools import cache
from typing import Any

import numpy as np
from scipy import stats

from benchmarks.real_simulators.definition import around, problem


@problem(
    bar=(76, 115),
    cooled=(298, 320),
    evaporating=(258, 283),
    superheat=(2, 12),
    efficiency=stats.triang(0.6, 0.55, 0.25),
    recovery=(0, 0.7),
)
def heat_pump(bar, cooled, evaporating, superheat, efficiency, recovery):
    """CoolProp: a CO2 cycle's coefficient of performance, across the pseudo-critical line."""
    import CoolProp

    fluid = CoolProp.AbstractState("HEOS", "CO2")

    def enthalpy(pair, first, second):
        fluid.update(getattr(CoolProp, f"{pair}_INPUTS"), first, second)
        return fluid.hmass()

    enthalpy("QT", 1, evaporating)
    low, high = fluid.p(), 1e5 * bar
    vapour = enthalpy("PT", low, evaporating + superheat)
    suction = vapour + recovery * (enthalpy("PT", low, cooled) - vapour)
    enthalpy("HmassP", suction, low)
    work = (enthalpy("PSmass", high, fluid.smass()) - suction) / efficiency
    return (suction + work - enthalpy("PT", high, cooled)) / work


@cache
def board() -> tuple[Any, Any, Any]:
    """A square of 10 cm: its nodes, and its matrices of conduction and of area."""
    import skfem
    from skfem.models.poisson import laplace, mass

    edge = np.linspace(0, 0.1, 29)
    basis = skfem.Basis(skfem.MeshQuad.init_tensor(edge, edge), skfem.ElementQuad1())
    return basis.doflocs, laplace.assemble(basis), mass.assemble(basis)


@problem(
    **{f"watts{i}": around(2, 0.25) for i in range(4)},
    **{f"across{i}": (0.015 + 0.035 * (i % 2), 0.05 + 0.035 * (i % 2)) for i in range(4)},
    **{f"along{i}": (0.015 + 0.035 * (i // 2), 0.05 + 0.035 * (i // 2)) for i in range(4)},
    conductance=stats.loguniform(0.02, 0.08),
    convection=(20, 60),
)
def hot_spot(conductance, convection, **chip):
    """scikit-fem: the kelvins by which the hottest place on a board of four chips is warmed."""
    import skfem

    (x, y), conduction, area = board()
    flux = np.zeros_like(x)
    for i in range(4):
        shape = np.exp(-((x - chip[f"across{i}"]) ** 2 + (y - chip[f"along{i}"]) ** 2) / 5e-5)
        flux += chip[f"watts{i}"] * shape / (area @ shape).sum()
    return skfem.solve(conductance * conduction + convection * area, area @ flux).max()
