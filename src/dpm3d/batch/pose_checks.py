"""Before a batch runs: will its poses be what the user asked for?"""

import logging

from dpm3d.datasets import Dataset
from dpm3d.datasets.formats import bop
from dpm3d.detector import Detector, SearchOptions
from dpm3d.errors import InputError

_log = logging.getLogger(__name__)


def check_pose_inputs(
    detector: Detector, options: SearchOptions, pictures: Dataset, format: str | None
) -> None:
    lengths, camera = detector.lengths(options.get("length")), options.get("camera")
    has_camera = camera is not None or any(picture.calibration for picture in pictures)
    if camera is not None and (sizeless := [label for label in detector.labels if label not in lengths]):
        _log.warning("No position for %s, of unknown size; --length gives one.", ", ".join(sizeless))
    if options.get("length") and not has_camera:
        _log.warning("A length gives no position without --camera.")
    if format != "bop":
        return
    for model in detector.models:
        if not (has_camera and model.label in lengths and model.shape and model.shape.mesh):
            raise InputError("BOP results need a camera, and a model of one mesh with --mesh-unit")
        bop.object_id(model.label)
    for picture in pictures:
        bop.picture_ids(picture)
