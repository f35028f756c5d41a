"""How kernels are compiled, and the notice that tells a user why the first call is slow."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from llvmlite import binding as llvm
from numba import njit
from numba.core import codegen, compiler, event

Function = TypeVar("Function", bound=Callable[..., Any])

# Without Numba's runtime a kernel cannot allocate, and pays no atomic reference count per array per call.
_ALLOCATION_FREE = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


class _LinkedLibrary(codegen.JITCodeLibrary):
    """Code that is only ever linked into a caller, which optimises it and makes its machine code.

    Numba would do both again at every level of the calls, and that doubles the wait for a first fit.
    """

    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        whole = self._final_module
        # Numba writes the address of each function's environment into one of these.
        environments = (str(each) for each in whole.global_variables if each.linkage == llvm.Linkage.common)
        self._final_module = llvm.parse_assembly("\n".join(environments))
        super()._finalize_final_module()
        self._final_module = whole


class _LinkedCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


def entry_point(function: Function) -> Function:
    """A kernel that Python calls. It releases the GIL, and is cached on disk with all that it calls."""
    return cast(Function, njit(function, cache=True, nogil=True, **_ALLOCATION_FREE))


def kernel(function: Function) -> Function:
    """A kernel that only other kernels call."""
    return cast(Function, njit(function, pipeline_class=_LinkedCompiler, no_cpython_wrapper=True, **_ALLOCATION_FREE))


def callee(function: Function) -> Function:
    """A kernel that another calls by its address, so that each is compiled and cached without the other."""
    return cast(Function, njit(function, cache=True, no_cpython_wrapper=True, **_ALLOCATION_FREE))


def inlined(function: Function) -> Function:
    """A kernel so short that passing it a tuple of arrays would cost more than its work."""
    return cast(Function, njit(function, pipeline_class=_LinkedCompiler, no_cpython_wrapper=True, forceinline=True, **_ALLOCATION_FREE))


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
