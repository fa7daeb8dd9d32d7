"""`dpm3d convert`: write labels or results in another format."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dpm3d.cli import options

log = logging.getLogger(__name__)


def convert(
    source: Annotated[Path, Argument(metavar="IN", help="Labels or results, in any known format.")],
    target: Annotated[Path, Argument(metavar="OUT", help="A .csv file, a COCO .json file, or a folder.")],
    split: Annotated[str | None, Option(help="Convert only this split.", show_default="all pictures")] = None,
    format: Annotated[
        str | None,
        Option(
            help="csv, coco, coco-results, kitti, bop or voc-results.",
            show_default="by ending; kitti for a folder",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Write labels or results in another format, and say what it cannot hold.

    \b
    dpm3d convert VOC2007 labels.csv --split trainval
    dpm3d convert found.csv found.json
    dpm3d convert found.csv submission/ --format voc-results
    """
    from dpm3d import datasets
    from dpm3d.io.overwriting import check_replaceable, replacing

    chosen = datasets.check_target(target, format, source, may_replace_folder=True)
    check_replaceable([target], overwrite, [source])
    dataset = datasets.load_dataset(source, split)
    with replacing(target) as place:
        lost = datasets.save_dataset(dataset, place, chosen)
    objects = sum(len(picture.objects) for picture in dataset)
    log.info("Wrote %d objects in %d pictures to %s as %s.", objects, len(dataset), target, chosen)
    if lost:
        log.warning("That format cannot hold: %s.", ", ".join(lost))
