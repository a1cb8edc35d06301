"""`surrogate stats`."""

from pathlib import Path
from typing import Any

import click

from surrogate.cli.common import emit, json_option, outputs_option, show, store_argument


@click.command("stats")
@store_argument
@outputs_option
@click.option(
    "--quantile",
    "-q",
    "quantiles",
    type=float,
    multiple=True,
    default=(0.05, 0.5, 0.95),
    show_default=True,
    help="A quantile, between 0 and 1. Repeatable.",
)
@click.option("--above", type=float, multiple=True, help="The chance of lying above this value.")
@click.option("--below", type=float, multiple=True, help="The chance of lying below this value.")
@click.option(
    "--probability",
    "events",
    multiple=True,
    metavar="FORMULA",
    help='Only the chance of this event, such as "stress > 300". Repeatable.',
)
@click.option("--minimum", is_flag=True, help="The least value, and where it lies.")
@click.option("--maximum", is_flag=True, help="The greatest value, and where it lies.")
@click.option("--pairwise", is_flag=True, help="Second-order indices, for pairs of inputs.")
@click.option("--grouped", is_flag=True, help="One index for a whole array-valued input.")
@json_option
def command(
    store: Path, outputs: tuple[str, ...], events: tuple[str, ...], as_json: bool, **questions: Any
) -> None:
    """Show the mean, spread, quantiles and Sobol indices, with 90% intervals."""
    from surrogate.report.findings import Chances, Findings, Questions
    from surrogate.result import load

    result = load(store)
    if events:
        return show(Chances.of(result, events), as_json)
    chosen = [result.statistics(name) for name in outputs or result.surrogate.outputs]
    found = {each.name: Findings.of(each, Questions(**questions)) for each in chosen}
    if as_json:
        emit({name: findings.as_dict() for name, findings in found.items()})
    else:
        click.echo("\n\n".join(map(str, found.values())))
