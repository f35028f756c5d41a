"""Let one kernel call a user's function, whether that is plain Python or compiled with Numba.

Numba compiles a kernel afresh for each function passed to it, in every session. Here it is given only the
function's address and signature, so one compiled kernel serves every density and can be cached on disk.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numba import njit, typeof, types
from numba.core import cgutils
from numba.extending import NativeValue, intrinsic, is_jitted, models, overload, register_model, unbox

from mixwell.compiling import OPTIONS, allocating
from mixwell.compiling.held import Held


class CallbackType(types.Type):
    def __init__(self, returned: Any, arguments: tuple[Any, ...]) -> None:
        self.returned, self.arguments = returned, arguments
        super().__init__(f"Callback({arguments} -> {returned})")

    @property
    def key(self) -> tuple[Any, ...]:
        return self.returned, self.arguments


class Callback:
    """A Numba function, fixed to one of its signatures."""

    def __init__(self, function: Any, arguments: tuple[Any, ...]) -> None:
        self.function = function
        if arguments not in function.overloads:
            function.compile(arguments)
        compiled = function.overloads[arguments]
        self.address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
        self._numba_type_ = CallbackType(compiled.signature.return_type, arguments)

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return Callback, (self.function, self._numba_type_.arguments)  # an address holds in one process only


def bind(function: Callable[..., Any], *example: Any) -> Callable[..., Any]:
    """Prepare a user's function for `call`, with arguments of the same types as `example`."""
    if not is_jitted(function):
        return function
    dispatcher: Any = function
    if dispatcher.targetoptions.get("forceobj"):
        return function
    signature = dispatcher.typingctx.resolve_function_type(typeof(function), tuple(map(typeof, example)), {})
    if signature is None or len(signature.args) != len(example):
        return function
    return Callback(function, tuple(signature.args))


def bind_own(function: Callable[..., Any], *example: Any) -> Callable[..., Any]:
    """Like `bind`, for a plain function of ours that calls the user's: it is compiled if they all are."""
    return bind(compiled_for(function, example), *example) if is_compilable(example) else function


def call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    """`function(*arguments)`, for use inside a kernel."""
    return function(*arguments)


def run(loop: Callable[..., Any], *arguments: Any) -> Any:
    """`loop(*arguments)`: compiled if the arguments hold callbacks and no plain Python, else as it stands."""
    if is_compilable(arguments):
        return compiled_for(loop, arguments)(*arguments)
    with np.errstate(all="ignore"):  # a wild proposal may overflow, and is then rejected
        return loop(*arguments)


def compiled_for(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    return _compiled(function, all(map(_is_known_everywhere, _parts(arguments))))


def is_compilable(value: Any) -> bool:
    functions = [part for part in _parts(value) if callable(part)]
    return bool(functions) and all(isinstance(function, Callback) for function in functions)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Held):
        return _parts(value.value)
    if isinstance(value, tuple | list):
        items = value[:1] if isinstance(value, list) else value
        return [value, *(part for item in items for part in _parts(item))]
    return [value]


def _is_known_everywhere(part: Any) -> bool:
    """A cache index that named a user's class could not be read by a program that lacks the class."""
    return type(part).__module__.partition(".")[0] in ("builtins", "numpy", "mixwell")


@cache
def _compiled(loop: Callable[..., Any], on_disk: bool) -> Any:
    return allocating(loop) if on_disk else njit(loop, nogil=True, **OPTIONS)


register_model(CallbackType)(models.OpaqueModel)


@unbox(CallbackType)
def _unbox_callback(kind: Any, callback: Any, unboxer: Any) -> Any:
    address = unboxer.pyapi.object_getattr_string(callback, "address")
    pointer = unboxer.pyapi.long_as_voidptr(address)
    unboxer.pyapi.decref(address)
    return NativeValue(pointer)


@intrinsic
def _call_address(typing_context: Any, callback: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention, returned, wanted = context.call_conv, callback.returned, callback.arguments
        function = builder.bitcast(values[0], convention.get_function_type(returned, wanted).as_pointer())
        given = zip(cgutils.unpack_tuple(builder, values[1]), arguments, wanted, strict=True)
        passed = [context.cast(builder, *each) for each in given]
        status, result = convention.call_function(builder, function, returned, wanted, passed)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)  # the user's own exception
        return result

    return callback.returned(callback, arguments), emit


@overload(call, strict=False)
def _compiled_call(function: Any, arguments: Any) -> Any:
    return lambda function, arguments: _call_address(function, arguments)
