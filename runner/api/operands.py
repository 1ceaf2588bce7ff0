"""The rules of `numpy.matmul` for shapes and dtypes, for arrays of any kind."""

import functools
from typing import Any, NamedTuple

import numpy as np

from runner.core.dtypes import DTYPES, DType, holds_numbers, promoted
from runner.core.errors import BadInput
from runner.core.problem import check_sides, factor

Shape = tuple[int, ...]
NAMES = "a", "b", "out", "bias"
NEEDS_OUT = "beta adds to the old values of out: pass out="
ONE, ZERO = 1.0, 0.0  # the defaults of alpha and beta, which need no check


class BadType(BadInput, TypeError):
    """Where `numpy.matmul` raises `TypeError`."""


class Sides(NamedTuple):
    stack: Shape  # the axes of the batch, broadcast
    m: int
    n: int
    k: int
    shape: Shape  # of the result, which lacks a vector's side of length 1


@functools.lru_cache(1024)
def sides_of(a: Shape, b: Shape, out: Shape | None, bias: Shape | None, components: int) -> Sides:
    if not (a and b):
        raise BadInput(f"matmul takes no scalars, and the shapes are {a} and {b}: use * instead")
    k, depth = a[-1], b[-2:][0]
    if k != depth:
        raise BadInput(f"shapes do not match: a is {a} and b is {b}, and {k} is not {depth}")
    rows, columns = a[-2:-1], b[-1:] * (len(b) > 1)
    m, n, stack = (*rows, 1)[0], (*columns, 1)[0], _broadcast(a[:-2], b[:-2])
    if stack is None:
        raise BadInput(f"the stacks of a, {a[:-2]}, and of b, {b[:-2]}, do not broadcast together")
    check_sides(m, n, k, components=components)
    shape = stack + rows + columns
    if out is not None and out != shape:  # the operands may be broadcast to a larger stack
        larger = out[: len(out) - len(rows + columns)]
        if larger + rows + columns != out or _broadcast(stack, larger) != larger:
            raise BadInput(f"out has the non-broadcastable shape {out}: give one of {shape}")
        stack, shape = larger, out
    if bias is not None and bias != (n,):
        raise BadInput(f"the bias has the shape {bias}: give one number for each column, {(n,)}")
    return Sides(stack, m, n, k, shape)


def _broadcast(first: Shape, second: Shape) -> Shape | None:
    if first == second or not (first and second):
        return first or second
    try:
        return np.broadcast_shapes(first, second)
    except ValueError:
        return None


@functools.lru_cache(256)
def dtype_for(
    a: np.dtype[Any], b: np.dtype[Any], out: np.dtype[Any] | None, bias: np.dtype[Any] | None
) -> DType:
    """Of the product. The bias is converted to that, and the product to the dtype of `out`."""
    if not (holds_numbers(a) and holds_numbers(b)) or (name := promoted(a, b).name) not in DTYPES:
        raise BadType(
            f"a is {a} and b is {b}, and matmul multiplies floats and complex numbers: "
            f"convert them to one of {', '.join(DTYPES)}"
        )
    dtype = DTYPES[name]
    kinds = "c" if dtype.is_complex else "fcV"  # bfloat16 is of the last
    if out is not None and not (holds_numbers(out) and out.kind in kinds):
        raise BadType(f"Cannot cast ufunc 'matmul' output from {name} to {out}: give a {name} out")
    if bias is not None and not (holds_numbers(bias) and (dtype.is_complex or bias.kind != "c")):
        raise BadType(f"the bias is {bias}, and the product is {name}: convert one of them")
    return dtype


def require_old_values(out: np.dtype[Any] | None, dtype: DType) -> None:
    """For a beta other than 0."""
    if out is None:
        raise BadInput(NEEDS_OUT)
    if out.kind == "c" and not dtype.is_complex:
        raise BadInput(f"beta adds to a complex out, and a and b are {dtype.name}: convert them")


def checked(key: str, value: Any, dtype: DType) -> complex:
    """Alpha or beta, as kernels take it."""
    least, most = dtype.factors
    if type(value) in (float, int) and (not value or least <= abs(value) <= most):
        return float(value)
    try:
        value = complex(value)
    except (TypeError, ValueError, OverflowError):
        raise BadInput("alpha and beta must be numbers") from None
    return factor(key, value, dtype.name)
