"""Antennas in nec2c, and microwave networks in scikit-rf."""

import numpy as np

from benchmarks.real_simulators.definition import about, problem, report_of


@problem(arm=(4.7, 5.5), droop=(0, 50), height=(6, 15), radius=(5e-4, 5e-3), soil=(4, 30))
def dipole(arm, droop, height, radius, soil):
    """nec2c: the share of a 14.2 MHz wave that an inverted V over soil reflects into 50 ohms."""
    reach, end = arm * np.cos(np.radians(droop)), height - arm * np.sin(np.radians(droop))
    deck = f"""CE
GW 1 1 -0.15 0 {height:.5f} 0.15 0 {height:.5f} {radius:.6f}
GW 2 12 0.15 0 {height:.5f} {0.15 + reach:.5f} 0 {end:.5f} {radius:.6f}
GW 3 12 -0.15 0 {height:.5f} {-0.15 - reach:.5f} 0 {end:.5f} {radius:.6f}
GE 1
GN 0 0 0 0 {soil:.4f} 0.005
FR 0 1 0 0 14.2 0
EX 0 1 1 0 1 0
XQ
EN
"""
    report = report_of("nec2c -i deck -o report", "deck", deck, "report")
    feed = report.partition("ANTENNA INPUT PARAMETERS")[2].splitlines()[3].split()
    impedance = complex(float(feed[6]), float(feed[7]))
    return abs((impedance - 50) / (impedance + 50))


@problem(
    **{f"coil{i}": about(1, 0.01) for i in range(3)},
    **{f"capacitor{i}": about(1, 0.01) for i in range(3)},
    load=(40, 60),
    megahertz=(96, 104),
)
def band_pass(load, megahertz, **part):
    """scikit-rf: the most that a three-pole Chebyshev filter reflects anywhere in a channel."""
    import skrf

    band = skrf.Frequency(megahertz - 6.5, megahertz + 6.5, 27, "MHz")
    line, centre, width = skrf.media.DefinedGammaZ0(band, z0=50), 2 * np.pi * 1e8, 0.18
    network = line.resistor(load) ** line.short()
    for i, prototype in enumerate((1.0316, 1.1474, 1.0316)):
        henries = 50 / centre * (prototype / width if i % 2 else width / prototype)
        coil, capacitor = henries * part[f"coil{i}"], part[f"capacitor{i}"] / (centre**2 * henries)
        series, shunt = 1j * band.w * coil, 1j * band.w * capacitor
        if i % 2:
            network = line.resistor(series + 1 / shunt) ** network
        else:
            network = line.shunt_resistor(1 / (shunt + 1 / series)) ** network
    return network.s_mag.max()
