"""How kernels are compiled, and the notice that tells a user why the first call is slow."""

import sys
from collections.abc import Callable
from typing import Any, cast

from numba import njit, vectorize
from numba.core import event

from mixwell.compiling.caching import cached, cached_ufunc, lacks_folder
from mixwell.compiling.linking import LinkedCompiler

OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Without Numba's runtime a kernel cannot allocate, and pays no atomic reference count per array per call.
_ALLOCATION_FREE = OPTIONS | {"_nrt": False}
_INNER = _ALLOCATION_FREE | {"no_cpython_wrapper": True}


def entry_point[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that Python calls. It releases the GIL, and is cached on disk with all that it calls."""
    return cast(Function, cached(njit(function, nogil=True, **_ALLOCATION_FREE)))


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `entry_point`, for a kernel that makes arrays."""
    return cast(Function, cached(njit(function, nogil=True, **OPTIONS)))


def ufunc(function: Callable[..., Any]) -> Callable[..., Any]:
    """A function of numbers, as a NumPy ufunc that is compiled for each type on first use and cached on disk."""
    return cached_ufunc(vectorize(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that only other kernels call."""
    return cast(Function, njit(function, pipeline_class=LinkedCompiler, **_INNER))


def summing[Function: Callable[..., Any]](function: Function) -> Function:
    """A `kernel` that may add up in any order, and so in vectors. NaN and infinity still behave."""
    return cast(
        Function, njit(function, pipeline_class=LinkedCompiler, fastmath={"reassoc", "contract"}, **_INNER)
    )


def callee[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that another calls by its address, so that each is compiled and cached without the other."""
    return cast(Function, cached(njit(function, **_INNER)))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel so short that passing it a tuple of arrays would cost more than its work."""
    return cast(Function, njit(function, pipeline_class=LinkedCompiler, forceinline=True, **_INNER))


class _CompileNotice(event.Listener):
    """Numba sends this event only when its cache has missed."""

    announced = False

    def on_start(self, compilation: Any) -> None:
        dispatcher = compilation.data["dispatcher"]
        if not self.announced and str(dispatcher.py_func.__module__).startswith("mixwell."):
            self.announced = True
            outlook = "Later runs skip this step."
            if lacks_folder(dispatcher):
                outlook = "To skip this step in later runs, set NUMBA_CACHE_DIR to a writable folder."
            print(f"mixwell is compiling for this machine. {outlook}", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
