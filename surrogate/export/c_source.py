"""A C file under construction: tables of numbers, and functions that refer to them."""

import json
import math
import re
import textwrap
from string import Template

import numpy as np


class Source:
    """Every name that it defines is static and starts with `prefix`."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.definitions: list[str] = []
        self._tables: dict[tuple[str, bytes], str] = {}

    def fill(self, template: str, **values: object) -> str:
        """`template` with each $key replaced.

        A number becomes a literal, an array the name of a flat table in row order, and text, which
        must never come from a user, stays code.
        """
        spelled = {key: self._spelled(key, value) for key, value in values.items()}
        return Template(textwrap.dedent(template).strip("\n")).substitute(spelled)

    def function(self, kind: str, body: str, argument: str = "x") -> str:
        """Define double f(const double *argument), and return its name."""
        name = self._name(kind)
        self.definitions.append(f"static double {name}(const double *{argument})\n{block(body)}")
        return name

    def _spelled(self, key: str, value: object) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value)
        if array.ndim == 0:
            literal = _literal(array.item())
            return f"({literal})" if literal.startswith("-") else literal
        kind = "double" if array.dtype.kind == "f" else "int"
        flat = array.astype(float if kind == "double" else int).ravel()
        if (known := (kind, flat.tobytes())) not in self._tables:
            self._tables[known] = name = self._name(key)
            items = [_literal(number) for number in flat.tolist()] or ["0"]  # C has no empty array
            width = 4 if kind == "double" else 16
            rows = ",\n".join(", ".join(items[i : i + width]) for i in range(0, len(items), width))
            self.definitions.append(f"static const {kind} {name}[] = {block(rows)};")
        return self._tables[known]

    def _name(self, kind: str) -> str:
        return f"{self.prefix}_{kind}{len(self.definitions)}"


def block(body: str) -> str:
    return "{\n" + textwrap.indent(body, "    ") + "\n}"


def quoted(text: object) -> str:
    """A user's text, as ASCII on one line, that can neither end a comment nor form a trigraph."""
    return re.sub(r"(?<=[*/?])(?=[*/?])", " ", json.dumps(str(text)))


def _literal(number: float) -> str:
    if isinstance(number, int):
        return str(int(number))
    if math.isfinite(number):
        return repr(number)  # the shortest digits that read back exactly
    return "NAN" if math.isnan(number) else "-HUGE_VAL" if number < 0 else "HUGE_VAL"
