"""What can go wrong, and the checks and phrases that every layer words in the same way."""

import difflib
import errno
import os
from collections.abc import Iterable, Sequence
from numbers import Integral
from pathlib import Path, PurePath
from typing import Any

DISK_FULL = (errno.ENOSPC, errno.EDQUOT)


class SurrogateError(Exception):
    """A fault whose message tells the user all that they need: the command shows no traceback."""


class InputError(SurrogateError, ValueError):
    """What the user gave cannot be used. The command exits with 2."""


class BuildError(SurrogateError, RuntimeError):
    """The work could not go on. Finished runs are kept, and the command exits with 1."""


class TooFewRunsError(InputError):
    """A model cannot be fitted to so few runs. A build in progress waits for more."""


class ExtrapolationWarning(UserWarning):
    """A prediction was asked for where the stated error does not hold."""


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """The known name of which `name` may be a mistyping."""
    by_lower_case = {option.lower(): option for option in known}
    matches = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to a mistyped one, or else lists them."""
    options = list({option.lower(): option for option in known}.values())
    if (nearest := nearest_name(name, options)) is not None:
        return f'Did you mean "{nearest}"?'
    return f"Choose from: {', '.join(options[:20])}{', ...' if len(options) > 20 else ''}."


def whole_number(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """`value` as an int, or a refusal that names the setting."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number, at least {least}, and is {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{name} is {int(value):,}, above the limit of {most:,}.")
    return int(value)


def texts(key: str, given: Any) -> tuple[str, ...]:
    """One name, or a list of them."""
    items = [given] if isinstance(given, str | PurePath) else () if given is None else given
    if not isinstance(items, list | tuple) or not all(
        isinstance(item, str | PurePath) and str(item).strip() for item in items
    ):
        raise InputError(f"{key} must be a name or a list of names, and is {given!r}.")
    return tuple(map(str, items))


def check_limit(place: str, count: int, most: int, what: str, way_out: str = "") -> None:
    if count > most:
        raise InputError(f"{place} has more {what} than the limit of {most:,}. {way_out}".strip())


def path_of(given: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. `Path.expanduser` would raise for a name such as ~$runs.xlsx."""
    return Path(os.path.expanduser(given))  # noqa: PTH111


def quoted(cell: Any) -> str:
    """A cell for a message: short, and with nothing that a terminal would obey."""
    text = repr(str(cell)[:60])[1:-1]
    return f'"{text}{"..." if len(str(cell)) > 60 else ""}"'


def listed(names: Iterable[Any], most: int = 8) -> str:
    shown = [quoted(name) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if shown[most:] else "")


def joined(phrases: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return f"{', '.join(phrases[:-1])} and {phrases[-1]}" if len(phrases) > 1 else phrases[0]
