"""The feature vector of a hit: ψ of Pepik eq. 3, 7 and 10, whose product with the weights is its score."""

import numpy as np

from dpm3d.arrays import Array, Floats, Ints
from dpm3d.features.patches import copy_run
from dpm3d.features.pyramid import Level
from dpm3d.inference.kernels.distance_transform import Planes
from dpm3d.model.compiled import PART_SIZE
from dpm3d.model.compiler import component_parts, root_corner
from dpm3d.model.interpolation import InterpolatedView
from dpm3d.model.model import Model
from dpm3d.model.projection import mirror_signs
from dpm3d.runtime.jit import kernel
from dpm3d.runtime.simd import cursor
from dpm3d.training.svm.blocks import BIAS_GAIN, DEFORMATION_GAINS, SMALL, Blocks
from dpm3d.training.svm.examples import SparseVector

_ROOT = -1
_PATCH = np.dtype([(name, "i8") for name in ("part_id", "x", "y", "width", "height", "mirrored")])
"""A rectangle of cells relative to a hit's position, on the part features' grid or the root features'."""


class ComponentFeatures:
    """Makes the feature vectors of one mixture component's hits."""

    def __init__(self, model: Model, interpolated: InterpolatedView, blocks: Blocks) -> None:
        self._order = np.asarray(model.features.mirror_order, np.int64)
        parts = component_parts(model, interpolated)
        deformations, biases, priors, filters, patches = [], [], [], [], []
        for index, weight in interpolated.weights:
            view = model.views[index]
            rows, columns, _ = model.weights.roots[view.root].shape
            biases.append((blocks.biases[view.root], SMALL, weight * BIAS_GAIN))
            priors.append((blocks.priors[view.root], SMALL, weight))
            filters.append((blocks.roots[view.root], rows * columns * len(self._order), weight))
            patches.append((_ROOT, *root_corner(model, view), columns, rows, view.mirrored))
        for part in parts:
            deformations.append((blocks.deformations[part.sources[0][1].deformation], SMALL, part.presence))
            for view, source, weight in part.sources:
                filters.append(
                    (blocks.filters[source.filter], PART_SIZE * PART_SIZE * len(self._order), weight)
                )
                patches.append((part.part_id, *part.anchor, PART_SIZE, PART_SIZE, view.mirrored))
        in_order = *deformations, *biases, *priors, *filters
        self._starts, self._lengths, self._gains = map(np.array, zip(*in_order, strict=True))
        self._patches = np.array(patches, _PATCH)
        self.size, self._root_count = self._lengths.sum(), len(biases)
        self._part_ids = np.array([part.part_id for part in parts], int)
        length = model.weights.deformations.shape[1]
        lifts = [
            part.deformation.lift
            * np.where(part.sources[0][1].flipped, mirror_signs(length), 1)[: length // 2, None]
            for part in parts
        ]
        self._lifts = np.reshape(lifts, (len(parts), length // 2, 3))

    def of(self, level: Level, hit: Array) -> SparseVector:
        values = np.zeros(self.size, np.float32)
        parts, axes, _ = self._lifts.shape
        small_blocks = values[: (parts + 2 * self._root_count) * SMALL].reshape(-1, SMALL)
        displacements = hit["displacements"][self._part_ids]
        moves = np.einsum("pij,pj->pi", self._lifts[..., :2], displacements) + self._lifts[..., 2]
        small_blocks[:parts, : 2 * axes] = -np.hstack([moves, moves**2]) * DEFORMATION_GAINS[2 * axes]
        small_blocks[parts:, 0] = np.repeat([1, level.is_first_octave], self._root_count)
        x, y, cells = int(hit["x"]), int(hit["y"]), values[small_blocks.size :]
        _copy_patches(
            (*level.root_features,),
            (*level.part_features,),
            self._patches,
            x,
            y,
            hit["displacements"],
            self._order,
            cells,
        )
        return SparseVector(self._starts, self._lengths, self._gains, values)


@kernel
def _copy_patches(
    root_features: Planes,
    part_features: Planes,
    patches: Array,
    x: int,
    y: int,
    displacements: Ints,
    order: Ints,
    out: Floats,
) -> None:
    """Write the patches one after another, each as the stored filter sees it."""
    depth, row_out = len(order), cursor(out)
    spare = np.empty(patches["width"].max() * depth, np.float32)
    for patch in patches:
        if patch.part_id == _ROOT:
            (cells, grid_x, grid_y), left, top = root_features, x, y
        else:
            (cells, grid_x, grid_y) = part_features
            left, top = 2 * x + displacements[patch.part_id, 0], 2 * y + displacements[patch.part_id, 1]
        for row in range(top + patch.y - grid_y, top + patch.y - grid_y + patch.height):
            target = cursor(spare) if patch.mirrored else row_out
            copy_run(cursor(cells), cells.shape, left + patch.x - grid_x, row, patch.width, target)
            for column in range(patch.width if patch.mirrored else 0):
                for channel in range(depth):
                    row_out[column * depth + channel] = target[
                        (patch.width - 1 - column) * depth + order[channel]
                    ]
            row_out = row_out + patch.width * depth
