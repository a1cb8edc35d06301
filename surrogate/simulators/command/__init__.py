"""A program as the simulator."""

from surrogate.simulators.command.command import Command

__all__ = ["Command"]
