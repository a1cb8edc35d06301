"""What several commands share."""

import json
import math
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
sheet_option = click.option("--sheet", help="The sheet of a workbook.")


def show(summary: Any, as_json: bool) -> None:
    """Print something that has both words and `as_dict`."""
    if as_json:
        emit(summary.as_dict())
    else:
        click.echo(summary)


def emit(data: Any) -> None:
    """Print as strict JSON, in which a number that is not finite is null."""
    click.echo(json.dumps(_plain(data), indent=2))


def _plain(item: Any) -> Any:
    if hasattr(item, "tolist"):
        item = item.tolist()
    if isinstance(item, dict):
        return {key: _plain(value) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_plain(value) for value in item]
    return None if isinstance(item, float) and not math.isfinite(item) else item
