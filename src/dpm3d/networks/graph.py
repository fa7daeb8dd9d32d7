"""A small builder of ONNX graphs, and the weight quantisation that both networks use."""

from typing import Any

import numpy as np

from dpm3d.arrays import Array, Floats

PIXEL_MEAN, PIXEL_STD = np.array([[123.675, 116.28, 103.53], [58.395, 57.12, 57.375]], np.float32)
"""ImageNet's, which both networks were trained with."""

_WEIGHT_LEVELS = 64
"""Without VNNI, x86 sums two u8 × s8 products in 16 bits. Up to this size they cannot saturate."""
_CONTRIB = "com.microsoft"


class Graph:
    """Values are passed by name. An array given as an input becomes a constant."""

    def __init__(self) -> None:
        import onnx  # slow to import, and needed only until the graph is cached

        self._onnx = onnx
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def op(self, kind: str, *inputs: str | Array | np.generic, **attributes: object) -> str:
        """`kind` is an ONNX operator or, written as `ort.Name`, one of ONNX Runtime's own."""
        output, operator = f"value{len(self._nodes)}", kind.removeprefix("ort.")
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        domain = "" if operator == kind else _CONTRIB
        self._nodes.append(
            self._onnx.helper.make_node(operator, names, [output], None, None, domain, **attributes)  # type: ignore[arg-type]
        )
        return output

    def serialise(self, inputs: dict[str, type], outputs: list[str]) -> bytes:
        helper = self._onnx.helper
        typed = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), None)
            for name, dtype in inputs.items()
        ]
        results = [
            helper.make_tensor_value_info(name, self._onnx.TensorProto.FLOAT, None) for name in outputs
        ]
        graph = helper.make_graph(self._nodes, "dpm3d", typed, results, self._constants)
        opsets = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        return bytes(helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString())

    def _constant(self, value: Array | np.generic) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(self._onnx.numpy_helper.from_array(np.asarray(value), name))
        return name


def quantise(weights: Floats) -> tuple[Array, Floats]:
    """int8 weights, and the scale of each output channel. Those run along the first axis."""
    peaks = np.abs(weights).reshape(len(weights), -1).max(axis=1)
    scales = np.maximum(peaks / _WEIGHT_LEVELS, 1e-12).astype(np.float32)
    return np.rint(weights.T / scales).T.astype(np.int8), scales
