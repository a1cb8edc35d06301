"""The `surrogate` command. Each subcommand is the `command` of the module of its name."""

import warnings
from importlib import import_module
from typing import Any

import click

from surrogate.errors import InputError, SurrogateError

COMMANDS = (
    "build",
    "check",
    "status",
    "predict",
    "stats",
    "fit",
    "calibrate",
    "report",
    "export",
    "serve",
    "submit",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"surrogate.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = _show_warning
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (SurrogateError, OSError, MemoryError) as error:
            click.echo(f"Error: {str(error) or 'There is not enough memory.'}", err=True)
            bad_input = InputError, FileNotFoundError, IsADirectoryError, NotADirectoryError
            ctx.exit(2 if isinstance(error, bad_input) else 1)


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    click.echo(f"Warning: {message}", err=True)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="surrogate-builder")
def main() -> None:
    """Build a fast model of a slow simulator, from few runs, with an error that you can trust.

    Exit codes: 0 done, 1 failed or interrupted, 2 bad input, 3 budget spent before the tolerance
    was met.
    """
