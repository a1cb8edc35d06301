"""Named columns, whatever they came from, found under the names that people give them."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from surrogate.errors import InputError, listed, nearest_name, quoted, suggestion
from surrogate.runs import Axis
from surrogate.tables.column import Column, Origin, as_array
from surrogate.tables.spelling import LONGEST_NAME, key, name_and_unit, tidy

# One element of an array: y[3], y(0.5), y[time=0.5], y_t0.5, y_3 or y3.
_ELEMENT = re.compile(
    r"(?P<stem>.*?)(?: ?[\[(](?:(?P<axis>\w+) ?= ?)?|[ _.@](?P<time>t=?)?|)"
    r"(?P<at>-?\d+(?:\.\d+)?(?:e[-+]?\d+)?)[\])]?"
)


@dataclass(frozen=True, eq=False)
class Table:
    """`repeated` headings stand above several columns. `notes` say what reading it assumed."""

    columns: dict[str, Column]
    origin: Origin
    repeated: frozenset[str] = frozenset()
    notes: tuple[str, ...] = ()
    attributes: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, columns: Mapping[Any, Any], place: str = "The table") -> Self:
        origin = Origin(place)
        named = {
            str(name): Column(str(name), as_array(values, f'{place}, column "{name}"'), origin)
            for name, values in columns.items()
        }
        return cls(named, origin)

    def match(self, roles: Mapping[str, str]) -> dict[str, Column]:
        """The column for each name, whose role is a word for messages, such as "input".

        Spelling counts only where it tells names apart.
        """
        taken = {name for name in roles if name in self.columns}
        found = {}
        for name, role in roles.items():
            column = self.columns.get(name) or self._nearly(name, taken) or self._array(name, taken)
            if column is None:
                raise self._missing(name, role, taken)
            taken.update(headings_of([column]))
            for heading in self.repeated & headings_of([column]):
                raise InputError(
                    f"{self.origin.place} has several columns named {quoted(heading)}. "
                    "Rename or remove all but one."
                )
            found[name] = column
        return found

    def names(self, without: Collection[str] = ()) -> list[str]:
        """The headings, with x[0], x[1], ... as the one name x."""
        stems = {
            member.string: member["stem"]
            for members in self._elements.values()
            for member in members
            if member.string.endswith("]") and member["stem"] not in self.columns
        }
        return list(dict.fromkeys(stems.get(h, h) for h in self.columns if h not in without))

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        headings: dict[str, list[str]] = {}
        for heading in self.columns:
            headings.setdefault(key(name_and_unit(tidy(heading))[0]), []).append(heading)
        return headings

    @cached_property
    def _elements(self) -> dict[str, list[re.Match[str]]]:
        arrays: dict[str, list[re.Match[str]]] = {}
        for heading, column in self.columns.items():
            member = _ELEMENT.fullmatch(heading) if len(heading) <= LONGEST_NAME else None
            if member and member["stem"] and column.cells.ndim <= 1:
                arrays.setdefault(key(member["stem"]), []).append(member)
        return arrays

    def _missing(self, name: str, role: str, taken: Collection[str]) -> InputError:
        spare = [heading for heading in self.columns if heading not in taken][:1000]
        shown = [quoted(heading)[1:-1] for heading in spare]
        hint = f"Its columns are {listed(self.columns, 20) or 'none'}."
        if nearest_name(name, shown):
            hint = suggestion(name, shown)
        return InputError(f'{self.origin.place} has no column for the {role} "{name}". {hint}')

    def _nearly(self, name: str, taken: Collection[str]) -> Column | None:
        bare = name_and_unit(name)[0]
        near = [heading for heading in self._by_key.get(key(bare), []) if heading not in taken]
        near = (
            [heading for heading in near if name_and_unit(tidy(heading))[0] == name]
            or [heading for heading in near if key(heading) == key(name)]
            or near
        )
        if len(near) > 1:
            raise InputError(
                f'{self.origin.place}: "{name}" could be any of the columns {listed(near)}. '
                "Use the exact name."
            )
        if near:
            check_unit(self.columns[near[0]], name_and_unit(name)[1])
        return self.columns[near[0]] if near else None

    def _array(self, name: str, taken: Collection[str]) -> Column | None:
        """The columns name[0], name[1], ... as one, in the order of their numbers."""
        members = [m for m in self._elements.get(key(name), []) if m.string not in taken]
        members = [m for m in members if m["stem"] == name] or members
        members = [m for m in members if m.string.endswith("]")] or members
        if not members or (len(members) == 1 and not members[0].string.endswith("]")):
            return None
        members.sort(key=lambda member: float(member["at"]))
        parts = tuple(member.string for member in members)
        at = np.array([float(member["at"]) for member in members])
        if not np.diff(at).all():
            raise InputError(f"{self.origin.place}: the columns {listed(parts)} repeat a number.")
        try:
            cells = np.stack(np.broadcast_arrays(*(self.columns[p].cells for p in parts)), axis=-1)
        except ValueError:
            raise InputError(
                f"{self.origin.place}: the columns {listed(parts)} differ in length."
            ) from None
        axis = members[0]["axis"] or ("t" if members[0]["time"] else "")
        counted = not axis and at[0] in (0, 1) and bool((np.diff(at) == 1).all())
        axes = () if counted else (Axis(axis or f"{name}_at", at),)
        return Column(name, cells, self.origin, self.columns[parts[0]].unit, axes, parts)


def headings_of(columns: Iterable[Column]) -> set[str]:
    return {heading for column in columns for heading in column.parts or [column.name]}


def unit_of(column: Column) -> str:
    return column.unit or name_and_unit(tidy(column.name))[1]


def check_unit(column: Column, unit: str) -> None:
    """Units are never converted, so a column in another unit would be misread."""
    given = unit_of(column) if unit else ""
    if given and len({unicodedata.normalize("NFKC", u) for u in (given, unit)}) > 1:
        raise InputError(
            f"{column.where()} is in {quoted(given)}, where {quoted(unit)} is expected. Convert "
            "the values, or spell the unit in the same way."
        )
