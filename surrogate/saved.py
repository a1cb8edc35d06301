"""Frozen dataclasses as JSON and plain arrays, and back, without running stored code."""

import dataclasses
import inspect
import math
import re
from collections import ChainMap
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from surrogate.arrays import Vector
from surrogate.errors import InputError, suggestion


class Saved:
    """Base of the dataclasses that a store can hold.

    Fields may be numbers, text, None, numeric arrays, other Saved objects, and tuples or
    text-keyed dicts of those. A store knows a class by its `tag`, which is the name that it was
    first released under: `class New(Saved, tag="Old")`. A new field needs a default, and a renamed
    one an entry in `former_names`. Any other change takes the next `version`, and `upgraded`.
    """

    classes: ClassVar[dict[str, type[Saved]]] = {}
    saved_as: ClassVar[tuple[str, int]]
    #: For each name that a field of this class had in a release, its name now.
    former_names: ClassVar[dict[str, str]] = {}

    def __init_subclass__(cls, tag: str | None = None, version: int = 1) -> None:
        cls.saved_as = tag or cls.__name__, version
        Saved.classes[cls.saved_as[0]] = cls

    @classmethod
    def renamed(cls, fields: dict[str, Any]) -> dict[str, Any]:
        names = ChainMap(*(vars(base).get("former_names", {}) for base in cls.__mro__))
        return {names.get(name, name): item for name, item in fields.items()}

    @classmethod
    def upgraded(cls, fields: dict[str, Any], version: int) -> dict[str, Any]:
        """The fields of `version + 1`, from those of `version`."""
        return fields


def pack(value: object) -> tuple[Any, Vector]:
    """A JSON tree that describes `value`, and the numbers of all its arrays, end to end."""
    pieces: list[Vector] = [np.empty(0)]
    starts: dict[bytes, int] = {}  # equal arrays are kept once
    length = 0

    def describe(item: Any) -> Any:
        nonlocal length
        if isinstance(item, np.ndarray):
            flat = item.astype(np.float64).ravel()
            start = starts.setdefault(flat.tobytes(), length)
            if start == length:
                pieces.append(flat)
                length += flat.size
            return {"array": start, "shape": list(item.shape), "dtype": item.dtype.name}
        if isinstance(item, Saved) and dataclasses.is_dataclass(item):
            fields = {f.name: describe(getattr(item, f.name)) for f in dataclasses.fields(item)}
            tag, version = item.saved_as
            return {"class": tag, "version": version, "fields": fields}
        if isinstance(item, dict):
            return {"items": [[key, describe(member)] for key, member in item.items()]}
        if isinstance(item, tuple | list):
            return [describe(member) for member in item]
        if isinstance(item, np.generic):
            item = item.item()
        if isinstance(item, float) and not math.isfinite(item):
            return {"float": repr(item)}
        if item is None or isinstance(item, bool | int | float | str):
            return item
        raise TypeError(f"A {type(item).__name__} cannot be saved.")

    return describe(value), np.concatenate(pieces)


def unpack(tree: Any, numbers: Vector) -> Any:
    """The inverse of `pack`."""
    if isinstance(tree, list):
        return tuple(unpack(member, numbers) for member in tree)
    if not isinstance(tree, dict):
        return tree
    if "array" in tree:
        flat = numbers[tree["array"] : tree["array"] + math.prod(tree["shape"])]
        return flat.reshape(tree["shape"]).astype(tree["dtype"])
    if "items" in tree:
        return {key: unpack(member, numbers) for key, member in tree["items"]}
    if "float" in tree:
        return float(tree["float"])
    kind, version = Saved.classes.get(tree["class"]), tree.get("version", 1)
    if kind is None or version > kind.saved_as[1]:
        raise InputError(f"The store holds a {tree['class']}, which this release does not know.")
    fields = kind.renamed({name: unpack(item, numbers) for name, item in tree["fields"].items()})
    for step in range(version, kind.saved_as[1]):
        fields = kind.upgraded(fields, step)
    return kind(**fields)


def same(first: object, second: object) -> bool:
    """Whether two values would be saved alike."""
    (tree, numbers), (other_tree, other_numbers) = pack(first), pack(second)
    return bool(
        tree == other_tree
        and np.allclose(numbers, other_numbers, rtol=1e-12, atol=0, equal_nan=True)
    )


def configured[S: Saved](kind: str, given: object, classes: Mapping[str, type[S]]) -> S:
    """One of `classes`, from its name, or from a mapping of "name" and its settings."""
    settings = dict(given) if isinstance(given, Mapping) else {"name": given}
    name = settings.pop("name", None)
    if isinstance(name, type):
        name = next((key for key, option in classes.items() if option is name), name)
    by_letters = {re.sub("[^a-z0-9]", "", key): option for key, option in classes.items()}
    chosen = by_letters.get(re.sub("[^a-z0-9]", "", str(name).lower()))
    if chosen is None:
        raise InputError(f'There is no {kind} "{name}". {suggestion(str(name), classes)}')
    known = list(inspect.signature(chosen).parameters)
    for key in settings.keys() - known:
        hint = suggestion(key, known) if known else "It has none."
        raise InputError(f'The {kind} "{name}" has no setting "{key}". {hint}')
    return chosen(**settings)
