"""`dpm3d show`: a model's card, and pictures of what it has learned."""

import json
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from dpm3d.cli import options
from dpm3d.errors import InputError

if TYPE_CHECKING:
    from dpm3d.model.model import Model

_SHEET_ENDINGS = (".png", ".jpg", ".jpeg", ".svg", ".pdf")
_log = logging.getLogger(__name__)


def show(
    model: Annotated[
        str,
        Argument(metavar="MODEL", help="A model file, a bundled name such as car, or a voc-release5 .mat."),
    ],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Draw the model to a .png, .jpg, .svg or .pdf. A 3D model also gets a turning .gif.",
        ),
    ] = None,
    label: options.OneClass = None,
    as_json: Annotated[bool, Option("--json", help="Print the card as JSON.")] = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Print how a model was made, and draw its filters, deformation costs and 3D parts.

    \b
    dpm3d show car
    dpm3d show cow.safetensors -o cow.png
    dpm3d show farm.safetensors --label cow
    """
    import yaml

    from dpm3d.detector import load, model_paths
    from dpm3d.io.overwriting import claim_file
    from dpm3d.visualization.card_text import describe_model

    detector = load(model)[label] if label else load(model)
    if output:
        if output.suffix.lower() not in _SHEET_ENDINGS:
            raise InputError(f"{output}: end the drawing's name with one of {', '.join(_SHEET_ENDINGS)}")
        claim_file(output, overwrite, model_paths(model))
        if detector.model.geometry:
            claim_file(output.with_suffix(".gif"), overwrite, model_paths(model))
    cards = [describe_model(each) for each in detector.models]
    if not as_json:
        for each in cards:
            each.pop("config", None)  # some 200 lines
    card = cards[0] if len(cards) == 1 else {"classes": cards}
    print(
        json.dumps(card, indent=2)
        if as_json
        else yaml.safe_dump(card, sort_keys=False, allow_unicode=True).strip()
    )
    if output:
        _draw(detector.model, output)
    elif not as_json:
        one_class = "--label NAME " * (len(cards) > 1)
        _log.info("Add %s-o model.png to draw the filters and deformation costs.", one_class)


def _draw(model: Model, sheet: Path) -> None:
    from dpm3d.io.records import writing_drawing
    from dpm3d.visualization.model_sheet import model_sheet
    from dpm3d.visualization.turntable import save_turntable

    with writing_drawing(sheet) as scratch:
        model_sheet(model).savefig(scratch)
    _log.info("Drew the filters and deformation costs in %s.", sheet)
    if model.geometry:
        with writing_drawing(turntable := sheet.with_suffix(".gif")) as scratch:
            save_turntable(model, model.geometry, scratch)
        _log.info("Drew the 3D parts in %s.", turntable)
