"""The `dpm3d` command. Command modules import the library inside their functions, so `--help` is quick."""

import logging
import sys
from typing import Annotated

import typer

from dpm3d.cli import check, convert, evaluate
from dpm3d.cli.render import render
from dpm3d.errors import InputError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(render)
app.command("eval")(evaluate.evaluate)
app.command()(check.check)
app.command()(convert.convert)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dpm3d {version('dpm3d')}")
        raise typer.Exit


@app.callback()
def _common_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Find objects in photos and say which way they face."""


def main() -> None:
    log = logging.getLogger("dpm3d")
    log.addHandler(logging.StreamHandler())
    log.setLevel(logging.INFO)
    try:
        app()
    except InputError as error:
        sys.exit(f"dpm3d: {error}")
    except OSError as error:
        sys.exit(f"dpm3d: {error.filename}: {error.strerror}" if error.filename else f"dpm3d: {error}")
