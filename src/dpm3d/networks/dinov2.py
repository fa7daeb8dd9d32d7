"""The network behind the deep refiner: DINOv2-small, whose tokens describe a crop."""

from collections.abc import Mapping
from functools import cache, partial
from typing import Literal, get_args

import numpy as np

from dpm3d.arrays import Array, Floats, Pixels
from dpm3d.networks.graph import PIXEL_MEAN, PIXEL_STD, Graph, quantise
from dpm3d.networks.hub import Pretrained
from dpm3d.networks.session import Network

Precision = Literal["int8", "float32"]

WEIGHTS = Pretrained(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
    megabytes=88,
)
NAME = f"{WEIGHTS.repository}@{WEIGHTS.revision}"
"""As model files name it, before its precision."""
PATCH = 14
_LAYERS = (6, 9, 12)
"""Early layers know where edges are, and late ones what the object is."""
WIDTH, _HEADS, _TRAINED_GRID = 384, 6, 37
CHANNELS = len(_LAYERS) * WIDTH


def tokens_of(crop: Pixels, precision: Precision) -> Floats:
    """(patches, CHANNELS), row by row, from a crop that is a whole number of patches each way.

    Crops go through one at a time, because dynamic quantisation would make each depend on its batch.
    """
    rows, columns = crop.shape[0] // PATCH, crop.shape[1] // PATCH
    patches = crop.reshape(rows, PATCH, columns, 3 * PATCH).swapaxes(1, 2).reshape(1, rows * columns, -1)
    return NETWORKS[precision](patches=patches, positions=_positions(rows, columns))[0][0, 1:]


@cache
def _positions(rows: int, columns: int) -> Floats:
    [planes] = POSITIONS(size=np.array([1, WIDTH, rows, columns]))
    return np.ascontiguousarray(planes.reshape(WIDTH, -1).T)


def _build_positions() -> bytes:
    """The position embeddings, interpolated to another grid as the network's authors do."""
    table = WEIGHTS.tensors()["embeddings.position_embeddings"][0, 1:]
    graph, planes = Graph(), table.T.reshape(1, WIDTH, _TRAINED_GRID, _TRAINED_GRID)
    size = graph.op("Reshape", "size", np.array([planes.ndim]))  # Resize needs its length to be known
    return graph.serialise({"size": np.int64}, [graph.op("Resize", planes, "", "", size, mode="cubic")])


class _Transformer:
    def __init__(self, graph: Graph, tensors: Mapping[str, Array], precision: Precision) -> None:
        self._op, self._tensors, self._precision = graph.op, tensors, precision

    def embed(self, patches: str, positions: str) -> str:
        kernel, bias = self._layer("embeddings.patch_embeddings.projection")
        kernel = kernel.transpose(0, 2, 3, 1) / PIXEL_STD
        bias = bias - (kernel * PIXEL_MEAN).sum(axis=(1, 2, 3))
        tokens = self._op("MatMul", self._op("Cast", patches, to=1), kernel.reshape(WIDTH, -1).T)
        first = self._tensors["embeddings.cls_token"] + self._tensors["embeddings.position_embeddings"][:, :1]
        return self._op("Concat", first, self._op("Add", self._op("Add", tokens, bias), positions), axis=1)

    def block(self, x: str, name: str) -> str:
        normed = self._norm(x, f"{name}.norm1")
        projections = [
            self._layer(f"{name}.attention.attention.{part}") for part in ("query", "key", "value")
        ]
        joined = self._linear(normed, *map(np.concatenate, zip(*projections, strict=True)))
        starts = np.arange(4)[:, None] * WIDTH
        query, key, value = (
            self._op("Slice", joined, *starts[at : at + 2], np.array([2])) for at in range(3)
        )
        attended = self._op("ort.MultiHeadAttention", query, key, value, num_heads=_HEADS)
        x = self._residual(x, attended, f"{name}.attention.output.dense", f"{name}.layer_scale1")
        hidden = self._linear(self._norm(x, f"{name}.norm2"), *self._layer(f"{name}.mlp.fc1"))
        return self._residual(x, self._op("ort.Gelu", hidden), f"{name}.mlp.fc2", f"{name}.layer_scale2")

    def _norm(self, x: str, layer: str) -> str:
        return self._op("LayerNormalization", x, *self._layer(layer), epsilon=1e-6)

    def _residual(self, x: str, branch: str, layer: str, layer_scale: str) -> str:
        (matrix, bias), gain = self._layer(layer), self._tensors[f"{layer_scale}.lambda1"]
        return self._op("Add", x, self._linear(branch, matrix * gain[:, None], bias * gain))

    def _linear(self, x: str, matrix: Floats, bias: Floats) -> str:
        if self._precision == "float32":
            return self._op("Add", self._op("MatMul", x, matrix.T), bias)
        levels, scales = quantise(matrix)
        return self._op("ort.DynamicQuantizeMatMul", x, levels.T, scales, "", bias)

    def _layer(self, name: str) -> tuple[Floats, Floats]:
        return self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]


def _build(precision: Precision) -> bytes:
    graph = Graph()
    transformer = _Transformer(graph, WEIGHTS.tensors(), precision)
    x, outputs = transformer.embed("patches", "positions"), []
    for layer in range(_LAYERS[-1]):
        x = transformer.block(x, f"encoder.layer.{layer}")
        if layer + 1 in _LAYERS:
            outputs.append(graph.op("LayerNormalization", x, np.ones(WIDTH, np.float32)))
    return graph.serialise(
        {"patches": np.uint8, "positions": np.float32}, [graph.op("Concat", *outputs, axis=2)]
    )


POSITIONS = Network("dinov2-positions", _build_positions)
NETWORKS = {
    precision: Network(f"dinov2-{precision}", partial(_build, precision)) for precision in get_args(Precision)
}
