"""What can go wrong, and the checks that every layer words in the same way."""

import difflib
import errno
from collections.abc import Iterable
from numbers import Integral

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
