"""`surrogate predict`."""

import sys
from pathlib import Path

import click

from surrogate.cli.common import emit, json_option, outputs_option, sheet_option, store_argument


@click.command("predict")
@store_argument
@click.argument("points", nargs=-1, required=True)
@outputs_option
@click.option("--level", default=0.95, show_default=True, help="The intervals' probability.")
@click.option("--no-intervals", is_flag=True, help="Only the values, which can be far quicker.")
@click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    help="A .csv, .tsv, .xlsx, .nc or .zarr file to write.  [default: CSV on standard output]",
)
@sheet_option
@json_option
def command(
    store: Path,
    points: tuple[str, ...],
    outputs: tuple[str, ...],
    level: float,
    no_intervals: bool,
    out: Path | None,
    sheet: str | None,
    as_json: bool,
) -> None:
    """Predict at some points, with intervals.

    POINTS is a CSV, Excel, NetCDF or zarr file with a column for each input, or else values such
    as length=1.5 load=[990,1000]. The column "outside" marks where the stated error does not hold.
    """
    from surrogate.export.predictions import predictions_at
    from surrogate.export.table_files import check_table_destination, write_delimited, write_table
    from surrogate.result import load
    from surrogate.tables.points import table_typed

    if out is not None:
        check_table_destination(out)
    result = load(store)
    table = table_typed(result.inputs, points, sheet)
    predictions = predictions_at(result, table, outputs, None if no_intervals else level)
    if out is not None:
        write_table(predictions.variables(with_other_columns=True), out)
    if as_json:
        emit(predictions.as_dict())
    elif out is None:
        write_delimited(predictions.variables(), sys.stdout)
