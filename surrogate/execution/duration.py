"""Lengths of time, as people write them."""

import math
import re
from numbers import Real

from surrogate.errors import InputError

_UNITS = {
    **dict.fromkeys(["ms"], 0.001),
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["m", "min", "mins", "minute", "minutes"], 60.0),
    **dict.fromkeys(["h", "hr", "hrs", "hour", "hours"], 3600.0),
    **dict.fromkeys(["d", "day", "days"], 86400.0),
}
_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)"
_PART = rf"({_NUMBER})\s*([a-z]+)\s*"
# Slurm's notation: [days-]hours:minutes:seconds, days-hours[:minutes], or minutes:seconds.
_CLOCKS = (
    r"(?:(?P<d>\d+)-)?(?P<h>\d+):(?P<m>\d+):(?P<s>\d+)",
    r"(?P<d>\d+)-(?P<h>\d+)(?::(?P<m>\d+))?",
    r"(?P<m>\d+):(?P<s>\d+)",
)


def seconds(value: object, name: str = "timeout") -> float:
    """The seconds in 90, "10m", "1h30m" or "01:00:00". A refusal calls the setting `name`."""
    total = math.nan
    if isinstance(value, str):
        total = _parse(value.strip().lower())
    elif isinstance(value, Real) and not isinstance(value, bool):
        total = float(value)
    if not 0 < total < math.inf:
        raise InputError(
            f"{name} must be a length of time above 0, and is {value!r}. "
            'Write it as seconds, or like "10m", "1h30m" or "01:30:00".'
        )
    return total


def spoken(total: float) -> str:
    """A length of time for a message: "0.5 s", "10 min" or "1.5 h"."""
    if total < 120:
        return f"{total:.3g} s"
    return f"{total / 60:.3g} min" if total < 7200 else f"{total / 3600:.3g} h"


def _parse(text: str) -> float:
    if re.fullmatch(_NUMBER, text):
        return float(text)
    for clock in _CLOCKS:
        if match := re.fullmatch(clock, text):
            return sum(float(n) * _UNITS[unit] for unit, n in match.groupdict("0").items())
    if re.fullmatch(f"(?:{_PART})+", text):
        return sum(float(n) * _UNITS.get(unit, math.nan) for n, unit in re.findall(_PART, text))
    return math.nan
