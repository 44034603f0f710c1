"""A Numba type for 32 floats (float64, or float32 for screening) that stay in vector registers.

Numba's loop vectoriser keeps running sums in memory; with this type one query sits in each lane
while the other rows stream past. Arithmetic mixes freely with scalars. A comparison gives a mask.
Loads and stores take a flat offset into a C-contiguous array and check no bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 32
_FLOATS = ir.VectorType(ir.DoubleType(), LANES)


class _Vector(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"lanes of {element}")


_floats, _narrow, _mask = map(_Vector, (types.float64, types.float32, types.boolean))
_IR = {
    _floats: _FLOATS,
    _narrow: ir.VectorType(ir.FloatType(), LANES),
    _mask: ir.VectorType(ir.IntType(1), LANES),
}


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _IR[kind])


def _like(*kinds: Any) -> Any:
    """The lanes that these operands make: float64, unless they are float32 lanes."""
    return _narrow if _narrow in kinds else _floats


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        lanes = _like(sig.return_type, *sig.args)

        def widen(value: Any, kind: Any) -> Any:
            if isinstance(kind, _Vector):
                return value
            value = context.cast(builder, value, kind, lanes.element)
            one = builder.insert_element(_IR[lanes](ir.Undefined), value, ir.IntType(32)(0))
            return builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), LANES)(None))

        return emit(builder, *map(widen, args, sig.args))

    return lower


def _llvm(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *args: Any) -> Any:
        lanes = args[0].type
        full = f"llvm.{name}.v{LANES}{lanes.element.intrinsic_name}"
        kind = ir.FunctionType(lanes, [lanes] * len(args))
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, full), args)

    return emit


def _operator(symbol: Any, emit: Callable[..., Any], result: Any = None) -> None:
    @infer_global(symbol)
    class Template(AbstractTemplate):
        key = symbol

        def generic(self, args: Any, keywords: Any) -> Any:
            return signature(result or _like(*args), *args) if _like(*args) in args else None

    for pair in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(symbol, *pair)(_lowering(emit))


_operator(operator.add, ir.IRBuilder.fadd)
_operator(operator.sub, ir.IRBuilder.fsub)
_operator(operator.mul, ir.IRBuilder.fmul)
_operator(operator.truediv, ir.IRBuilder.fdiv)
_operator(operator.pow, _llvm("pow"))
_operator(operator.lt, lambda builder, a, b: builder.fcmp_ordered("<", a, b), _mask)
_operator(operator.le, lambda builder, a, b: builder.fcmp_ordered("<=", a, b), _mask)
_operator(operator.ne, lambda builder, a, b: builder.fcmp_ordered("!=", a, b), _mask)


@intrinsic
def splat(typing: Any, x: Any) -> Any:
    return (_narrow if x == types.float32 else _floats)(x), _lowering(lambda builder, x: x)


@intrinsic
def magnitude(typing: Any, x: Any) -> Any:
    return _floats(x), _lowering(_llvm("fabs"))


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return _floats(x), _lowering(_llvm("sqrt"))


@intrinsic
def arcsine(typing: Any, x: Any) -> Any:
    """Lane by lane, since older versions of LLVM have no such operation."""

    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()])
        function = cgutils.get_or_insert_function(builder.module, kind, "asin")
        for lane in map(ir.IntType(32), range(LANES)):
            value = builder.call(function, [builder.extract_element(x, lane)])
            x = builder.insert_element(x, value, lane)
        return x

    return _floats(x), _lowering(emit)


@intrinsic
def multiply_add(typing: Any, a: Any, b: Any, c: Any) -> Any:
    return _like(a, b, c)(a, b, c), _lowering(_llvm("fmuladd"))


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    return _like(a, b)(mask, a, b), _lowering(ir.IRBuilder.select)


def _extreme(order: str) -> Callable[..., Any]:
    return _lowering(lambda builder, a, b: builder.select(builder.fcmp_ordered(order, a, b), a, b))


@intrinsic
def larger(typing: Any, a: Any, b: Any) -> Any:
    return _like(a, b)(a, b), _extreme(">")


@intrinsic
def smaller(typing: Any, a: Any, b: Any) -> Any:
    return _like(a, b)(a, b), _extreme("<")


@intrinsic
def any_in_both(typing: Any, a: Any, b: Any) -> Any:
    """Whether some lane is set in both masks."""

    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.and_(a, b), ir.IntType(LANES))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return types.boolean(a, b), _lowering(emit)


@intrinsic
def least(typing: Any, x: Any) -> Any:
    """The smallest lane. None may be NaN."""

    def emit(builder: Any, x: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [_FLOATS])
        name = f"llvm.vector.reduce.fmin.v{LANES}f64"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [x], fastmath=("nnan", "nsz"))

    return types.float64(x), _lowering(emit)


@intrinsic
def total(typing: Any, x: Any) -> Any:
    """The sum of the lanes, by halves."""

    def emit(builder: Any, x: Any) -> Any:
        while (half := x.type.count // 2) > 0:
            picks = (
                ir.VectorType(ir.IntType(32), half)([*range(at, at + half)]) for at in (0, half)
            )
            x = builder.fadd(*(builder.shuffle_vector(x, x, pick) for pick in picks))
        return builder.extract_element(x, ir.IntType(32)(0))

    return types.float64(x), _lowering(emit)


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """e ** x for |x| < 700, to about one unit in the last place."""
    fused, whole = _llvm("fmuladd"), ir.VectorType(ir.IntType(64), LANES)

    def emit(builder: Any, x: Any) -> Any:
        # x = k ln 2 + r. Adding 1.5 * 2**52 rounds k and leaves it in the lowest bits.
        shifted = fused(builder, x, _FLOATS(1 / math.log(2)), _FLOATS(1.5 * 2**52))
        k = builder.fsub(shifted, _FLOATS(1.5 * 2**52))
        # ln 2 in two parts, the first short enough for its product with k to be exact.
        r = fused(builder, k, _FLOATS(-0.693145751953125), x)
        r = fused(builder, k, _FLOATS(-1.4286068203094173e-06), r)
        series = _FLOATS(1 / math.factorial(13))
        for power in range(12, -1, -1):
            series = fused(builder, series, r, _FLOATS(1 / math.factorial(power)))
        exponent = builder.shl(builder.bitcast(shifted, whole), whole(52))
        return builder.bitcast(builder.add(builder.bitcast(series, whole), exponent), _FLOATS)

    return _floats(x), _lowering(emit)


def _address(context: Any, builder: Any, array_type: Any, array: Any, at: Any, kind: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), kind.as_pointer())


def _is_plain(array: Any) -> bool:
    return array.dtype == types.float64 and array.layout == "C"


@intrinsic
def item(typing: Any, array: Any, at: Any) -> Any:
    """One float, without the test for a negative index."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, args[0], args[1], ir.DoubleType()))

    return (types.float64(array, types.intp), lower) if _is_plain(array) else None


