"""Operations on 64 rows at once, as portable LLVM vector code.

A set of rows is a bit mask, one uint64 *word* per 64 rows. A *block* is the 64 float32 values that go with
a word, held in registers. Nothing here checks bounds: arrays are padded to whole words.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from mixwell.compiling.lanes import LANES, N_LANES
from mixwell.compiling.vectors import INT32, WORD, VectorType, address, load_and_store, pick, repeat

# AVX-512 has mask registers. Elsewhere each lane of a narrower vector shifts its own bit into the sign.
_HAS_MASK_REGISTERS = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
_N_LANES = 16 if _HAS_MASK_REGISTERS else 8
_PARTS = range(WORD // _N_LANES)
_FLOATS = ir.VectorType(ir.FloatType(), _N_LANES)
_BLOCK = ir.ArrayType(_FLOATS, len(_PARTS))


_block = VectorType(_BLOCK)
load, store = load_and_store(_block)


def _parts(builder: Any, block: Any) -> list[Any]:
    return [builder.extract_value(block, part) for part in _PARTS]


def _lanes_in(builder: Any, word_pointer: Any, part: int) -> Any:
    """Which lanes of one part of a block have their bit set."""
    n_bits = _N_LANES if _HAS_MASK_REGISTERS else 32
    index, first_bit = divmod(part * _N_LANES, n_bits)
    pieces = builder.bitcast(word_pointer, ir.IntType(n_bits).as_pointer())
    bits = builder.load(builder.gep(pieces, [INT32(index)]))
    if _HAS_MASK_REGISTERS:
        return builder.bitcast(bits, ir.VectorType(ir.IntType(1), _N_LANES))
    integers = ir.VectorType(INT32, _N_LANES)
    to_sign = integers([31 - first_bit - lane for lane in range(_N_LANES)])
    return builder.icmp_signed("<", builder.shl(repeat(builder, bits, _N_LANES), to_sign), integers(None))


@intrinsic
def filled(typing: Any, value: Any) -> Any:
    """A block with one value throughout."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return cgutils.pack_array(builder, [repeat(builder, args[0], _N_LANES)] * len(_PARTS))

    return _block(types.float32), generate


def _lanewise(instruction: str) -> Any:
    def operation(typing: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            pairs = zip(_parts(builder, args[0]), _parts(builder, args[1]), strict=True)
            return cgutils.pack_array(builder, [getattr(builder, instruction)(a, b) for a, b in pairs])

        return _block(_block, _block), generate

    return intrinsic(operation)


add = _lanewise("fadd")
multiply = _lanewise("fmul")


@intrinsic
def where(typing: Any, mask: Any, word: Any, inside: Any, outside: Any) -> Any:
    """One block for the rows of `mask[word]`, and another for the rest."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        word_pointer = address(context, builder, mask, args, ir.IntType(WORD))
        choices = enumerate(zip(_parts(builder, args[2]), _parts(builder, args[3]), strict=True))
        chosen = [builder.select(_lanes_in(builder, word_pointer, part), *pair) for part, pair in choices]
        return cgutils.pack_array(builder, chosen)

    return _block(mask, types.intp, _block, _block), generate


@intrinsic
def fold(typing: Any, block: Any) -> Any:
    """A block summed down to sixteen lanes, in an order that every processor shares."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        parts = _parts(builder, args[0])
        while (half := len(parts) // 2) * _N_LANES >= N_LANES:
            parts = [builder.fadd(a, b) for a, b in zip(parts[:half], parts[half:], strict=True)]
        return parts[0] if len(parts) == 1 else pick(builder, parts[0], parts[1], range(N_LANES))

    return LANES(_block), generate


@intrinsic
def between(typing: Any, bins: Any, word: Any, low: Any, high: Any) -> Any:
    """The mask of a word's rows with `low <= bin <= high`. Needs `low <= high`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(bins.dtype), WORD)
        values = builder.load(address(context, builder, bins, args, vector), align=1)
        # AVX2 compares only signed numbers, so `low` is moved to the least of those.
        low, high = args[2:]
        shift = builder.sub(low.type(1 << low.type.width - 1), low)
        shifts, highs = (repeat(builder, each, WORD) for each in (shift, builder.add(high, shift)))
        outside = builder.icmp_signed(">", builder.add(values, shifts), highs)
        return builder.not_(builder.bitcast(outside, ir.IntType(WORD)))

    return types.uint64(bins, types.intp, bins.dtype, bins.dtype), generate
