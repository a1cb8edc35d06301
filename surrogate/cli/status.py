"""`surrogate status`."""

from pathlib import Path

import click

from surrogate.cli.common import emit, json_option, store_argument


@click.command("status")
@store_argument
@click.option("--tolerance", type=float, help="Forecast the runs that this error needs.")
@json_option
def command(store: Path, tolerance: float | None, as_json: bool) -> None:
    """Show a store's runs, failures and error, also during a build."""
    from surrogate.result.overview import Overview

    overview = Overview.read(store)
    forecast = None if tolerance is None else overview.forecast(tolerance)
    if as_json:
        emit(overview.as_dict() | ({"more_runs": forecast.more_runs} if forecast else {}))
    else:
        click.echo(f"{overview}\n{'Aim':8}{forecast}" if forecast else overview)
