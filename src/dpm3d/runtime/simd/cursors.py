"""A cursor is a raw pointer into an array: `at + 3` moves it and `at[3]` reads or writes there.

It costs no reference counting, and so does not keep its array alive. Point cursors only into arrays that
were passed to the kernel from Python.
"""

import operator
from typing import Any

from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from dpm3d.runtime.jit import intrinsic

type Cursor = Any


class CursorType(types.CPointer):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(dtype)
        self.name = f"cursor({dtype})"


register_model(CursorType)(models.PointerModel)


@intrinsic
def cursor(_: Any, array: Any) -> Any:
    """The first element of an array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return CursorType(array.dtype)(array), emit


def _type_move(_: Any) -> Any:
    return lambda at, steps: at if isinstance(at, CursorType) and isinstance(steps, types.Integer) else None


def _emit_move(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [context.cast(builder, arguments[1], signature.args[1], types.intp)])


type_callable(operator.add)(_type_move)
lower_builtin(operator.add, CursorType, types.Integer)(_emit_move)
