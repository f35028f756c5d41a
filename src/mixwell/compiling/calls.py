"""A kernel bound to its arguments, which compiled code can call knowing only an address.

One loop can then run any list of steps, and each step is compiled only if a model uses it.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from mixwell.compiling import entry_point
from mixwell.compiling.callbacks import Callback

_FRAME_WORDS = 512
_TYPES: dict[Any, Any] = {}
_BYTES = ir.IntType(8).as_pointer()


class BoundCall:
    """A `callee` with its arguments. It returns nothing, or whether it finished.

    Arrays, records and generators are bound by reference, so they must not be resized while this is in use.
    """

    def __init__(self, function: Any, *arguments: Any) -> None:
        kinds = _type_of(arguments)
        callback = Callback(function, tuple(kinds))
        self._frame, self._kept_alive = np.zeros(_FRAME_WORDS, np.uint64), arguments
        fill = _fill_frame.compile((_type_of(self._frame), typeof(callback), kinds))  # type: ignore[attr-defined]
        fill(self._frame, callback, arguments)
        self.address: int = self._frame.ctypes.data

    def __call__(self) -> bool:
        return _invoke(self.address)

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("A bound call holds addresses, which mean nothing to another process.")


def _type_of(value: Any) -> Any:
    """Numba's `typeof` rebuilds each record's type every time, which took most of a short chain's start."""
    if (key := _key_of(value)) not in _TYPES:
        _TYPES[key] = typeof(value)
    return _TYPES[key]


def _key_of(value: Any) -> Any:
    if isinstance(value, tuple):
        return type(value), *map(_key_of, value)
    if isinstance(value, np.ndarray):
        flags = value.flags
        return value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.writeable, flags.aligned
    if isinstance(value, np.generic):
        return value.dtype
    return type(value) if isinstance(value, bool | float | np.random.Generator) else typeof(value)


def _trampoline_type(context: Any) -> Any:
    return context.call_conv.get_function_type(types.boolean, (types.voidptr,))


@intrinsic
def _store(typing: Any, frame: Any, callback: Any, arguments: Any) -> Any:
    """The frame gets a trampoline's address, the kernel's address and the arguments. The first passes on the last."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        convention = context.call_conv
        layout = ir.LiteralStructType([_BYTES, values[1].type, values[2].type])
        if context.get_abi_sizeof(layout) > 8 * _FRAME_WORDS:
            raise TypeError("These arguments are too many to bind.")
        trampoline = ir.Function(builder.module, _trampoline_type(context), "trampoline")
        trampoline.linkage = "internal"
        inner = ir.IRBuilder(trampoline.append_basic_block())
        (start,) = convention.get_arguments(trampoline)
        _, address, bound = cgutils.unpack_tuple(inner, inner.load(inner.bitcast(start, layout.as_pointer())))
        kind = convention.get_function_type(callback.returned, callback.arguments)
        status, result = convention.call_function(
            inner,
            inner.bitcast(address, kind.as_pointer()),
            callback.returned,
            callback.arguments,
            cgutils.unpack_tuple(inner, bound),
        )
        with cgutils.if_unlikely(inner, status.is_error):
            convention.return_status_propagate(inner, status)
        finished = result if callback.returned == types.boolean else cgutils.true_bit
        convention.return_value(inner, context.get_return_value(inner, types.boolean, finished))

        contents = cgutils.pack_struct(builder, [builder.bitcast(trampoline, _BYTES), *values[1:]])
        data = context.make_array(frame)(context, builder, values[0]).data
        builder.store(contents, builder.bitcast(data, layout.as_pointer()))

    return types.void(frame, callback, arguments), generate


@intrinsic
def invoke(typing: Any, address: Any) -> Any:
    """In a kernel, make the `BoundCall` that has this address."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        frame = builder.inttoptr(values[0], _BYTES)
        trampoline = builder.load(builder.bitcast(frame, _trampoline_type(context).as_pointer().as_pointer()))
        status, finished = context.call_conv.call_function(
            builder, trampoline, types.boolean, (types.voidptr,), [frame]
        )
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return finished

    return types.boolean(types.intp), generate


@entry_point
def _fill_frame(frame: NDArray[np.uint64], callback: Callback, arguments: tuple[Any, ...]) -> None:
    _store(frame, callback, arguments)


@entry_point
def _invoke(address: int) -> bool:
    return invoke(address)
