"""Electricity networks, in PYPOWER and HiGHS."""

from functools import cache
from typing import Any

import numpy as np
from scipy import stats
from scipy.optimize import linprog

from benchmarks.real_simulators.definition import about, around, problem


@problem(**{f"demand{i}": about(1.3, 0.2) for i in range(11)}, solar=(0, 40))
def grid_voltage(solar, **demands):
    """PYPOWER: the lowest voltage at a load bus of the IEEE 14-bus network."""
    from pypower import api

    network = api.case14()
    buses = network["bus"]
    for bus, factor in zip(np.flatnonzero(buses[:, 2]), demands.values(), strict=True):
        buses[bus, 2:4] *= factor
    buses[13, 2] -= solar
    solved, _ = api.runpf(network, api.ppoption(OUT_ALL=0, VERBOSE=0))
    return solved["bus"][buses[:, 1] == 1, 7].min()


@cache
def transfer_factors() -> tuple[Any, Any]:
    """The IEEE 39-bus network, and the share of each bus's injection that each line carries."""
    from pypower import api

    network = api.ext2int(api.case39())
    return network, api.makePTDF(network["baseMVA"], network["bus"], network["branch"])


@problem(
    **{f"demand{i}": about(0.85, 0.12) for i in range(16)},
    **{f"wind{i}": stats.beta(1.5, 3) for i in range(4)},
    gas=around(50, 0.2),
    coal=around(35, 0.1),
)
def dispatch(gas, coal, **levels):
    """HiGHS: the hourly cost that congested lines add to the cheapest supply of a 39-bus grid."""
    network, factors = transfer_factors()
    demand, levels = network["bus"][:, 2].copy(), np.array(list(levels.values()))
    demand[np.argsort(-demand, kind="stable")[:16]] *= levels[:16]
    buses = [*network["gen"][:, 0].astype(int), 1, 18, 21, 28, *range(39)]
    sizes = [*network["gen"][:, 8], *(700 * levels[16:]), *demand]
    fuels = [8, gas, 1.1 * gas, coal, 1.1 * coal, 12, 1.2 * coal, 10, 0.9 * coal, 1.3 * gas]
    market = {
        "c": [*fuels, *[0] * 4, *[150] * 39],  # plants, wind farms, and demand that is paid to stop
        "A_eq": np.ones((1, len(buses))),
        "b_eq": [demand.sum()],
        "bounds": [(0, size) for size in sizes],
    }
    flows, drawn, limits = factors[:, buses], factors @ demand, network["branch"][:, 5]
    lines = {"A_ub": np.r_[flows, -flows], "b_ub": np.r_[limits + drawn, limits - drawn]}
    return linprog(**market, **lines).fun - linprog(**market).fun
