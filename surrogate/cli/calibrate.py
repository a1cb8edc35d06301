"""`surrogate calibrate`."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from surrogate.cli.common import json_option, sheet_option, show, store_argument

_PATH = click.Path(path_type=Path)


@click.command("calibrate")
@store_argument
@click.argument("data", type=_PATH, nargs=-1, required=True)
@click.option(
    "--noise",
    multiple=True,
    metavar="[OUTPUT=]SD",
    help="A standard deviation, a share such as 2%, a column, or 'relative'. Repeatable.  "
    "[default: inferred]",
)
@click.option("--over", multiple=True, metavar="NAME", help="An input to report. Repeatable.")
@click.option("--discrepancy", is_flag=True, help="Allow for an error of the simulator itself.")
@click.option("--samples", type=_PATH, help="A NetCDF file to write the posterior's draws to.")
@sheet_option
@json_option
def command(
    store: Path,
    data: tuple[Path, ...],
    noise: tuple[str, ...],
    samples: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Find the inputs that explain measurements, from the runs in a store and no others.

    DATA is a CSV, Excel or NetCDF file of measurements, or several. For a table of runs, make the
    store with `surrogate fit` first.
    """
    from surrogate.goals.calibration.stated_noise import noise_typed
    from surrogate.result import load
    from surrogate.result.destination import check_destination, draft_of

    if samples is not None:
        check_destination(samples, "a file of draws", _holds_draws)
    answer = load(store).calibrate(data, noise_typed(noise), **options)
    if samples is not None:
        with draft_of(samples) as draft:
            answer.samples.to_netcdf(draft, group="posterior")
    show(answer, as_json)


def _holds_draws(path: Path) -> bool:
    import netCDF4

    with suppress(OSError), netCDF4.Dataset(path) as file:
        return list(file.groups) == ["posterior"] and not file.variables
    return False
