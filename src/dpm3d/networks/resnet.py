"""The network behind deep pyramid features: the ResNet-50 backbone of DETR, in int8.

Stages 2 to 4 are its outputs. Each cell is square-rooted, projected on fixed axes and scaled to unit length.
The axes are chosen so that mirroring an image nearly keeps a channel (even) or negates it (odd). They and the
activations' ranges ship with dpm3d, so every user gets the same features.
"""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise, product
from typing import Any, Protocol

import numpy as np
import safetensors.numpy

from dpm3d.arrays import Array, Floats, Mask, Pixels
from dpm3d.networks.graph import PIXEL_MEAN, PIXEL_STD, Graph, quantise
from dpm3d.networks.hub import Pretrained
from dpm3d.networks.session import ASSETS, Network

WEIGHTS = Pretrained(
    "facebook/detr-resnet-50",
    "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b",
    "830f5e2eeaada8c8c8281779dcc8ab12833972eb8514ed0a35be6c1d4420ad81",
    megabytes=167,
)
NAME = f"{WEIGHTS.repository}@{WEIGHTS.revision} int8"
"""As model files name it."""
CALIBRATION = ASSETS / "resnet.safetensors"
STRIDES = (8, 16, 32)
"""Of the outputs. Cell i of an output is centred on pixel `i * stride`."""
CHANNELS = (64, 160, 256)

_BLOCKS = (3, 4, 6, 3)
_PREFIX = "model.backbone.conv_encoder.model."
_TILE, _HALO = 1792, 128
"""A larger image goes through in overlapping tiles, which bounds the memory."""


