"""The simulator of pipe.toml."""

from math import pi


def pressure_drop(flow, diameter, length, density, viscosity, ambient_pressure):
    """Pa, for turbulent flow in a smooth pipe, by Blasius' friction factor.

    It hides a power law: flow^1.75 diameter^-4.75 length density^0.75 viscosity^0.25.
    """
    speed = flow / (pi * diameter**2 / 4)
    reynolds = density * speed * diameter / viscosity
    friction = 0.3164 / reynolds**0.25
    return friction * length / diameter * density * speed**2 / 2
