"""A table from whatever holds named columns."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from surrogate.tables.table import Table


def has_names(source: Any) -> bool:
    return isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns")


def table_of(source: Any, expected: Sequence[str] = ()) -> Table:
    if isinstance(source, str | os.PathLike):
        import pandas as pd

        source = pd.read_csv(source)
    return Table.of({name: source[name] for name in source})
