"""Progress on standard error: a bar on a terminal, and a line now and then in a log file."""

import itertools
import logging
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

_SECONDS_BETWEEN_LINES = 30
_log = logging.getLogger(__name__)


@contextmanager
def counting(total: int | None, *, bar: bool = True) -> Iterator[Callable[[], None]]:
    """A function to call after each picture. `total` is None where it is not known."""
    if not (bar and total != 1 and sys.stderr.isatty()):
        yield partial(next, _log_lines(total))
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield partial(progress.advance, progress.add_task("Detecting", total=total))


def counted[Item](items: Iterable[Item], count: Callable[[], None]) -> Iterator[Item]:
    for item in items:
        count()
        yield item


def _log_lines(total: int | None) -> Iterator[None]:
    last_line = time.monotonic()
    for done in itertools.count(1):
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            _log.info("%d%s pictures done.", done, f" of {total}" if total else "")
        yield
