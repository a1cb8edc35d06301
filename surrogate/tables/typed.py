"""Points as a command line gives them: one file, or name=value for each input."""

import os
from collections.abc import Sequence

from surrogate.errors import InputError, suggestion
from surrogate.inputs import Inputs
from surrogate.tables.sources import table_of
from surrogate.tables.spelling import quoted
from surrogate.tables.table import Table, headings_of


def table_typed(inputs: Inputs, words: Sequence[str], sheet: str | None = None) -> Table:
    if len(words) == 1 and ("=" not in words[0] or os.path.lexists(words[0])):
        return table_of("/dev/stdin" if words[0] == "-" else words[0], inputs.variables, sheet)
    values: dict[str, str | list[str]] = {}
    for word in words:
        name, equals, text = map(str.strip, word.partition("="))
        if not equals or name in values:
            raise InputError(
                f"{quoted(word)}: give one file, or each input once, like {inputs.columns[0]}=1.5."
            )
        listing = text.startswith("[") and text.endswith("]")
        values[name] = [item.strip() for item in text[1:-1].split(",")] if listing else text
    table = Table.of(values, "The point given")
    columns = table.match(dict.fromkeys(inputs.variables, "input"))
    for name, column in columns.items():
        labels = inputs.marginals[inputs.slices[name].start].labels
        if not labels and any("," in cell for cell in column.cells.ravel().tolist()):
            raise InputError(
                f'"{name}" holds a comma. Write a decimal point, or [1,2] for several values.'
            )
    for name in table.names(without=headings_of(columns.values())):
        raise InputError(f"There is no input {quoted(name)}. {suggestion(name, inputs.variables)}")
    return table