def stage_maps(pixels: Pixels, is_excerpt: bool = False) -> list[Floats]:
    """(rows, columns, channels) at each of `STRIDES`.

    Zero padding tells the network where a picture ends. An excerpt, such as a rendering, stands for a piece
    of a larger scene, so its edges are repeated instead. Otherwise a model learns to look for a frame.
    """
    network = EXCERPT_NETWORK if is_excerpt else NETWORK
    height, width, _ = pixels.shape
    maps = [
        np.empty((-(-height // stride), -(-width // stride), channels), np.float32)
        for stride, channels in zip(STRIDES, CHANNELS, strict=True)
    ]
    for (top, bottom), (left, right) in product(_tile_spans(height), _tile_spans(width)):
        y, x = max(top - _HALO, 0), max(left - _HALO, 0)
        outputs = network(pixels=np.ascontiguousarray(pixels[None, y : bottom + _HALO, x : right + _HALO]))
        for stride, whole, [tile] in zip(STRIDES, maps, outputs, strict=True):
            target = whole[top // stride : bottom // stride, left // stride : right // stride]
            target[:] = tile[(top - y) // stride :, (left - x) // stride :][: len(target), : target.shape[1]]
    return maps


def odd_channels() -> Mask:
    """Which of the outputs' channels, joined, change sign in a mirrored image."""
    calibration = safetensors.numpy.load_file(CALIBRATION)
    return np.concatenate([calibration[f"{stride}.odd"] for stride in STRIDES])


def _tile_spans(length: int) -> list[tuple[int, int]]:
    """Nearly equal, and aligned on the coarsest stride."""
    cells, tiles = -(-length // STRIDES[-1]), -(-length // _TILE)
    return list(pairwise(tile * cells // tiles * STRIDES[-1] for tile in range(tiles + 1)))


class Layers(Protocol):
    """The backbone's operations in one number format. `name` identifies the result."""

    def conv(self, name: str, x: Any, kernel: Floats, bias: Floats, stride: int, relu: bool) -> Any: ...
    def max_pool(self, x: Any) -> Any: ...
    def add_relu(self, name: str, x: Any, y: Any) -> Any: ...


def backbone(layers: Layers, x: Any, tensors: Mapping[str, Array]) -> list[Any]:
    """Stages 2 to 4, from pixels less their mean."""

    def conv(name: str, norm: str, x: Any, stride: int = 1, relu: bool = True) -> Any:
        scale, shift, mean, variance = (
            tensors[f"{_PREFIX}{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        gain = scale / np.sqrt(variance + np.float32(1e-5))
        kernel = tensors[f"{_PREFIX}{name}.weight"] * gain[:, None, None, None]
        kernel = kernel / PIXEL_STD[:, None, None] if name == "conv1" else kernel
        return layers.conv(name, x, kernel, shift - gain * mean, stride, relu)

    x, stages = layers.max_pool(conv("conv1", "bn1", x, stride=2)), []
    for stage, blocks in enumerate(_BLOCKS, 1):
        for block in range(blocks):
            name, stride = f"layer{stage}.{block}", 2 if block == 0 and stage > 1 else 1
            y = conv(f"{name}.conv1", f"{name}.bn1", x)
            y = conv(f"{name}.conv2", f"{name}.bn2", y, stride)
            y = conv(f"{name}.conv3", f"{name}.bn3", y, relu=False)
            if block == 0:
                x = conv(f"{name}.downsample.0", f"{name}.downsample.1", x, stride, relu=False)
            x = layers.add_relu(name, x, y)
        stages.append(x)
    return stages[1:]


_Quantised = tuple[str, np.float32, np.uint8]
"""A channels-last uint8 value, with its scale and zero point."""


class Int8Layers:
    def __init__(self, graph: Graph, calibration: Mapping[str, Array], repeats_edges: bool) -> None:
        self._graph, self._calibration, self._repeats_edges = graph, calibration, repeats_edges

    def conv(
        self, name: str, x: _Quantised, kernel: Floats, bias: Floats, stride: int, relu: bool
    ) -> _Quantised:
        levels, scales = quantise(kernel)
        steps = np.rint(bias / (scales * x[1])).clip(-1e9, 1e9).astype(np.int32)
        output, weights = self._format(name), (levels, scales, np.zeros(len(scales), np.int8))
        pad = kernel.shape[2] // 2
        if pad and self._repeats_edges:
            x, pad = (self._graph.op("Pad", x[0], np.array([0, pad, pad, 0] * 2), mode="edge"), *x[1:]), 0
        window = {"strides": [stride] * 2, "pads": [pad] * 4, "channels_last": 1}
        return self._graph.op("ort.QLinearConv", *x, *weights, *output, steps, **window), *output

    def max_pool(self, x: _Quantised) -> _Quantised:
        return self._graph.op("ort.NhwcMaxPool", x[0], kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4), *x[
            1:
        ]

    def add_relu(self, name: str, x: _Quantised, y: _Quantised) -> _Quantised:
        return self._graph.op("ort.QLinearAdd", *x, *y, *self._format(name)), *self._format(name)

    def _format(self, name: str) -> tuple[np.float32, np.uint8]:
        """A range that starts at 0 makes saturation do the ReLU."""
        low, high = self._calibration[f"{name}.range"]
        scale = np.float32((high - low) / 255)
        return scale, np.uint8(round(float(-low / scale)))


def int8_stages(
    graph: Graph, calibration: Mapping[str, Array], repeats_edges: bool = False
) -> list[_Quantised]:
    pixels = "pixels", np.float32(1), np.uint8(round(float(PIXEL_MEAN.mean())))
    return backbone(Int8Layers(graph, calibration, repeats_edges), pixels, WEIGHTS.tensors())


def _build(repeats_edges: bool) -> bytes:
    graph, calibration, outputs = Graph(), safetensors.numpy.load_file(CALIBRATION), []
    root_step, zero = np.float32(255**-0.5), np.uint8(0)
    for stride, (levels, *_) in zip(STRIDES, int8_stages(graph, calibration, repeats_edges), strict=True):
        roots = graph.op("Sqrt", graph.op("DequantizeLinear", levels, np.float32(1), zero))
        roots = graph.op("QuantizeLinear", roots, root_step, zero)
        axes, scales, offsets = (calibration[f"{stride}.{part}"] for part in ("axes", "scales", "offsets"))
        projected = graph.op("ort.MatMulIntegerToFloat", roots, axes, root_step, scales, "", "", offsets)
        outputs.append(graph.op("LpNormalization", projected))
    return graph.serialise({"pixels": np.uint8}, outputs)


NETWORK = Network("resnet", partial(_build, repeats_edges=False))
EXCERPT_NETWORK = Network("resnet-excerpt", partial(_build, repeats_edges=True))
