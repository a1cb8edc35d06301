"""`surrogate check`."""

from typing import Any

import click

from surrogate.cli.common import json_option, show


@click.command("check")
@click.argument("study")
@click.option("--budget", type=int, help="The runs to estimate the time for.")
@click.option("--workers", type=int, help="The workers to estimate the time for.")
@click.option("--timeout", help="How long the run may take, such as 90s or 10m.")
@json_option
def command(study: str, as_json: bool, **options: Any) -> None:
    """Make one run, and show its files, its outputs and what the full budget would cost.

    STUDY is a study file, or a built-in model. The run is made on this machine, at the inputs'
    medians, and is not added to the store.
    """
    from surrogate.config import read_study
    from surrogate.study.trial import make_trial

    given = {name: value for name, value in options.items() if value is not None}
    trial = make_trial(**read_study(study) | given)
    show(trial, as_json)
    if trial.outcome.cause:
        raise SystemExit(1)
