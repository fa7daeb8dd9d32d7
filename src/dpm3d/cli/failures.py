"""How a command ends when it cannot go on: with one line and a non-zero status."""

import logging
import os
import sys
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from dpm3d.errors import InputError, one_line
from dpm3d.io.text_tables import printable

_USAGE, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_log = logging.getLogger(__name__)


class OneLineFailures(TyperGroup):
    def invoke(self, ctx: Any) -> None:
        try:
            try:
                super().invoke(ctx)
            finally:
                _flush_results()
        except typer.BadParameter as error:
            _stop(error.format_message(), _USAGE)
        except KeyboardInterrupt:
            _stop("interrupted", _INTERRUPTED)
        except BrokenPipeError:
            _stop("the output pipe was closed", _PIPE_CLOSED)
        except MemoryError:
            _stop("out of memory; fewer --threads need less")
        except (InputError, OSError) as error:
            _stop(one_line(error))


def _flush_results() -> None:
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        raise


def _stop(message: str, status: int = 1) -> NoReturn:
    _log.error("%s", printable(message))
    raise typer.Exit(status)
