"""`surrogate report`."""

from pathlib import Path

import click

from surrogate.cli.common import emit, json_option, outputs_option, store_argument


@click.command("report")
@store_argument
@click.option(
    "-o",
    "--out",
    "file",
    type=click.Path(path_type=Path, dir_okay=False),
    help="The page to write. By default it is named after the store, and lies beside it.",
)
@outputs_option
@click.option("--title", help="The page's heading. By default, the store's name.")
@json_option
def command(
    store: Path, file: Path | None, outputs: tuple[str, ...], title: str | None, as_json: bool
) -> None:
    """Write one self-contained HTML page: the verdict, statistics and figures."""
    from surrogate.report.page import write_report
    from surrogate.result import load

    written = write_report(load(store), file, outputs, title)
    if as_json:
        emit({"report": str(written)})
    else:
        click.echo(f"Wrote {written}")
