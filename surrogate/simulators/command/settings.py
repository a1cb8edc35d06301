"""Checks of what a user gives `Command`, each of which returns the setting in one form."""

import inspect
import math
import os
import re
from collections.abc import Mapping
from numbers import Real
from pathlib import Path, PurePath
from typing import Any

from surrogate.errors import InputError, texts, whole_number
from surrogate.simulators.command.result_files import STDERR, STDOUT, ResultFiles
from surrogate.simulators.user_code import UserCode, existing

MOST_GRID_POINTS = 1_000_000


def table(key: str, given: Any, example: str) -> dict[str, str]:
    if not isinstance(given or {}, Mapping):
        raise InputError(f"{key} must map names to text, as in {example}, and is {given!r}.")
    return {str(name): str(text) for name, text in (given or {}).items()}


def placed(key: str, given: Any, base: Path) -> dict[str, Path]:
    """Each file by its name in a run's folder: the same relative path, or else its last part."""
    if isinstance(given, Mapping):
        pairs = list(zip(texts(key, list(given)), texts(key, list(given.values())), strict=True))
    else:
        pairs = [(n, n if _is_inside(n) else PurePath(n).name) for n in texts(key, given)]
    files: dict[str, Path] = {}
    for original, name in pairs:
        try:
            path = existing(original, base)
        except InputError as error:
            raise InputError(f"{key}: {error}") from None
        if files.setdefault(_inside(key, name), path) != path:
            raise InputError(f"{key}: two files would both be {name} in a run's folder.")
    return files


def result_files(
    base: Path, results: Any, patterns: Any, parser: Any, **layout: Any
) -> ResultFiles:
    if callable(results) or (isinstance(results, str) and ".py:" in results):
        results, parser = None, results
    patterns = table("patterns", patterns, """{ stress = 'stress =' }""")
    for name, pattern in patterns.items():
        try:
            groups = re.compile(pattern).groups
        except re.error as error:
            raise InputError(f'patterns, "{name}": {error} of {pattern!r}.') from None
        if groups > 1:
            raise InputError(
                f'patterns, "{name}": {pattern!r} has {groups} groups. Put parentheses only '
                r"around the number, and write others as (?:...) or \(...\)."
            )
    if patterns and (parser or layout["columns"] or layout["axis"] or layout["grid"]):
        raise InputError("patterns read single numbers, with no parser, columns, axis or grid.")
    if parser is not None:
        named = isinstance(parser, str)
        parser = UserCode.from_reference(parser, base) if named else UserCode(parser)
        try:
            inspect.signature(parser.function).bind(base)
        except TypeError:
            raise InputError("parser must take one argument: the folder of a run.") from None
    usual = () if parser else (STDOUT,) if patterns else ("results.json",)
    logs = {"stdout": STDOUT, "stderr": STDERR}
    return ResultFiles(
        files=tuple(_inside("results", logs.get(n, n)) for n in texts("results", results) or usual),
        patterns=patterns,
        parser=parser,
        columns=texts("columns", layout["columns"]),
        outputs=texts("outputs", layout["outputs"]),
        axis=next(iter(texts("axis", layout["axis"])), None),
        grid=None if layout["grid"] is None else _grid(layout["grid"]),
    )


def _grid(given: Any) -> tuple[float, float, int]:
    numbers = isinstance(given, list | tuple) and all(isinstance(n, Real) for n in given)
    if not numbers or len(given) != 3 or not -math.inf < given[0] < given[1] < math.inf:
        raise InputError(f"grid must be [start, stop, count], with start first, and is {given!r}.")
    count = whole_number("The count in grid", given[2], least=2, most=MOST_GRID_POINTS)
    return float(given[0]), float(given[1]), count


def _is_inside(name: str) -> bool:
    parts = PurePath(os.path.normpath(name)).parts
    return bool(parts) and parts[0] not in ("/", "..", "~")


def _inside(key: str, name: str) -> str:
    if not _is_inside(name):
        raise InputError(f'{key}: "{name}" must be a relative path within the folder of a run.')
    return os.path.normpath(name)
