"""Each private interface of Numba's that `mixwell.compiling` leans on. After an upgrade, run this file first.

It imports nothing from mixwell, so that it can name what broke even when mixwell cannot be imported.
"""

import inspect
import pkgutil
import tomllib
from operator import attrgetter
from pathlib import Path

import numba
import numpy as np
import pytest

#: For each file in compiling/, the names under numba.core. Parameters are given where we override or call them.
NAMES = {
    "__init__": ["event:Listener.on_start(self, event)", "event:register(kind, listener)"],
    "blocks": [
        "cgutils:pack_array",
        "registry:cpu_target.target_context.codegen",
        "codegen:CPUCodegen.magic_tuple(self)",
    ],
    "caching": [
        "caching:FunctionCache._impl_class",
        "caching:FunctionCache.load_overload(self, sig, target_context)",
        "caching:FunctionCache.save_overload(self, sig, data)",
        "caching:FunctionCache.flush(self)",
        "caching:FunctionCache.cache_path",
        "caching:CompileResultCacheImpl._locator_classes",
        "caching:CompileResultCacheImpl.get_filename_base(self, fullname, abiflags)",
        "caching:CompileResultCacheImpl.locator",
        "caching:InTreeCacheLocator(py_func, py_file)",
        "caching:InTreeCacheLocator.ensure_cache_path(self)",
        "caching:InTreeCacheLocator.from_function(py_func, py_file)",
        "caching:UserProvidedCacheLocator(py_func, py_file)",
        "caching:NullCache",
        "config:BOUNDSCHECK",
        "config:CACHE_DIR",
        "config:DISABLE_JIT",
    ],
    "callbacks": [
        "cgutils:if_unlikely",
        "cgutils:unpack_tuple",
        "callconv:CPUCallConv.call_function",
        "callconv:CPUCallConv.get_function_type(self, restype, argtypes)",
        "callconv:CPUCallConv.return_status_propagate(self, builder, status)",
    ],
    "held": [
        "cgutils:create_struct_proxy",
        "cgutils:ValueStructProxy._getvalue(self)",
        "datamodel.models:StructModel.as_data(self, builder, value)",
        "datamodel.models:StructModel.from_data(self, builder, value)",
        "datamodel.models:StructModel.get_data_type(self)",
        "datamodel.models:StructModel.load_from_data_pointer(self, builder, ptr, align=None)",
    ],
    "linking": [
        "compiler:Compiler.compile_extra(self, func)",
        "codegen:JITCodeLibrary._optimize_final_module(self)",
        "codegen:JITCodeLibrary._finalize_final_module(self)",
    ],
    "vectors": ["cgutils:true_bit", "base:BaseContext.make_array(self, typ)"],
    "window": [
        "cgutils:get_or_insert_function(module, fnty, name)",
        "cgutils:voidptr_t",
        "base:BaseContext.make_tuple",
    ],
}
ATTRIBUTES = {
    "dispatcher": ["_cache.load_overload", "overloads", "targetoptions", "typingctx.resolve_function_type"],
    "result": ["fndesc.llvm_func_name", "library._final_module", "library.get_pointer_to_function"],
    "ufunc": ["_dispatcher.cache.load_overload", "_dispatcher.py_func"],
    "tuple_type": ["instance_class"],
}


@pytest.mark.parametrize(("user", "interface"), [(user, each) for user in NAMES for each in NAMES[user]])
def test_a_private_name_is_as_it_was(user, interface):
    name, bracket, parameters = interface.partition("(")
    found = pkgutil.resolve_name(f"numba.core.{name}")
    assert not bracket or str(inspect.signature(found)) == bracket + parameters, f"mend compiling/{user}.py"


@pytest.fixture(scope="module")
def objects():
    dispatcher = numba.njit("int64(int64)")(lambda x: x)
    return {
        "dispatcher": dispatcher,
        "result": dispatcher.get_compile_result(dispatcher.nopython_signatures[0]),
        "ufunc": numba.vectorize(lambda x: x),
        "tuple_type": numba.typeof(np.linalg.slogdet(np.eye(1))),
    }


@pytest.mark.parametrize(
    ("owner", "name"), [(owner, each) for owner in ATTRIBUTES for each in ATTRIBUTES[owner]]
)
def test_a_private_attribute_is_still_there(objects, owner, name):
    assert attrgetter(name)(objects[owner]) is not None


@pytest.mark.parametrize("option", ["no_cfunc_wrapper", "no_cpython_wrapper", "forceinline"])
def test_a_private_option_is_still_accepted(option):
    inner = numba.njit(lambda x: x + 1, **{option: True})
    assert numba.njit(lambda x: inner(x))(1) == 2


def test_the_nrt_option_still_removes_reference_counts():
    for has_runtime in (True, False):
        first = numba.njit(lambda values: values[0], _nrt=has_runtime)
        first(np.ones(1))
        assert ("NRT_" in first.inspect_llvm(first.signatures[0])) == has_runtime


def test_an_object_can_still_name_its_own_type():
    assert numba.typeof(type("Own", (), {"_numba_type_": numba.int8})()) == numba.int8


def test_the_version_has_an_upper_bound():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))["project"]
    assert any(each.startswith("numba") and "<" in each for each in project["dependencies"])
