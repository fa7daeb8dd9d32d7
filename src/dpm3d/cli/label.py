"""`dpm3d label`: draw boxes and set directions in the browser."""

import logging
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

log = logging.getLogger(__name__)


def label(
    data: Annotated[
        Path, Argument(help="A folder of photos, or labels in any known format. It is only read.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The .csv file to write, or to go on with.")],
    labels: Annotated[
        list[str] | None,
        Option(
            "--label",
            metavar="NAME",
            help="What to label. Repeat it for several.",
            show_default="those of the data or the model",
        ),
    ] = None,
    model: Annotated[
        str | None, Option("--model", metavar="MODEL", help="A model that proposes boxes and directions.")
    ] = None,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the page's address.")] = False,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port on 127.0.0.1.", show_default="any free one")
    ] = 0,
) -> None:
    """Label boxes and directions on a local web page, which learns to propose the directions.

    Each change is saved at once, and the same command goes on where you stopped.

    \b
    dpm3d label photos --label lorry -o labels.csv
    dpm3d label photos --model car -o labels.csv
    dpm3d label coco.json --label cow -o cows.csv
    """
    import webbrowser
    from threading import Thread

    from dpm3d.detector import load
    from dpm3d.io.text_tables import printable
    from dpm3d.labelling.opening import open_store
    from dpm3d.labelling.server import LabelServer
    from dpm3d.labelling.summary import progress_text, train_command

    detector = load(model) if model else None
    store = open_store(data, output, labels or (), detector.labels if detector else ())
    server = LabelServer(store, detector)
    with suppress(KeyboardInterrupt), server.running(port) as address:
        log.info("Open this address, and keep it to yourself. Finish on the page, or with Ctrl+C here.")
        print(address, flush=True)
        if not no_browser:
            Thread(target=webbrowser.open, args=[address], daemon=True).start()  # some browsers never return
        while not server.finished.wait(0.5):  # on Windows, Ctrl+C cannot end an endless wait
            pass
    log.info("%s", printable(progress_text(store)))
    if command := train_command(store):
        log.info("To train on them:")
        print(printable(command))
