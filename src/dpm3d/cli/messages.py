"""The library's log as the command's messages."""

import logging
import sys
import warnings


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # sys.stderr is looked up each time, as a progress bar replaces it to keep lines above itself.
        prefix = "dpm3d: " if record.levelno >= logging.ERROR else ""
        print(prefix + self.format(record), file=sys.stderr)


def log_to_stderr() -> None:
    warnings.filterwarnings("ignore", module="PIL")  # they name no file; we name a bad one ourselves
    log = logging.getLogger("dpm3d")
    log.addHandler(_StderrHandler())
    log.setLevel(logging.INFO)
