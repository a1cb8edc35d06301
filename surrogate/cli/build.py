"""`surrogate build`."""

from typing import Any

import click

from surrogate.cli.common import failure_values_option, json_option, model_option, show


@click.command("build")
@click.argument("study")
@click.option("--budget", type=int, help="The most simulator runs to make.")
@click.option("--tolerance", type=float, help="Stop once the relative error is below this.")
@click.option("--store", type=click.Path(), help="Where to keep the runs.  [default: STUDY.zarr]")
@click.option("--workers", type=int, help="Processes of the local cluster.  [default: one a core]")
@model_option
@click.option("--design", help="auto, adaptive, pivotal, bernoulli, sobol, stencil or ridge-line.")
@click.option("--replicates", help="Runs of each point, or auto.")
@click.option("--executor", help="inline, or the address of a Dask scheduler.")
@click.option("--batch", type=int, help="Runs chosen at a time.")
@click.option("--timeout", help="How long one run may take, such as 90s or 10m.")
@click.option("--seed", type=int, help="The study's seed.")
@click.option("--start-from", type=click.Path(), help="A table of runs made elsewhere.")
@failure_values_option
@click.option("--retry-failed", is_flag=True, help="Make the failed runs again.")
@click.option("--same-simulator", is_flag=True, help="Resume although the simulator was edited.")
@click.option("--dashboard", is_flag=True, help="Serve Dask's dashboard.")
@json_option
def command(study: str, as_json: bool, **options: Any) -> None:
    """Run a simulator and fit a surrogate, or resume doing so.

    STUDY is a study file, or a built-in model: oscillator, oscillator-3d or surface-reaction.
    Options take the place of the file's settings.
    """
    from surrogate.config import read_study
    from surrogate.study import build

    if (options["replicates"] or "").isdecimal():
        options["replicates"] = int(options["replicates"])
    given = {
        name: value for name, value in options.items() if value is not None and value is not False
    }
    overview = build(**read_study(study) | given).overview
    show(overview, as_json)
    if overview.stop_reason == "interrupted":
        raise SystemExit(1)
    if overview.missed_tolerance:
        raise SystemExit(3)
