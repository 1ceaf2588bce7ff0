"""What is to be computed, apart from the data and the device."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from runner.core.errors import BadInput, number

Array = NDArray[Any]

OPS = ("gemm", "gemv", "asum")
DTYPES = ("float32", "float64", "float16")
# Kernels count along one side in 32 bits, and round up to whole tiles. Offsets have 64 bits.
LONGEST_SIDE = 2**31 - 2**16


def check_sides(*sides: int) -> None:
    if max(sides) > LONGEST_SIDE:
        raise BadInput(f"a side of {max(sides)} is too long: keep to {LONGEST_SIDE}")


def factor(key: str, value: object, dtype: str) -> float:
    """Kernels take alpha and beta in the type of their sums, which has to hold them."""
    limits = np.finfo(np.promote_types(dtype, np.float32))
    checked = number(key, value, -float(limits.max), float(limits.max))
    if 0 < abs(checked) < float(limits.tiny):
        raise BadInput(
            f"{key}={value} is too small for {dtype}: give 0, or {limits.tiny:.3g} or more"
        )
    return checked


@dataclass(frozen=True)
class Problem:
    """C = alpha op(A) op(B) + beta C, where op(A) is m x k and op(B) is k x n.

    `gemv` has n = 1. `asum` has m = n = 1 and no B: C is the sum of the magnitudes of A.
    Every matrix is stored by rows; with `trans_a`, the stored A is k x m.
    """

    m: int
    n: int
    k: int
    dtype: str = "float32"
    alpha: float = 1.0
    beta: float = 0.0
    trans_a: bool = False
    trans_b: bool = False
    op: str = "gemm"

    @cached_property
    def operands(self) -> tuple[str, ...]:
        """The names of all the matrices."""
        return ("a", "c") if self.op == "asum" else ("a", "b", "c")

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """The names of the matrices that are read."""
        return self.operands if self.beta else self.operands[:-1]

    @property
    def sum_dtype(self) -> np.dtype[Any]:
        """The type that sums are kept in."""
        return np.promote_types(self.dtype, np.float32)

    @property
    def flops(self) -> int:
        return self.k if self.op == "asum" else 2 * self.m * self.n * self.k

    def transposed(self, name: str) -> bool:
        return {"a": self.trans_a, "b": self.trans_b, "c": False}[name]

    def shape(self, name: str) -> tuple[int, int]:
        """The shape that a matrix is stored in."""
        rows, columns = {"a": (self.m, self.k), "b": (self.k, self.n), "c": (self.m, self.n)}[name]
        return (columns, rows) if self.transposed(name) else (rows, columns)

    def dtype_of(self, name: str) -> np.dtype[Any]:
        """A sum of magnitudes soon passes float16's range, so it stays in the type of the sum."""
        return self.sum_dtype if (self.op, name) == ("asum", "c") else np.dtype(self.dtype)

    def nbytes(self, name: str) -> int:
        return math.prod(self.shape(name)) * self.dtype_of(name).itemsize

    def offset(self, name: str, row: int, column: int) -> int:
        """In bytes, of an element of op(A), op(B) or C."""
        major, minor = (column, row) if self.transposed(name) else (row, column)
        return (major * self.shape(name)[1] + minor) * self.dtype_of(name).itemsize

    def oriented(self, name: str, stored: Array) -> Array:
        """op(A) or op(B), as a view of the stored matrix."""
        return stored.T if self.transposed(name) else stored