@intrinsic
def gather(typing: Any, array: Any, places: Any) -> Any:
    """The floats at the lanes' places, which are whole numbers."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        whole, found = builder.fptosi(args[1], ir.VectorType(ir.IntType(64), LANES)), args[1]
        for lane in map(ir.IntType(32), range(LANES)):
            at = builder.extract_element(whole, lane)
            value = builder.load(_address(context, builder, array, args[0], at, ir.DoubleType()))
            found = builder.insert_element(found, value, lane)
        return found

    return (_floats(array, _floats), lower) if _is_plain(array) else None


def _lanes_of(array: Any) -> Any:
    return {types.float64: _floats, types.float32: _narrow}[array.dtype]


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], _IR[sig.return_type])
        return builder.load(address, align=4)

    return (_lanes_of(array)(array, types.intp), lower) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, at: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        address = _address(context, builder, array, args[0], args[1], args[2].type)
        builder.store(args[2], address, align=4)

    return (types.void(array, types.intp, _lanes_of(array)), lower) if array.layout == "C" else None


@intrinsic
def transpose_block(
    typing: Any, source: Any, at: Any, step: Any, target: Any, to: Any, to_step: Any
) -> Any:
    """Copy the 8 x 8 block whose rows start `step` apart from `at`, transposed, into `target`."""
    row = ir.VectorType(_IR[_lanes_of(source)].element, 8)

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        def line(side: int, i: int) -> Any:
            offset = builder.add(
                args[side + 1], builder.mul(args[side + 2], args[side + 2].type(i))
            )
            return _address(context, builder, sig.args[side], args[side], offset, row)

        rows = [builder.load(line(0, i), align=4) for i in range(8)]
        # Each stage swaps one bit of the row number with the same bit of the column number.
        for bit in (1, 2, 4):
            low = [8 + j - bit if j & bit else j for j in range(8)]
            picks = [ir.VectorType(ir.IntType(32), 8)([j + up for j in low]) for up in (0, bit)]
            rows = [
                builder.shuffle_vector(rows[i & ~bit], rows[i | bit], picks[bool(i & bit)])
                for i in range(8)
            ]
        for i in range(8):
            builder.store(rows[i], line(3, i), align=4)

    side = (types.intp, types.intp)
    return (types.void(source, *side, target, *side), lower) if source.layout == "C" else None
