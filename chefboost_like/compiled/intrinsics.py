"""Processor instructions that Numba does not expose. Each works inside kernels only."""

import sys
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

_INT = ir.IntType(32)


def _instruction(returns: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Turn `emit(builder, address, *values)` into a call `f(array, index, *values)`."""

    def decorate(emit: Callable[..., Any]) -> Callable[..., Any]:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            array, index, *values = cgutils.unpack_tuple(builder, args[0])
            data = context.make_array(signature.args[0][0])(context, builder, array).data
            return emit(builder, builder.gep(data, [index]), *values)

        def typed(_: Any, *args: Any) -> Any:
            plain = types.StarArgTuple.from_types([types.unliteral(arg) for arg in args])
            return returns(plain), generate

        return intrinsic(typed)

    return decorate


@_instruction(types.void)
def prefetch(builder: Any, address: Any) -> None:
    """Start fetching the array's item at a flat index. Any index is safe."""
    pointer = builder.bitcast(address, cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT, _INT, _INT])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
    builder.call(function, [pointer, _INT(0), _INT(3), _INT(1)])


@_instruction(types.int64)
def atomic_load(builder: Any, address: Any) -> Any:
    return builder.load_atomic(address, "acquire", 8)


@_instruction(types.void)
def atomic_store(builder: Any, address: Any, value: Any) -> None:
    builder.store_atomic(value, address, "release", 8)


@_instruction(types.boolean)
def compare_and_swap(builder: Any, address: Any, old: Any, new: Any) -> Any:
    return builder.extract_value(builder.cmpxchg(address, old, new, "acq_rel", "acquire"), 1)


def _float_bits(_: Any, value: Any) -> Any:
    """The bits of a float32, which sort as the floats do when those are positive."""
    return types.int32(types.float32), lambda _, builder, __, args: builder.bitcast(args[0], _INT)


def _trailing_zeros(_: Any, word: Any) -> Any:
    """The position of the lowest set bit, or the word's width if there is none."""
    defined_at_zero = ir.IntType(1)(0)
    return word(word), lambda _, builder, __, args: builder.cttz(args[0], defined_at_zero)


float_bits = intrinsic(_float_bits)
trailing_zeros = intrinsic(_trailing_zeros)
give_way = types.ExternalFunction(
    "SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32()
)
