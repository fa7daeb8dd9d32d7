"""Bounding-box regression from the parts' positions, linear as in voc-release5."""

import numpy as np

from dpm3d.arrays import Array, Floats
from dpm3d.inference.hits import window_boxes
from dpm3d.model.compiled import PART_SIZE, CompiledModel
from dpm3d.model.model import Model
from dpm3d.structures import boxes


def regress_boxes(model: Model, compiled: CompiledModel, hits: Array, size: tuple[int, int]) -> Floats:
    """The hits' boxes, clipped to an image of this width and height."""
    clipped = boxes.clip(window_boxes(compiled, hits), *size)
    if model.box_weights is None:
        return clipped
    weights = model.box_weights[compiled.components["view"][hits["component"]]]
    deltas = np.einsum("ni,nic->nc", bbox_regression_features(model, compiled, hits, clipped), weights)
    return boxes.clip(boxes.apply_deltas(clipped, deltas), *size)


def bbox_regression_features(model: Model, compiled: CompiledModel, hits: Array, clipped: Floats) -> Floats:
    """The root's and each part's centre, relative to the clipped box's centre and size; then a 1.

    An interpolated view takes the anchors of the nearest view, whose weights it uses.
    """
    anchors = np.full((len(model.views), model.part_count, 2), np.nan)
    for index, view in enumerate(model.views):
        rows, columns, _ = model.weights.roots[view.root].shape
        for part in view.parts:
            anchors[index, part.part_id] = part.anchor[0] - columns, part.anchor[1] - rows
    parts = (
        anchors[compiled.components["view"][hits["component"]]]
        + PART_SIZE / 2
        + hits["displacements"][:, : model.part_count]
    )
    root = boxes.centres(window_boxes(compiled, hits)) - boxes.centres(clipped)
    centres = np.concatenate(
        [root[:, None], root[:, None] + parts * hits["stride"][:, None, None] / 2], axis=1
    )
    relative = np.nan_to_num(centres / np.maximum(boxes.sizes(clipped), 1)[:, None])
    return np.column_stack([relative.reshape(len(hits), 2 * model.part_count + 2), np.ones(len(hits))])
