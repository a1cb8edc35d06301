"""Electronic circuits, in ngspice."""

import re

from scipy import stats

from benchmarks.real_simulators.definition import about, around, problem, report_of


def spice_log(circuit: str) -> str:
    return report_of("ngspice -b -o log deck.cir", "deck.cir", f"title\n{circuit}\n.end\n", "log")


def spice(circuit: str) -> float:
    """The value of a circuit's measurement named `answer`."""
    return float(re.findall(r"answer\s+=\s+(\S+)", spice_log(circuit))[0])


@problem(
    supply=about(1.2, 0.04),
    n_threshold=about(0.42, 0.08),
    p_threshold=about(0.45, 0.08),
    n_gain=about(250e-6, 0.08),
    p_gain=about(90e-6, 0.08),
    length=about(0.18e-6, 0.06),
    width=about(1e-6, 0.06),
    wire=about(8e-15, 0.12),
    load=about(40e-15, 0.12),
    kelvin=about(320, 0.05),
)
def gate_delay(**p: float) -> float:
    """ngspice: the picoseconds that an edge takes through three inverters of growing size."""
    stages = "\n".join(
        f"mn{i} s{i + 1} s{i} 0 0 nch l={p['length']} w={p['width'] * 1.5**i}\n"
        f"mp{i} s{i + 1} s{i} top top pch l={p['length']} w={p['width'] * 2 * 1.5**i}\n"
        f"cw{i} s{i + 1} 0 {p['wire']}"
        for i in range(3)
    )
    half = p["supply"] / 2
    return 1e12 * spice(f"""
.model nch nmos vto={p["n_threshold"]} kp={p["n_gain"]} lambda=0.1
.model pch pmos vto={-p["p_threshold"]} kp={p["p_gain"]} lambda=0.1
.options temp={p["kelvin"] - 273.15}
vtop top 0 {p["supply"]}
vedge s0 0 pwl(0 0 20p 0 50p {p["supply"]})
{stages}
cload s3 0 {p["load"]}
.tran 2p 2n
.measure tran answer trig v(s0) val={half} rise=1 targ v(s3) val={half} fall=1""")


@problem(
    peak=(9, 15),
    source=(0.2, 3),
    farads=stats.loguniform(100e-6, 2e-3),
    series=(20, 80),
    zener=(4.7, 6.8),
    load=(80, 600),
)
def regulator(peak, source, farads, series, zener, load):
    """ngspice: the least output of a rectifier and Zener diode, which may drop out of control."""
    return spice(f"""
.model plain d is=1e-9 n=1.7
.model clamp d bv={zener} rs=2
vmains a 0 sin(0 {peak} 50)
rsource a b {source}
drectify b c plain
csmooth c 0 {farads}
rseries c out {series}
dclamp 0 out clamp
rload out 0 {load}
.tran 0.1m 100m
.measure tran answer min v(out) from=80m to=100m""")


@problem(
    upper=about(47e3, 0.05),
    lower=about(10e3, 0.05),
    collector=about(4.7e3, 0.05),
    emitter=about(1e3, 0.05),
    bypass=around(10e-6, 0.2),
    beta=around(180, 0.3),
    supply=(10, 14),
    celsius=(-10, 70),
)
def amplifier(upper, lower, collector, emitter, bypass, beta, supply, celsius):
    """ngspice: the peak-to-peak output of a common-emitter stage that is driven near clipping."""
    return spice(f"""
.model small npn bf={beta} is=1e-14 vaf=90 xtb=1.5
.options temp={celsius}
vtop top 0 {supply}
vsignal in 0 sin(0 30m 1k)
cin in b 2u
rupper top b {upper}
rlower b 0 {lower}
rcollector top c {collector}
remitter e 0 {emitter}
cbypass e 0 {bypass}
q1 c b e small
.tran 5u 4m
.measure tran answer pp v(c) from=3m to=4m""")


@problem(
    left=about(20e3, 0.015),
    right=about(20e3, 0.015),
    small=about(1.93e3, 0.015),
    area=about(8, 0.03),
    saturation=around(1e-15, 0.25),
    beta=around(60, 0.3),
    offset=stats.norm(0, 4e-4),
    gain=stats.loguniform(1e3, 1e4),
)
def bandgap(left, right, small, area, saturation, beta, offset, gain):
    """ngspice: the millivolts by which a voltage reference drifts from -40 to 125 °C."""
    log = spice_log(f"""
.model junction pnp is={saturation} bf={beta} xtb=1.5
bamplifier out 0 v=1.2+0.4*tanh({gain}*(v(a)-v(b)+{offset}))
rleft out a {left}
rright out b {right}
rsmall b c {small}
q1 0 0 a junction
q2 0 0 c junction area={area}
.options reltol=1e-4
.dc temp -40 125 5
.print dc v(out)""")
    volts = [float(row) for row in re.findall(r"^\d+\t\S+\t(\S+)", log, re.MULTILINE)]
    return 1e3 * (max(volts) - min(volts))
