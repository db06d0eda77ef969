"""Short vectors and prefetching for compiled loops.

One operation on `Lanes` acts on dozens of floats at once. Numba vectorises neither `exp` nor the search for a
maximum, and keeps no sums in registers across an inner loop. With this type a loop says what it wants, and
LLVM maps it to whatever the processor has. Arithmetic works between two `Lanes`, or one and a scalar.
Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from math import factorial, log
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from svmopt_solvers.runtime.jit import cgutils

LANE_BYTES, WIDE_LANE_BYTES = 128, 256
"""Wide lanes suit a loop with one running value. With several, they would not fit in the registers."""

Lanes = Any


class LanesType(types.Type):
    def __init__(self, dtype: Any, size: int) -> None:
        self.dtype = dtype
        self.count = 8 * size // dtype.bitwidth
        super().__init__(f"Lanes({dtype}, {self.count})")


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(
            manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), lanes.count)
        )


def _address(context: Any, builder: Any, signature: Any, arguments: Any, lanes: LanesType) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    address = builder.gep(array.data, [arguments[1]])
    return builder.bitcast(address, context.get_value_type(lanes).as_pointer())


def _loader(size: int) -> Any:
    @intrinsic
    def read(_: Any, array: Any, start: Any) -> Any:
        """Read the lanes that begin at position `start` of a contiguous array."""
        lanes = LanesType(array.dtype, size)

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return builder.load(_address(context, builder, signature, arguments, lanes), align=4)

        return lanes(array, types.intp), generate

    return read


load, load_wide = _loader(LANE_BYTES), _loader(WIDE_LANE_BYTES)


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments, lanes), align=4)

    return types.void(array, types.intp, lanes), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Ask the processor to start loading array[index]. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], signature.args[1], types.intp)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *(cgutils.int32_t(flag) for flag in (0, 3, 1))])  # Read, keep, data.

    return types.void(array, index), generate


def _shuffle(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(
        vector, vector, ir.Constant(ir.VectorType(ir.IntType(32), len(order)), order)
    )


def _elementwise(operation: Callable[..., Any], *argument_types: Any) -> Any:
    """Type and generate `operation(builder, *vectors)`, with each scalar argument copied to every lane."""
    lanes = next(kind for kind in argument_types if isinstance(kind, LanesType))

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        def as_vector(value: Any, kind: Any) -> Any:
            if kind == lanes:
                return value
            empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
            first = builder.insert_element(
                empty, context.cast(builder, value, kind, lanes.dtype), ir.IntType(32)(0)
            )
            return _shuffle(builder, first, [0] * lanes.count)

        return operation(builder, *map(as_vector, arguments, argument_types))

    return lanes(*argument_types), generate


def _define_operator(symbols: tuple[Any, Any], instruction: str) -> None:
    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return _elementwise(
            lambda builder, x, y: getattr(builder, instruction)(x, y, flags=["contract"]), a, b
        )

    def call(a: Any, b: Any) -> Any:
        return apply(a, b)

    def implement(a: Any, b: Any) -> Any:
        return call if isinstance(a, LanesType) or isinstance(b, LanesType) else None

    for symbol in symbols:
        overload(symbol)(implement)


_define_operator((operator.add, operator.iadd), "fadd")
_define_operator((operator.sub, operator.isub), "fsub")
_define_operator((operator.mul, operator.imul), "fmul")
_define_operator((operator.truediv, operator.itruediv), "fdiv")


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """Return lanes of the same type as `like`, with `value` in each."""
    return _elementwise(lambda builder, _, copies: copies, like, value)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return _elementwise(_larger, a, b)


@intrinsic
def if_greater(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """Return `then` in the lanes where a > b, and `otherwise` in the rest."""
    return _elementwise(
        lambda builder, a, b, x, y: builder.select(builder.fcmp_ordered(">", a, b), x, y),
        a,
        b,
        then,
        otherwise,
    )


@intrinsic
def lane_numbers(_: Any, like: Any) -> Any:
    """Return 0, 1, 2, … in lanes of the same type as `like`."""
    return _elementwise(lambda builder, a: ir.Constant(a.type, [float(k) for k in range(a.type.count)]), like)


@intrinsic
def highest(_: Any, lanes: Any) -> Any:
    """Return the largest lane, as a scalar."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (vector,) = arguments
        while half := vector.type.count // 2:
            halves = (_shuffle(builder, vector, list(range(start, start + half))) for start in (0, half))
            vector = _larger(builder, *halves)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return lanes.dtype(lanes), generate


@intrinsic
def exp2(_: Any, lanes: Any) -> Any:
    """Return 2^z to about one rounding, for z up to 100. Results too small to matter are left above zero.

    With n the whole number nearest to z, Taylor's series gives 2^(z − n), and n is added to its exponent.
    """
    bits = lanes.dtype.bitwidth
    mantissa, degree, floor = (23, 6, -80.0) if bits == 32 else (52, 12, -600.0)

    def operation(builder: Any, z: Any) -> Any:
        integers = ir.VectorType(ir.IntType(bits), lanes.count)

        def constant(value: float, kind: Any = z.type) -> Any:
            return ir.Constant(kind, [value] * lanes.count)

        z = _larger(builder, z, constant(floor))
        rounder = constant(1.5 * 2.0**mantissa)  # Adding it leaves n in the lowest bits.
        rounded = builder.fadd(z, rounder)
        fraction = builder.fsub(z, builder.fsub(rounded, rounder))
        series = constant(log(2) ** degree / factorial(degree))
        for k in reversed(range(degree)):
            series = builder.fmul(series, fraction, flags=["contract"])
            series = builder.fadd(series, constant(log(2) ** k / factorial(k)), flags=["contract"])
        exponent = builder.shl(builder.bitcast(rounded, integers), constant(mantissa, integers))
        return builder.bitcast(builder.add(builder.bitcast(series, integers), exponent), z.type)

    return _elementwise(operation, lanes)
