"""`dpm3d check`: look over a data set before training on it."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from dpm3d.cli import options
from dpm3d.errors import InputError


def check(
    data: Annotated[Path, Argument(help="The labels, in any known format.")],
    split: Annotated[str | None, Option(help="Check only this split.", show_default="all pictures")] = None,
    label: Annotated[str | None, Option(help="Count and show only this label.")] = None,
    sheet: Annotated[
        Path | None, Option("--sheet", "-o", help="Write a .jpg or .png of crops sorted by azimuth.")
    ] = None,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
) -> None:
    """Show a data set's labels, sizes and azimuths, and what training would skip.

    Reads every picture, and exits with 1 if one is missing or damaged.

    \b
    dpm3d check labels.csv --sheet sheet.jpg
    dpm3d check kitti --split train --label car
    """
    from dpm3d.datasets import load_dataset
    from dpm3d.datasets.survey import Survey
    from dpm3d.io.overwriting import claim_file
    from dpm3d.io.records import writing_drawing
    from dpm3d.runtime.workers import open_workers
    from dpm3d.visualization.contact_sheet import contact_sheet

    dataset = load_dataset(data, split)
    if label is not None:
        dataset.require_label(label)
    if sheet:
        if sheet.suffix.lower() not in (".jpg", ".jpeg", ".png"):
            raise InputError(f"{sheet}: end the contact sheet's name with .jpg or .png")
        claim_file(sheet, overwrite, [picture.path for picture in dataset if picture.path])
    with open_workers(threads) as workers:
        survey = Survey.of(dataset, workers, label)
    print(survey.text())
    if sheet:
        with writing_drawing(sheet) as scratch:
            contact_sheet(survey).save(scratch)
    elif survey.readable.any():
        print("\nAdd --sheet sheet.jpg to see the objects sorted by azimuth.")
    if survey.faults:
        raise Exit(1)
