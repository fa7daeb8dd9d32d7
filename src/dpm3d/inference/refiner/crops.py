"""RoI features: each box is cropped, warped to a fixed grid of cells, and reduced to the MLP's inputs."""

import math

import numpy as np

from dpm3d.arrays import Array, Floats, Ints, Mask, Pixels
from dpm3d.features.colours import COLOUR_CHANNELS, cell_colours
from dpm3d.features.deep import DeepFeatures
from dpm3d.features.extractor import Extractor
from dpm3d.features.gradients import gradients_of
from dpm3d.features.hog import CHANNELS, Hog, histograms
from dpm3d.features.input_image import InputImage
from dpm3d.features.patches import mirrored
from dpm3d.features.planar_image import PlanarImage
from dpm3d.model.refiner_weights import CropPca, CropSource, input_count
from dpm3d.networks import dinov2
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.runtime.simd.matmul import product
from dpm3d.structures import boxes

QUANTIZATION_SCALE = 24
"""Inputs are stored in 8 bits, with this many quantisation levels to about one standard deviation."""
_CONTEXT = 1.15
"""The cells span this many times the box."""
_PYRAMID_CONTEXT = 1.5
_HOG_CELL = 6
_MIRROR_ORDER = np.r_[Hog.mirror_order, CHANNELS : CHANNELS + COLOUR_CHANNELS]
_NEAR_EDGE = 0.2
"""A side counts as at the image's edge within this fraction of the box's size."""
_BOX_FEATURE_SCALE = 3
"""Scales up the five box features, which the two thousand other inputs would otherwise swamp."""
_BATCH = 32


def quantised(inputs: Floats) -> Array:
    return np.rint(inputs * QUANTIZATION_SCALE).clip(-127, 127).astype(np.int8)


class Cropper:
    """Cuts crops from one image, taking large ones from halved copies."""

    def __init__(self, image: InputImage, features: Extractor) -> None:
        """`features` are the model's, which the "pyramid" source pools."""
        self.size, self._image, self._features = image.size, image, features

    def inputs(self, encodings: tuple[CropPca, ...], rois: Floats, flipped: Mask) -> Array:
        """(N × K, inputs) int8: K crops of each of N boxes, mirrored where `flipped`, (N, K), says so."""
        inputs = [np.empty((0, input_count(encodings)), np.int8)]
        for start in range(0, len(rois), _BATCH):
            batch, pieces = (rois[start : start + _BATCH], flipped[start : start + _BATCH]), []
            for encoding in encodings:
                cells = self.cells(encoding.source, encoding.grid, *batch)
                cells -= encoding.mean
                pieces.append(
                    product(cells.reshape(-1, cells.shape[2]), encoding.axes).reshape(len(cells), -1)
                )
                pieces.append(np.einsum("ncd->nd", cells) * (encoding.scales / cells.shape[1]))
            inputs.append(quantised(np.hstack([*pieces, self._box_features(*batch)], dtype=np.float32)))
        return np.vstack(inputs)

    def cells(self, source: CropSource, grid: tuple[int, int], rois: Floats, flipped: Mask) -> Floats:
        """(N × K, cells, channels) for at least one box."""
        if source == "dinov2 int8" or source == "dinov2 float32":
            return self._tokens("int8" if source == "dinov2 int8" else "float32", grid, rois, flipped)
        cells, mirror_order = self._hog(grid, rois) if source == "hog" else self._pooled(grid, rois)
        cells = cells.repeat(flipped.shape[1], axis=0)
        cells[flipped.ravel()] = mirrored(cells[flipped.ravel()], mirror_order)
        return cells.reshape(len(cells), -1, len(mirror_order))

    def network_input(self, crop: Pixels, roi: Floats) -> Pixels:
        """What DINOv2 sees of a box's crop. Training overrides this to augment it."""
        return crop

    def _hog(self, grid: tuple[int, int], rois: Floats) -> tuple[Floats, Ints]:
        padded = np.add(grid, 2)  # HOG drops the outermost cells
        crops = self._crops(rois, padded * _HOG_CELL, _CONTEXT * padded / grid)
        cells = np.empty((len(crops), grid[1], grid[0], len(_MIRROR_ORDER)), np.float32)
        with borrowed_scratch() as scratch:
            for crop, out in zip(crops, cells, strict=True):
                out[..., :CHANNELS] = histograms(gradients_of(crop, scratch), _HOG_CELL, scratch)
                cell_colours(crop.samples, _HOG_CELL, out[..., CHANNELS:])
        return cells, _MIRROR_ORDER

    def _pooled(self, grid: tuple[int, int], rois: Floats) -> tuple[Floats, Ints]:
        assert isinstance(self._features, DeepFeatures)
        order = self._features.map_mirror_order
        regions = boxes.from_centres(boxes.centres(rois), boxes.sizes(rois) * _PYRAMID_CONTEXT)
        return np.stack(
            [self._features.pooled(self._image, box, *grid, len(order)) for box in regions]
        ), order

    def _tokens(
        self, precision: dinov2.Precision, grid: tuple[int, int], rois: Floats, flipped: Mask
    ) -> Floats:
        warped = self._crops(rois, np.array(grid) * dinov2.PATCH, _CONTEXT)
        crops = (self.network_input(crop.pixels(), roi) for crop, roi in zip(warped, rois, strict=True))
        return np.stack(
            [
                dinov2.tokens_of(crop[:, ::-1] if flip else crop, precision)
                for crop, flips in zip(crops, flipped, strict=True)
                for flip in flips
            ]
        )

    def _crops(self, rois: Floats, size: Array, growth: Floats | float) -> list[PlanarImage]:
        spans = np.maximum(boxes.sizes(rois), 1) * growth
        halvings = np.log2(spans / size).min(axis=1).clip(0, math.log2(min(self.size))).astype(int)
        regions = boxes.from_centres(boxes.centres(rois), spans) / 2.0 ** halvings[:, None]
        width, height = size.tolist()
        return [
            self._image.halved(octave).resampled(region, width, height)
            for octave, region in zip(halvings.tolist(), regions.tolist(), strict=True)
        ]

    def _box_features(self, rois: Floats, flipped: Mask) -> Floats:
        rois, flipped = rois.repeat(flipped.shape[1], axis=0), flipped.ravel()
        sizes = np.maximum(boxes.sizes(rois), 1)
        margins = np.hstack([rois[:, :2], self.size - rois[:, 2:]]) / np.tile(sizes, 2)
        margins[flipped] = margins[flipped][:, [2, 1, 0, 3]]
        at_edge = (1 - margins / _NEAR_EDGE).clip(0, 1)
        return (
            np.column_stack([np.log(sizes[:, 0] / sizes[:, 1]), at_edge]).astype(np.float32)
            * _BOX_FEATURE_SCALE
        )
