"""Compile a function only as far as a caller needs to link it.

Numba optimises each function and makes its machine code, then does both again at every level of the calls
above it. Leaving that to the outermost caller halves the wait for a first fit.
"""

from typing import Any

from llvmlite import binding as llvm
from numba.core import codegen, compiler


class LinkedCompiler(compiler.Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _LinkedLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _LinkedLibrary(codegen.JITCodeLibrary):
    _final_module: Any

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        whole = self._final_module
        # Only these get an address, since Numba writes each function's environment into one.
        environments = (str(each) for each in whole.global_variables if each.linkage == llvm.Linkage.common)
        self._final_module = llvm.parse_assembly("\n".join(environments))
        super()._finalize_final_module()
        self._final_module = whole
