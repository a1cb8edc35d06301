"""Water mains in EPANET, and drains in SWMM."""

import tempfile
from pathlib import Path

from scipy import stats

from benchmarks.real_simulators.definition import about, around, problem


@problem(
    **{f"demand{i}": about(0.9, 0.2) for i in range(8)},
    **{f"roughness{i}": (70, 140) for i in range(4)},
    level=(105, 135),
    factory=(0, 300),
)
def water_mains(level, factory, **p):
    """EPANET: the lowest pressure, in psi, during a day in a town with a tank and a pump."""
    import wntr
    from wntr.epanet.util import EN

    with tempfile.TemporaryDirectory() as folder:
        town = wntr.epanet.toolkit.ENepanet()
        deck = Path(wntr.__file__).parent / "library" / "networks" / "Net1.inp"
        town.ENopen(str(deck), f"{folder}/report", f"{folder}/output")
        taps = [
            town.ENgetnodeindex(name) for name in ["11", "12", "13", "21", "22", "23", "31", "32"]
        ]
        for i, tap in enumerate(taps):
            usual = town.ENgetnodevalue(tap, EN.BASEDEMAND)
            town.ENsetnodevalue(tap, EN.BASEDEMAND, usual * p[f"demand{i}"] + factory * (i == 7))
        for i, pipe in enumerate(("10", "111", "121", "122")):
            town.ENsetlinkvalue(town.ENgetlinkindex(pipe), EN.ROUGHNESS, p[f"roughness{i}"])
        town.ENsetnodevalue(town.ENgetnodeindex("2"), EN.TANKLEVEL, level)
        town.ENopenH()
        town.ENinitH(0)
        pressures, step = [], 1
        while step:
            town.ENrunH()
            pressures += [town.ENgetnodevalue(tap, EN.PRESSURE) for tap in taps]
            step = town.ENnextH()
        town.ENcloseH()
        town.ENclose()
    return min(pressures)


@problem(
    rain=stats.gumbel_r(38, 10),
    paved=(25, 75),
    width=around(250, 0.3),
    soaking=stats.loguniform(3, 25),
    pond=(800, 2000),
    orifice=(0.15, 0.35),
    crest=(1.0, 1.8),
)
def storm_pond(rain, paved, width, soaking, pond, orifice, crest):
    """SWMM: the peak flow, in m³/s, from a pond that drains by an orifice until it spills."""
    from pyswmm import Links, Simulation

    shares = (0.05, 0.1, 0.45, 0.25, 0.1, 0.05, 0)
    storm = "\n".join(f"storm {i / 4} {4 * rain * share:.6f}" for i, share in enumerate(shares))
    deck = f"""[OPTIONS]
FLOW_UNITS CMS
FLOW_ROUTING DYNWAVE
START_DATE 01/01/2020
END_DATE 01/01/2020
END_TIME 03:00
WET_STEP 00:01:00
ROUTING_STEP 30
[RAINGAGES]
gauge INTENSITY 0:15 1 TIMESERIES storm
[SUBCATCHMENTS]
estate gauge pond 8 {paved} {width} 1 0
[SUBAREAS]
estate 0.013 0.15 1.5 5 25 OUTLET
[INFILTRATION]
estate 60 {soaking} 4 7 0
[STORAGE]
pond 0 6 0 FUNCTIONAL 0 0 {pond}
[OUTFALLS]
drain -1 FREE
ditch -1 FREE
[ORIFICES]
outlet pond drain SIDE 0 0.62
[WEIRS]
spillway pond ditch TRANSVERSE {crest} 1.7
[XSECTIONS]
outlet CIRCULAR {orifice} 0 0 0
spillway RECT_OPEN 3 3 0 0
[TIMESERIES]
{storm}
"""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "pond.inp").write_text(deck)
        with Simulation(f"{folder}/pond.inp") as simulation:
            outlets = list(Links(simulation))
            simulation.step_advance(120)
            return max(sum(outlet.flow for outlet in outlets) for _ in simulation)
