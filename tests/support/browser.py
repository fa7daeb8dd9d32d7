"""Real Chromium on the labelling page, for the tests and for `benchmarks/labelling.py`."""

import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

from playwright.sync_api import sync_playwright

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@contextmanager
def label_command(*arguments, **options):
    """Yield the running `dpm3d label`, and the address that it printed."""
    command = [sys.executable, "-m", "dpm3d", "label", *map(str, arguments), "--no-browser"]
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    options["preexec_fn"] = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            yield process, process.stdout.readline().strip()
        finally:
            process.kill()
