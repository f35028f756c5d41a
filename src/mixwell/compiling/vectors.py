"""The pieces from which intrinsics build portable LLVM vector code. Nothing here checks bounds."""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WORD = 64
INT32 = ir.IntType(32)


class VectorType(types.Type):
    """To Numba, a value that is held in vector registers."""

    def __init__(self, layout: Any) -> None:
        self.layout = layout
        super().__init__(f"Vector({layout})")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, kind.layout)


def address(context: Any, builder: Any, array_type: Any, args: Any, unit: Any) -> Any:
    """Of a `unit` in a contiguous array. The first two `args` are the array and an index that counts units."""
    array, index = args[:2]
    start = context.make_array(array_type)(context, builder, array).data
    return builder.gep(builder.bitcast(start, unit.as_pointer()), [index])


def pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """Those lanes, of two vectors laid end to end."""
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(INT32, len(lanes))(lanes))


def repeat(builder: Any, value: Any, n_lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, n_lanes)(ir.Undefined), value, INT32(0))
    return pick(builder, first, first, [0] * n_lanes)


def fold(builder: Any, vector: Any, combine: Callable[[Any, Any], Any]) -> Any:
    """Combine a vector's halves until one number is left. The order is the same on every processor."""
    while (half := vector.type.count // 2) > 0:
        vector = combine(*(pick(builder, vector, vector, range(start, start + half)) for start in (0, half)))
    return builder.extract_element(vector, INT32(0))


def load_and_store(kind: VectorType) -> tuple[Any, Any]:
    """`load(values, index)` and `store(values, index, vector)`, for the index-th vector of a float32 array."""

    @intrinsic
    def load(typing: Any, values: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.load(address(context, builder, values, args, kind.layout), align=4)

        return kind(values, types.intp), generate

    @intrinsic
    def store(typing: Any, values: Any, index: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
            builder.store(args[2], address(context, builder, values, args, kind.layout), align=4)

        return types.void(values, types.intp, kind), generate

    return load, store


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """How many bits are set."""
    return types.intp(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that has one."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.intp(types.uint64), generate
