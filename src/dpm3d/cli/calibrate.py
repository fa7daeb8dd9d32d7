"""`dpm3d calibrate`: give an imported model the cascade that `--fast` needs."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from dpm3d.cli import options
from dpm3d.errors import InputError

_log = logging.getLogger(__name__)


def calibrate(
    model: Annotated[str, Argument(metavar="MODEL", help="A voc-release5 .mat, or a model file.")],
    data: Annotated[Path, Argument(metavar="DATA", help="Pictures labelled with the model's objects.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The model file to write.")],
    split: Annotated[
        str | None, Option(help="The split to learn from.", show_default="its standard training split")
    ] = None,
    seed: Annotated[int, Option(min=0, help="Picks the objects that are sampled.")] = 0,
    overwrite: options.Overwrite = False,
    threads: options.Threads = None,
) -> None:
    """Learn the thresholds of --fast for an imported model.

    Models from `dpm3d train` already have them, or on deep features need none.

    \b
    dpm3d calibrate car_final.mat VOC2007 -o car.safetensors
    """
    from dpm3d.datasets import load_split
    from dpm3d.detector import load, model_paths
    from dpm3d.io.overwriting import claim_file
    from dpm3d.io.records import record_output
    from dpm3d.training.postfit import cascade_thresholds

    detector = load(model)
    if output.suffix.lower() != ".safetensors":
        raise InputError(f"{output}: end the model's name with .safetensors")
    claim_file(output, overwrite, [*model_paths(model), data])
    dataset = load_split(data, "train", split)
    cascade_thresholds.calibrate(detector, dataset, seed=seed, threads=threads).save(output)
    record_output(output)
    _log.info("Wrote %s, which --fast can search with.", output)
