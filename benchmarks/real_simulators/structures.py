"""Beams and frames, in CalculiX and OpenSees."""

import re

import numpy as np
from scipy import stats

from benchmarks.real_simulators.definition import about, around, problem, report_of


@problem(
    length=(0.8, 1.2),
    root=(0.02, 0.05),
    middle=(0.015, 0.04),
    tip=(0.01, 0.03),
    breadth=(0.02, 0.04),
    modulus=about(70e9, 0.04),
    density=about(2700, 0.02),
)
def stepped_beam(length, root, middle, tip, breadth, modulus, density):
    """CalculiX: the lowest frequency of a cantilever in three steps, in whichever plane it lies."""
    cards = ["*NODE", *(f"{i + 1}, {length * i / 12:.8f}, 0, 0" for i in range(13))]
    cards += ["*MATERIAL, NAME=ALLOY", "*ELASTIC", f"{modulus:.8e}, 0.33"]
    cards += ["*DENSITY", f"{density:.4f}"]
    for step, depth in enumerate((root, middle, tip)):
        cards.append(f"*ELEMENT, TYPE=B32R, ELSET=STEP{step}")
        cards += [f"{e}, {2 * e - 1}, {2 * e}, {2 * e + 1}" for e in (2 * step + 1, 2 * step + 2)]
        cards.append(f"*BEAM SECTION, ELSET=STEP{step}, MATERIAL=ALLOY, SECTION=RECT")
        cards += [f"{depth:.8f}, {breadth:.8f}", "0, 1, 0"]
    cards += ["*BOUNDARY", "1, 1, 6", "*STEP", "*FREQUENCY", "2", "*END STEP", ""]
    report = report_of("ccx beam", "beam.inp", "\n".join(cards), "beam.dat")
    return float(re.findall(r"^ +1 +\S+ +\S+ +(\S+)", report, re.MULTILINE)[0])


@problem(**{f"height{i}": about(0.04, 0.1) for i in range(6)}, rise=about(0.3, 0.15))
def arch(rise, **heights):
    """CalculiX: the kilonewtons at its crown that buckle a clamped arch of uneven depth."""
    along = np.linspace(0, 1, 25)
    cards = ["*NODE"]
    cards += [f"{i}, {4 * s:.8f}, {4 * rise * s * (1 - s):.8f}, 0" for i, s in enumerate(along, 1)]
    cards += ["*MATERIAL, NAME=STEEL", "*ELASTIC", "210e9, 0.3"]
    for part, height in enumerate(heights.values()):
        cards.append(f"*ELEMENT, TYPE=B32R, ELSET=PART{part}")
        cards += [f"{e}, {2 * e - 1}, {2 * e}, {2 * e + 1}" for e in (2 * part + 1, 2 * part + 2)]
        cards.append(f"*BEAM SECTION, ELSET=PART{part}, MATERIAL=STEEL, SECTION=RECT")
        cards += [f"0.1, {height:.8f}", "0, 0, 1"]
    cards += ["*BOUNDARY", "1, 1, 6", "25, 1, 6", "*STEP", "*BUCKLE", "2, 1e-6"]
    cards += ["*CLOAD", "13, 2, -1e4", "*END STEP", ""]
    report = report_of("ccx arch", "arch.inp", "\n".join(cards), "arch.dat")
    return 10 * float(re.findall(r"^ +1 +(\S+)$", report, re.MULTILINE)[0])


@problem(
    **{f"hinge{i}": around(150, 0.12) for i in range(5)},
    wind=stats.gumbel_r(85, 18),
    weight=about(130, 0.2),
    stiffness=around(4e4, 0.15),
    hardening=(0.02, 0.06),
)
def portal_frame(wind, weight, stiffness, hardening, **hinges):
    """OpenSees: the millimetres that a steel frame moves as its plastic hinges form in turn."""
    import openseespy.opensees as ops

    ops.wipe()
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    ops.geomTransf("Linear", 1)
    places = [(0.0, 0.0), (0.0, 4.0), (4.0, 4.0), (8.0, 4.0), (8.0, 0.0)]
    for i, (place, moment) in enumerate(zip(places, hinges.values(), strict=True), 1):
        ops.node(i, *place)
        ops.node(10 + i, *place)
        ops.equalDOF(i, 10 + i, 1, 2)
        ops.uniaxialMaterial("Steel02", i, moment, stiffness, hardening, 15.0, 0.925, 0.15)
        ops.element("zeroLength", i, i, 10 + i, "-mat", i, "-dir", 6)
    for i in range(1, 5):
        ops.element("elasticBeamColumn", 10 + i, 10 + i, i + 1, 0.01, 2e8, 3e-4, 1)
    ops.fix(1, 1, 1, 1)
    ops.fix(5, 1, 1, 0)
    ops.fix(15, 0, 0, 1)
    ops.timeSeries("Linear", 1)
    ops.pattern("Plain", 1, 1)
    ops.load(2, wind, 0.0, 0.0)
    ops.load(3, 0.0, -weight, 0.0)
    ops.constraints("Transformation")
    ops.numberer("Plain")
    ops.system("BandGeneral")
    ops.test("NormDispIncr", 1e-8, 100)
    ops.algorithm("KrylovNewton")
    ops.integrator("LoadControl", 1 / 40)
    ops.analysis("Static")
    if ops.analyze(40):
        raise RuntimeError("OpenSees did not converge.")
    return 1e3 * max(np.hypot(*ops.nodeDisp(node)[:2]) for node in (2, 3, 4))
