"""RoI features: each box is cropped, warped to a fixed grid of cells, and reduced to the MLP's inputs."""

import math
from typing import NamedTuple

import numpy as np

from dpm3d.arrays import Array, Floats, Mask
from dpm3d.features.colours import cell_colours
from dpm3d.features.gradients import gradients_of
from dpm3d.features.hog import CHANNELS, Hog, histograms
from dpm3d.features.patches import mirrored
from dpm3d.features.planar_image import PlanarImage
from dpm3d.model.refiner_weights import CROP_CHANNELS, CropPca, Kind
from dpm3d.runtime.scratch import borrowed_scratch
from dpm3d.runtime.simd.matmul import product
from dpm3d.structures import boxes

QUANTIZATION_SCALE = 24
"""Inputs are stored in 8 bits, with this many quantisation levels to about one standard deviation."""
_CONTEXT = 1.15
"""The cells span this many times the box."""
_HOG_CELL = 6
_MIRROR_ORDER = np.r_[Hog.mirror_order, CHANNELS : CROP_CHANNELS["hog"]]
_NEAR_EDGE = 0.2
"""A side counts as at the image's edge within this fraction of the box's size."""
_BOX_FEATURE_SCALE = 3
"""Scales up the five box features, which the two thousand other inputs would otherwise swamp."""
_BATCH = 32
_WHITENING = 0.25
"""Each principal component is divided by its variance to this power. Full whitening would be 0.5."""


class _Layout(NamedTuple):
    cells: int
    kept: int
    """Channels of a cell after projection."""


_LAYOUTS = {"hog": _Layout(cells=120, kept=16), "deep": _Layout(cells=48, kept=64)}


class Cropper:
    """Cuts crops from one image, taking large ones from halved copies."""

    def __init__(self, planar: PlanarImage) -> None:
        self.size = planar.width, planar.height
        self._octaves = [planar]

    def inputs(self, encoding: CropPca, rois: Floats, flipped: Mask) -> Array:
        """(N × K, inputs) int8: K crops of each of N boxes, mirrored where `flipped`, (N, K), says so."""
        inputs = [np.empty((0, encoding.inputs), np.int8)]
        for start in range(0, len(rois), _BATCH):
            batch = rois[start : start + _BATCH], flipped[start : start + _BATCH]
            cells = self.cells(encoding.kind, encoding.grid, *batch)
            cells -= encoding.mean
            pieces = (
                product(cells.reshape(-1, cells.shape[2]), encoding.axes).reshape(len(cells), -1),
                np.einsum("ncd->nd", cells) * (encoding.scales / cells.shape[1]),
                self._box_features(*batch),
            )
            scaled = np.hstack(pieces, dtype=np.float32) * QUANTIZATION_SCALE
            inputs.append(np.rint(scaled).clip(-127, 127).astype(np.int8))
        return np.vstack(inputs)

    def cells(self, kind: Kind, grid: tuple[int, int], rois: Floats, flipped: Mask) -> Floats:
        """(N × K, cells, channels) for at least one box."""
        if kind == "deep":
            from dpm3d.inference.refiner import network  # it imports torch

            crops = self._crops(rois, np.array(grid) * network.CELL, _CONTEXT)
            pixels = np.stack([crop.pixels() for crop in crops]).repeat(flipped.shape[1], axis=0)
            pixels[flipped.ravel()] = pixels[flipped.ravel(), :, ::-1]
            return network.cells_of(pixels)
        padded = np.add(grid, 2)  # HOG drops the outermost cells
        crops = self._crops(rois, padded * _HOG_CELL, _CONTEXT * padded / grid)
        cells = np.empty((len(crops), grid[1], grid[0], CROP_CHANNELS[kind]), np.float32)
        with borrowed_scratch() as scratch:
            for crop, out in zip(crops, cells, strict=True):
                out[..., :CHANNELS] = histograms(gradients_of(crop, scratch), _HOG_CELL, scratch)
                cell_colours(crop.samples, _HOG_CELL, out[..., CHANNELS:])
        cells = cells.repeat(flipped.shape[1], axis=0)
        cells[flipped.ravel()] = mirrored(cells[flipped.ravel()], _MIRROR_ORDER)
        return cells.reshape(len(cells), -1, CROP_CHANNELS[kind])

    def _crops(self, rois: Floats, size: Array, growth: Floats | float) -> list[PlanarImage]:
        spans = np.maximum(boxes.sizes(rois), 1) * growth
        halvings = np.log2(spans / size).min(axis=1).clip(0, math.log2(min(self.size))).astype(int)
        while len(self._octaves) <= halvings.max():
            last = self._octaves[-1]
            width, height = (last.width + 1) // 2, (last.height + 1) // 2
            self._octaves.append(last.resampled((0, 0, 2 * width, 2 * height), width, height))
        regions = boxes.from_centres(boxes.centres(rois), spans) / 2.0 ** halvings[:, None]
        width, height = size.tolist()
        return [
            self._octaves[octave].resampled(region, width, height)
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


def grid_for(kind: Kind, objects: Floats) -> tuple[int, int]:
    """Columns and rows that suit the median aspect ratio of these boxes."""
    aspect = np.median(np.divide(*boxes.sizes(objects).T)).clip(1 / 2, 2)
    columns = round(math.sqrt(_LAYOUTS[kind].cells * aspect))
    return columns, round(_LAYOUTS[kind].cells / columns)


def fit_crop_pca(kind: Kind, grid: tuple[int, int], cells: Floats) -> CropPca:
    """The PCA of sample cells, (N, cells, channels)."""
    flat = cells.reshape(-1, cells.shape[2])
    variances, axes = np.linalg.eigh(np.cov(flat.T))
    kept = slice(-_LAYOUTS[kind].kept, None)
    variances = np.maximum(variances[kept], 1e-6)
    gains = variances**-_WHITENING
    axes = axes[:, kept] * gains / np.sqrt(np.mean(variances * gains**2))
    scales = np.full(flat.shape[1], 1 / max(np.sqrt(flat.var(axis=0).mean()), 1e-3))
    return CropPca(kind, grid, *(array.astype(np.float32) for array in (flat.mean(axis=0), axes, scales)))
