"""`surrogate fit`."""

from pathlib import Path
from typing import Any

import click

from surrogate.cli.common import (
    failure_values_option,
    json_option,
    model_option,
    sheet_option,
    show,
)

_PATH = click.Path(path_type=Path)


@click.command("fit")
@click.argument("table", type=_PATH)
@click.option("--output", "outputs", multiple=True, metavar="NAME", help="An output. Repeatable.")
@click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="NAME[=DISTRIBUTION]",
    help="An input, such as 'length=[1, 2]'. Repeatable.  [default: every other column]",
)
@click.option("--inputs", "study", type=_PATH, help="A study file whose [inputs] to take.")
@click.option("--store", type=_PATH, help="Where to keep the model.  [default: TABLE.zarr]")
@click.option("--replace", is_flag=True, help="Overwrite an earlier fit to other runs.")
@model_option
@click.option("--along", metavar="NAME", help="The column of times, if a run has a row for each.")
@sheet_option
@click.option("--seed", type=int, help="Fixes the fit's random choices.")
@failure_values_option
@click.option("--keep-outliers", is_flag=True, help="Also fit rows that look mistyped.")
@json_option
def command(
    table: Path,
    outputs: tuple[str, ...],
    inputs: tuple[str, ...],
    study: Path | None,
    store: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a surrogate to runs that were made elsewhere.

    TABLE is a CSV, Excel, NetCDF or zarr file with a row for each run. A distribution that is not
    stated is taken from the table.
    """
    from surrogate.config.inputs import variables_typed
    from surrogate.study.existing import fit, store_beside

    options["model"] = options["model"] or "auto"
    stated = variables_typed(inputs)
    if study is not None:
        from surrogate.config.study import inputs_in

        space = inputs_in(study)
        stated = {**space.variables, **stated}
        options["correlation"] = space.correlation_by_pair
    overview = fit(table, stated, outputs, store=store or store_beside(table), **options).overview
    show(overview, as_json)
