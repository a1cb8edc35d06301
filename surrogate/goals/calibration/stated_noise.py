"""What the user says of the noise: a size, a share, a column, or nothing."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from surrogate.arrays import Array
from surrogate.errors import InputError, quoted
from surrogate.tables.spelling import printed_number

type Stated = Array | str | None
RELATIVE = "relative"


def checked_noise(given: Any) -> Stated | dict[str, Stated]:
    """For all outputs, or for each by name."""
    if isinstance(given, Mapping):
        return {str(name): _checked(f"noise of {quoted(name)}", v) for name, v in given.items()}
    return _checked("noise", given)


def _checked(place: str, given: Any) -> Stated:
    if given is None or (isinstance(given, str) and share_in(given) is None):
        return given
    try:
        sizes = np.array(share_in(given) if isinstance(given, str) else given, dtype=float)
    except TypeError, ValueError:
        sizes = np.array(np.nan)
    # An array may have gaps where the data do.
    if isinstance(given, bool) or np.isnan(sizes).all() or np.any((sizes <= 0) | np.isinf(sizes)):
        raise InputError(
            f'{place} must be a standard deviation above 0, or a share such as "2%", and is '
            f"{quoted(given)}. Leave it out to have it inferred."
        )
    return given if isinstance(given, str) else sizes


def share_in(text: str) -> float | None:
    """0.02 for "2%"."""
    match = re.fullmatch(r"\s*(-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*%\s*", text[:100])
    return float(match[1]) / 100 if match else None


def column_in(stated: Stated) -> str | None:
    """The name of a column of uncertainties, if that is what was stated."""
    is_name = isinstance(stated, str) and stated != RELATIVE and share_in(stated) is None
    return str(stated) if is_name else None


def noise_typed(words: Sequence[str]) -> Any:
    """From a command's "0.01", or its "voltage=0.01" for each output."""
    typed: dict[str, float | str] = {}
    for name, _, text in (word.rpartition("=") for word in words):
        number = printed_number(text.strip())
        typed[name] = text if number is None else number
    if len(typed) < len(words) or ("" in typed and len(words) > 1):
        raise InputError("Give --noise once for all outputs, or as OUTPUT=SD once for each.")
    return typed.get("", typed or None)
