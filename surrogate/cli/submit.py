"""`surrogate submit`."""

import click

from surrogate.cli import build
from surrogate.cli.common import emit, json_option
from surrogate.errors import InputError, path_of


@click.command("submit", context_settings={"ignore_unknown_options": True})
@click.argument("study")
@click.argument("build_options", nargs=-1, type=click.UNPROCESSED)
@click.option("--dry-run", is_flag=True, help="Print the job script, and submit nothing.")
@click.option("--in-job", is_flag=True, hidden=True)
@json_option
def command(
    study: str, build_options: tuple[str, ...], dry_run: bool, in_job: bool, as_json: bool
) -> None:
    """Build as one Slurm job, which requeues itself at its wall time until the study ends.

    The job has a task for each of the `jobs` in the study's [slurm] table. Options of `surrogate
    build`, such as --budget, are passed on to it.
    """
    from surrogate.config import read_study
    from surrogate.execution import batch
    from surrogate.execution.slurm import Slurm
    from surrogate.result.destination import check_destination, opens_with
    from surrogate.result.overview import Overview
    from surrogate.simulators.catalogue import as_simulator

    arguments = [study, *build_options]
    given = build.command.make_context("build", list(arguments)).params
    settings = read_study(given["study"])
    slurm = settings.get("executor") or Slurm()
    if given["executor"] or not isinstance(slurm, Slurm):
        raise InputError("submit makes the runs inside its job. Leave the executor out.")
    if not (given["store"] or settings.get("store")):
        raise InputError("submit needs a store, to go on from after a requeue. Name one.")
    store = path_of(given["store"] or settings["store"]).absolute()

    def finished() -> int:
        tally = Overview.read(store).tally if (store / "zarr.json").exists() else None
        return tally.done + tally.failed if tally else 0

    if in_job:
        raise SystemExit(batch.build_and_requeue(["build", *arguments], slurm, finished))
    path, log = store.with_suffix(".slurm.sh"), store.with_suffix(".slurm.log")
    cores = as_simulator(settings["simulator"]).cores
    script = batch.script(slurm, cores, store.stem, log, ["submit", "--in-job", *arguments])
    if dry_run:
        emit({"script": script}) if as_json else click.echo(script, nl=False)
        return
    if path.exists():
        check_destination(path, "a script that submit wrote", opens_with("#!.* submit --in-job "))
    job = batch.submit(slurm, script, path)
    if as_json:
        emit({"job": job, "script": str(path), "log": str(log), "store": str(store)})
    else:
        click.echo(f"Submitted batch job {job}, from {path}.\nIts output goes to {log}.")
        click.echo(f"To see how it stands: surrogate status {store}")
