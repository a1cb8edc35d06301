"""What several commands share."""

from pathlib import Path
from typing import Any

import click

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for scripts.")
store_argument = click.argument("store", type=click.Path(path_type=Path))
outputs_option = click.option(
    "--output", "outputs", multiple=True, metavar="NAME", help="Only this output. Repeatable."
)
model_option = click.option(
    "--model", help="auto, gaussian-process, polynomial, ridge or monomial."
)
failure_values_option = click.option(
    "--failure-values",
    metavar="NUMBERS",
    help="Those that stand for a failed run, such as -999,1e30, or none.  [default: auto]",
)
sheet_option = click.option("--sheet", help="The sheet of a workbook.")


def show(summary: Any, as_json: bool) -> None:
    """Print something that has both words and `as_dict`."""
    if as_json:
        emit(summary.as_dict())
    else:
        click.echo(summary)


def emit(data: Any) -> None:
    """Print as strict JSON, in which a number that is not finite is null."""
    import orjson

    style = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    click.echo(orjson.dumps(data, default=_plain, option=style).decode())


def _plain(item: Any) -> Any:
    """For arrays that orjson does not take as they are, and subclasses of float."""
    return item.tolist() if hasattr(item, "tolist") else float(item)
