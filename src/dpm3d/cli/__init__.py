"""The `dpm3d` command. Command modules import the library inside their functions, so `--help` is quick."""

import io
import signal
import sys
from typing import Annotated

import typer

from dpm3d.cli import calibrate, check, convert, detect, download, evaluate, label, match, render, show, train
from dpm3d.cli.failures import OneLineFailures
from dpm3d.cli.messages import log_to_stderr

app = typer.Typer(name="dpm3d", cls=OneLineFailures, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(detect.detect)
app.command()(label.label)
app.command()(train.train)
app.command("eval")(evaluate.evaluate)
app.command()(check.check)
app.command()(convert.convert)
app.command()(show.show)
app.command()(render.render)
app.command()(match.match)
app.command()(calibrate.calibrate)
app.command()(download.download)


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
    """Find objects in photos and say which way they face.

    \b
    dpm3d detect car photo.jpg --draw out
    dpm3d train labels.csv --label cow -o cow.safetensors
    dpm3d eval test.csv cow.safetensors
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # as our readers expect, whatever the locale
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that unfinished files are cleared away
    log_to_stderr()
    app()
