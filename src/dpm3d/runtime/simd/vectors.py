"""Vectors of float32 lanes with the usual operators. A scalar operand is broadcast."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import lower_builtin, models, register_model, type_callable

from dpm3d.runtime.jit import intrinsic

type Vector = Any

MOST_LANES = 16
_CPU_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
LANES = MOST_LANES if "+avx512f" in _CPU_FEATURES.split(",") else 8
"""Of the CPU that Numba compiles for. On NEON and SSE a vector takes two registers."""
_HALVINGS = [LANES >> step for step in range(1, LANES.bit_length())]

_INDEX = ir.IntType(32)


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, element: Any, lanes: int) -> None:
        self.lanes = lanes
        self.ir_type = ir.VectorType(element, lanes)
        super().__init__(f"vector({element} x {lanes})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.ir_type)


_FULL = VectorType(ir.FloatType(), LANES)
_FOUR = VectorType(ir.FloatType(), 4)
_MASK = VectorType(ir.IntType(1), LANES)


def _shuffle(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(lanes)), lanes))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: VectorType) -> Any:
    if isinstance(kind, VectorType):
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(vector.ir_type(ir.Undefined), number, _INDEX(0))
    return _shuffle(builder, first, first, [0] * vector.lanes)


def _lanewise(function: Any, emit: Callable[..., Any], result: VectorType | None = None) -> None:
    """Overload a binary `function` for operands of which one or both are vectors."""

    def vector_among(kinds: Any) -> Any:
        return next((kind for kind in kinds if isinstance(kind, VectorType)), None)

    def result_type(left: Any, right: Any) -> Any:
        vector = vector_among((left, right))
        return vector and (result or vector)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = vector_among(signature.args)
        operands = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_vector(context, builder, *operand, vector) for operand in operands))

    type_callable(function)(lambda _: result_type)
    for kinds in ((VectorType, VectorType), (VectorType, types.Number), (types.Number, VectorType)):
        lower_builtin(function, *kinds)(lower)


def maximum(left: Vector, right: Vector) -> Vector:
    """The larger of each pair of lanes. Only kernels can call it."""


def minimum(left: Vector, right: Vector) -> Vector:
    """The smaller of each pair of lanes. Only kernels can call it."""


for _plain, _in_place, _instruction in [
    (operator.add, operator.iadd, "fadd"),
    (operator.sub, operator.isub, "fsub"),
    (operator.mul, operator.imul, "fmul"),
    (operator.truediv, operator.itruediv, "fdiv"),
]:
    for _function in (_plain, _in_place):
        _lanewise(_function, lambda b, x, y, name=_instruction: getattr(b, name)(x, y))
_lanewise(operator.gt, lambda b, x, y: b.fcmp_ordered(">", x, y), _MASK)
_lanewise(operator.ge, lambda b, x, y: b.fcmp_ordered(">=", x, y), _MASK)
_lanewise(operator.lt, lambda b, x, y: b.fcmp_ordered("<", x, y), _MASK)
_lanewise(maximum, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_lanewise(minimum, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))


def _loader(vector: VectorType) -> Any:
    def load(_: Any, at: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            stored = ir.VectorType(context.get_data_type(at.dtype), vector.lanes)
            values = builder.load(builder.bitcast(arguments[0], stored.as_pointer()), align=1)
            if at.dtype == types.float32:
                return values
            return (builder.sitofp if at.dtype.signed else builder.uitofp)(values, vector.ir_type)

        return vector(at), emit

    return intrinsic(load)


load = _loader(_FULL)
"""A vector of numbers from a cursor. Integers become floats."""
load_four = _loader(_FOUR)
"""Four numbers from a cursor, as a vector of four lanes."""


@intrinsic
def store(_: Any, at: Any, vector: Any) -> Any:
    """Write a vector at a cursor. For an integer array, lanes must be in range and lose their fraction."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place, values = arguments
        if at.dtype != types.float32:
            integers = builder.fptosi(values, ir.VectorType(_INDEX, vector.lanes))
            values = builder.trunc(integers, ir.VectorType(context.get_data_type(at.dtype), vector.lanes))
        builder.store(values, builder.bitcast(place, values.type.as_pointer()), align=1)

    return types.void(at, vector), emit


@intrinsic
def splat(_: Any, number: Any) -> Any:
    """Broadcast a scalar to every lane."""
    return _FULL(number), lambda context, builder, _, given: _as_vector(
        context, builder, given[0], number, _FULL
    )


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """Lanes of `chosen` where a comparison held, and of `otherwise` elsewhere."""
    return chosen(mask, chosen, otherwise), lambda context, builder, _, given: builder.select(*given)


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """An integer whose bit i is set where a comparison held in lane i."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.zext(builder.bitcast(arguments[0], ir.IntType(LANES)), ir.IntType(64))

    return types.int64(mask), emit


def _call_llvm(builder: Any, name: str, operands: Any) -> Any:
    vector = operands[0].type
    kind = ir.FunctionType(vector, [vector] * len(operands))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{vector.count}f32")
    return builder.call(function, operands)


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, _, given: _call_llvm(builder, "sqrt", given)


@intrinsic
def fma(_: Any, vector: Any, factor: Any, addend: Any) -> Any:
    """`vector * factor + addend`, in one instruction where the CPU has it.

    Left to fuse by itself, LLVM rounds a freshly compiled kernel differently from its cached copy.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = zip(arguments, signature.args, strict=True)
        return _call_llvm(
            builder, "fmuladd", [_as_vector(context, builder, *each, vector) for each in operands]
        )

    return vector(vector, factor, addend), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        for distance in _HALVINGS:
            sums = builder.fadd(sums, _shuffle(builder, sums, sums, [i ^ distance for i in range(LANES)]))
        return builder.extract_element(sums, _INDEX(0))

    return types.float32(vector), emit


@intrinsic
def transpose(_: Any, source: Any, source_stride: Any, target: Any, target_stride: Any) -> Any:
    """Copy a square of float32, one vector wide, turning its rows into columns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def row(square: Any, index: int) -> Any:
            start, stride = square
            place = builder.gep(start, [builder.mul(stride, stride.type(index))])
            return builder.bitcast(place, _FULL.ir_type.as_pointer())

        rows = [builder.load(row(arguments[:2], index), align=1) for index in range(LANES)]
        # Each step swaps the off-diagonal squares of one size.
        for size in _HALVINGS:
            upper = [lane + LANES - size if lane & size else lane for lane in range(LANES)]
            lower = [lane + size for lane in upper]
            rows = [
                _shuffle(builder, rows[index & ~size], rows[index | size], lower if index & size else upper)
                for index in range(LANES)
            ]
        for index, values in enumerate(rows):
            builder.store(values, row(arguments[2:], index), align=1)

    return types.void(source, types.intp, target, types.intp), emit
