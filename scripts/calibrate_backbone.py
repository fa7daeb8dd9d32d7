"""Measure the backbone's activation ranges and output axes on a folder of varied photos.

    python scripts/calibrate_backbone.py VOC2007/JPEGImages VOC2007/ImageSets/Main/train.txt

Saved models depend on the result, so a new calibration needs a new name in `resnet.NAME`.
"""

import sys
from pathlib import Path

import numpy as np
import safetensors.numpy

from dpm3d.io.images import read_image
from dpm3d.networks import resnet
from dpm3d.networks.graph import PIXEL_MEAN, Graph, quantise
from dpm3d.networks.session import open_session

PHOTOS, PHOTOS_FOR_RANGES, CELLS_PER_PHOTO = 400, 32, 100
ODD_SHARE = 0.2
"""Odd channels vary little, but only they tell left from right."""


class FloatLayers:
    """The backbone in float32, remembering every activation by name."""

    def __init__(self, graph):
        self.graph, self.activations = graph, {}

    def conv(self, name, x, kernel, bias, stride, relu):
        y = self.graph.op("Conv", x, kernel, bias, strides=[stride] * 2, pads=[kernel.shape[2] // 2] * 4)
        return self.activations.setdefault(name, self.graph.op("Relu", y) if relu else y)

    def max_pool(self, x):
        return self.graph.op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)

    def add_relu(self, name, x, y):
        return self.activations.setdefault(name, self.graph.op("Relu", self.graph.op("Add", x, y)))


def activation_ranges(photos):
    """The mean over photos of each activation's least and greatest value."""
    layers = FloatLayers(Graph())
    resnet.backbone(layers, "x", resnet.WEIGHTS.tensors())
    session = open_session(layers.graph.serialise({"x": np.float32}, list(layers.activations.values())))
    inputs = ((read_image(path) - PIXEL_MEAN.mean()).transpose(2, 0, 1)[None] for path in photos)
    extremes = [[(min(y.min(), 0), y.max()) for y in session.run(None, {"x": x})] for x in inputs]
    means = np.mean(extremes, axis=0).astype(np.float32)
    return {f"{name}.range": own for name, own in zip(layers.activations, means, strict=True)}


def paired_cells(session, rng, path):
    """For each stage, random cells of a photo and the same cells of its mirror image."""
    pixels = read_image(path)
    # At this width every stage's cells lie symmetrically.
    pixels = pixels[None, :, : (pixels.shape[1] - 1) // resnet.STRIDES[-1] * resnet.STRIDES[-1] + 1]
    upright, flipped = (session.run(None, {"pixels": x.copy()}) for x in (pixels, pixels[:, :, ::-1]))
    pairs = (np.stack([a, b[:, :, ::-1]], axis=3) for a, b in zip(upright, flipped, strict=True))
    return [rng.choice(pair.reshape(-1, *pair.shape[3:]), CELLS_PER_PHOTO) for pair in pairs]


def mirror_axes(photos, ranges):
    """Eigenvectors of the covariance between a cell and its mirror image's, from both ends of the spectrum.

    A positive eigenvalue is variance that mirroring keeps, and a negative one variance that it negates.
    """
    graph, rng = Graph(), np.random.default_rng(0)
    roots = [graph.op("Sqrt", graph.op("Cast", x, to=1)) for x, *_ in resnet.int8_stages(graph, ranges)]
    session = open_session(graph.serialise({"pixels": np.uint8}, roots))
    stages = map(np.vstack, zip(*(paired_cells(session, rng, path) for path in photos), strict=True))
    tensors = {}
    for stride, channels, pairs in zip(resnet.STRIDES, resnet.CHANNELS, stages, strict=True):
        mean = pairs.mean(axis=(0, 1))
        upright, flipped = (pairs - mean).swapaxes(0, 1)
        values, vectors = np.linalg.eigh((cross := upright.T @ flipped) + cross.T)
        odd = round(ODD_SHARE * channels)
        kept = np.r_[-1 : odd - channels - 1 : -1, :odd]
        fidelity = np.abs(values[kept]).sum() / 2 / np.square(upright @ vectors[:, kept]).sum()
        print(f"Stride {stride}: {(values[kept] < 0).sum()} odd channels, mirror correlation {fidelity:.3f}")
        axes, scales = quantise(vectors.T[kept])
        tensors[f"{stride}.axes"], tensors[f"{stride}.scales"] = np.ascontiguousarray(axes.T), scales
        tensors[f"{stride}.offsets"] = (-mean @ axes.T * scales).astype(np.float32)
        tensors[f"{stride}.odd"] = values[kept] < 0
    return tensors


if __name__ == "__main__":
    folder, listing = map(Path, sys.argv[1:])
    photos = [folder / f"{name}.jpg" for name in listing.read_text().split()[:PHOTOS]]
    ranges = activation_ranges(photos[:PHOTOS_FOR_RANGES])
    safetensors.numpy.save_file(ranges | mirror_axes(photos, ranges), resnet.CALIBRATION)
