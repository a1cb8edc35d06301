"""`surrogate serve`."""

import warnings
from contextlib import suppress
from pathlib import Path

import click

from surrogate.cli.common import store_argument
from surrogate.errors import ExtrapolationWarning


@click.command("serve")
@store_argument
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4242,
    show_default=True,
    help="0: any free one.",
)
@click.option("--name", default="forward", show_default=True, help="The model's name.")
def command(store: Path, port: int, name: str) -> None:
    """Offer a surrogate to other programs over UM-Bridge, on 127.0.0.1."""
    from surrogate.export.serve import Server
    from surrogate.result import load

    warnings.simplefilter("ignore", ExtrapolationWarning)  # the server counts such points itself
    with Server(load(store), port, name) as server, suppress(KeyboardInterrupt):
        click.echo(server.describe())
        server.serve_forever()
