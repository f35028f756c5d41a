"""Look at a window of 4 x 4 cells at once, as portable LLVM vector code without branches.

The cells' contents lie row by row in flat arrays. A window is given by its first cell, `corner`, and by
`stride`, the length of a row. Nothing here checks bounds: the grid has a margin.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mixwell.compiling.vectors import INT32, fold, pick, repeat

SIDE = 4
#: The coordinate of an empty cell, and the flight of a disc that hits nothing.
FAR = 1e30

_N_LANES = SIDE * SIDE
_MASK = ir.IntType(_N_LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), _N_LANES)


def _load(context: Any, builder: Any, array_type: Any, array: Any, corner: Any, stride: Any) -> Any:
    start = context.make_array(array_type)(context, builder, array).data
    row_type = ir.VectorType(context.get_value_type(array_type.dtype), SIDE).as_pointer()
    firsts = (builder.add(corner, builder.mul(stride, stride.type(row))) for row in range(SIDE))
    a, b, c, d = (builder.load(builder.bitcast(builder.gep(start, [i]), row_type), align=4) for i in firsts)
    half = range(_N_LANES // 2)
    return pick(builder, pick(builder, a, b, half), pick(builder, c, d, half), range(_N_LANES))


def _offsets(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Each cell's two coordinates, less the point's. Both searches take the same first six arguments."""
    corner, stride = args[2:4]
    windows = (_load(context, builder, signature.args[k], args[k], corner, stride) for k in (0, 1))
    return [
        builder.fsub(cells, repeat(builder, at, _N_LANES))
        for cells, at in zip(windows, args[4:6], strict=True)
    ]


def _least(builder: Any, values: Any) -> Any:
    return fold(builder, values, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def overlaps(
    typing: Any, xs: Any, ys: Any, corner: Any, stride: Any, x: Any, y: Any, owners: Any, disc: Any
) -> Any:
    """Whether a centre other than `disc`'s own lies within 1 of (x, y)."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        dx, dy = _offsets(context, builder, signature, args)
        squares = builder.fadd(builder.fmul(dx, dx), builder.fmul(dy, dy))
        close = builder.fcmp_ordered("<", squares, _DOUBLES(1.0))
        whose = _load(context, builder, owners, args[6], *args[2:4])
        others = builder.icmp_signed("!=", whose, repeat(builder, args[7], _N_LANES))
        return builder.icmp_unsigned("!=", builder.bitcast(builder.and_(close, others), _MASK), _MASK(0))

    point = (types.float64, types.float64)
    return types.boolean(xs, ys, types.intp, types.intp, *point, owners, owners.dtype), generate


@intrinsic
def first_hit(
    typing: Any, alongs: Any, acrosses: Any, corner: Any, stride: Any, along: Any, across: Any, sign: Any
) -> Any:
    """How far a disc can slide along one axis, towards `sign`, and which lane of the window then stops it."""
    result = types.Tuple((types.float64, types.intp))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        ahead, aside = _offsets(context, builder, signature, args)
        ahead = builder.fmul(ahead, repeat(builder, args[6], _N_LANES))
        root_type = ir.FunctionType(_DOUBLES, [_DOUBLES])
        root = cgutils.get_or_insert_function(builder.module, root_type, f"llvm.sqrt.v{_N_LANES}f64")
        # A disc too far to the side gives NaN here, and fails the ordered comparison below.
        at_contact = builder.call(root, [builder.fsub(_DOUBLES(1.0), builder.fmul(aside, aside))])
        flights = builder.fsub(ahead, at_contact)
        flights = builder.select(builder.fcmp_ordered("<", flights, _DOUBLES(FAR)), flights, _DOUBLES(FAR))
        flights = builder.select(builder.fcmp_ordered(">", ahead, _DOUBLES(0.0)), flights, _DOUBLES(FAR))
        shortest = _least(builder, flights)
        is_shortest = builder.bitcast(
            builder.fcmp_ordered("==", flights, repeat(builder, shortest, _N_LANES)), _MASK
        )
        lane = builder.zext(builder.cttz(is_shortest, cgutils.true_bit), args[2].type)
        return context.make_tuple(builder, result, [shortest, lane])

    return result(alongs, acrosses, types.intp, types.intp, *[types.float64] * 3), generate


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an entry into the cache. An index out of bounds does no harm."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        entry = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        hint_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
        hint = cgutils.get_or_insert_function(builder.module, hint_type, "llvm.prefetch.p0")
        builder.call(hint, [builder.bitcast(entry, cgutils.voidptr_t), INT32(0), INT32(3), INT32(1)])

    return types.void(array, types.intp), generate
