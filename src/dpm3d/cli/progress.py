"""Progress on standard error: a bar on a terminal, and a line now and then in a log file."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_SECONDS_BETWEEN_LINES = 30
_log = logging.getLogger(__name__)


@contextmanager
def tracking(items: Iterable[Item], total: int | None, *, bar: bool = True) -> Iterator[Iterator[Item]]:
    """The same pictures, counted as they pass. `total` is None where it is not known."""
    if not (bar and total != 1 and sys.stderr.isatty()):
        yield _logged(items, total)
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield iter(progress.track(items, total, description="Detecting"))


def _logged(items: Iterable[Item], total: int | None) -> Iterator[Item]:
    last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            _log.info("%d%s pictures done.", done, f" of {total}" if total else "")
