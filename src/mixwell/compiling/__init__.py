"""How kernels are compiled, and the notice that tells a user why the first call is slow."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

from mixwell.compiling.linking import LinkedCompiler

Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Without Numba's runtime a kernel cannot allocate, and pays no atomic reference count per array per call.
_ALLOCATION_FREE = OPTIONS | {"_nrt": False}
_INNER = _ALLOCATION_FREE | {"no_cpython_wrapper": True}


def entry_point(function: Function) -> Function:
    """A kernel that Python calls. It releases the GIL, and is cached on disk with all that it calls."""
    return cast(Function, njit(function, cache=True, nogil=True, **_ALLOCATION_FREE))


def kernel(function: Function) -> Function:
    """A kernel that only other kernels call."""
    return cast(Function, njit(function, pipeline_class=LinkedCompiler, **_INNER))


def callee(function: Function) -> Function:
    """A kernel that another calls by its address, so that each is compiled and cached without the other."""
    return cast(Function, njit(function, cache=True, **_INNER))


def inlined(function: Function) -> Function:
    """A kernel so short that passing it a tuple of arrays would cost more than its work."""
    return cast(Function, njit(function, pipeline_class=LinkedCompiler, forceinline=True, **_INNER))


class _CompileNotice(event.Listener):
    """Numba sends this event only when its cache has missed."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        if not self.announced and compilation.data["dispatcher"].py_func.__module__.startswith("mixwell."):
            self.announced = True
            print("mixwell is compiling for this machine. Later runs skip this step.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
