"""From strided arrays on a device to the views that kernels take."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from runner.api.operands import Shape, Sides
from runner.api.size_classes import Kind
from runner.core.problem import LONGEST_SIDE

_WORTH_A_LAUNCH = 2**30  # multiplications
_WORTH_A_TILE = 256  # rows
_SMALL_COPY = 2**24  # elements

_Axis = list[int]  # its length, then the strides of A, B and C


class Strided(NamedTuple):
    shape: Shape
    strides: Shape  # in elements
    conjugated: bool = False

    def extent(self, itemsize: int) -> tuple[int, int]:
        """Where its memory starts and ends, in bytes from its first element."""
        reaches = [(x - 1) * y * itemsize for x, y in zip(self.shape, self.strides, strict=True)]
        return sum(x for x in reaches if x < 0), sum(x for x in reaches if x > 0) + itemsize


class Place(NamedTuple):
    """A `View`, less its memory and its offset."""

    rows: int
    columns: int
    stride: int
    transposed: bool = False
    matrices: int = 1
    step: int = 0


class Layout(NamedTuple):
    kind: Kind
    sizes: Shape  # the batch, m, n and k of one launch
    places: Sequence[Place]  # of A, B, C and perhaps the bias
    loops: Sequence[_Axis]  # the axes of the stack that the batch could not take
    swapped: bool  # it is the transposed product, so the caller's B comes first

    def starts(self) -> Iterator[list[int]]:
        """For each launch, the offsets of A, B, C and the bias."""
        if not self.loops:
            yield [0, 0, 0, 0]
            return
        for indices in itertools.product(*(range(axis[0]) for axis in self.loops)):
            pairs = list(zip(indices, self.loops, strict=True))
            yield [*(sum(i * axis[x] for i, axis in pairs) for x in (1, 2, 3)), 0]


def arranged(
    sides: Sides, dtype: str, a: Strided, b: Strided, c: Strided | None, bias: bool, copies: bool
) -> Layout | str:
    """Or which of a, b and c have to be contiguous: in capitals, with the whole stack.

    Without `c`, the result is contiguous. If the caller `copies`, it is also asked to where that
    is faster.
    """
    stack, m, n, k, _ = sides
    has_rows, has_columns = len(a.shape) > 1, len(b.shape) > 1
    of_a = _strides(a, stack, has_rows, True)
    of_b = _strides(b, stack, True, has_columns)
    of_c = _strides(c, stack, has_rows, has_columns) if c else contiguous_strides((*stack, m, n))
    if c and _overlaps_itself(c):
        return "c"
    names, swapped = "abc", bool(n > 1 and of_c[-1] != 1 and not bias)
    if swapped:
        of_a, of_b, of_c = ([*x[:-2], x[-1], x[-2]] for x in (of_b, of_a, of_c))
        names, a, b, m, n = "bac", b, a, n, m
    found = [_matrix(*x, copies) for x in ((m, k, of_a), (k, n, of_b), (m, n, of_c))]
    if found[2] and found[2][1]:
        found[2] = None
    if not (found[0] and found[1] and found[2]):
        return "".join(name for name, matrix in zip(names, found, strict=True) if not matrix)
    (stride_a, trans_a), (stride_b, trans_b), (stride_c, _) = found[0], found[1], found[2]

    axes = _merged(stack, of_a, of_b, of_c)
    if axes and not axes[-1][2] and not trans_a and axes[-1][0] * m <= LONGEST_SIDE // 2:
        # With one B for all, matrices of A that lie one below the other are one tall matrix.
        _, step_a, _, step_c = axes[-1]
        if m == 1 and step_a >= k and step_c >= n:
            stride_a, stride_c = step_a, step_c
        if (step_a, step_c) == (m * stride_a, m * stride_c):
            m *= axes.pop()[0]
        elif copies and m < _WORTH_A_TILE and len(axes) == 1 and step_a and step_c == m * n:
            return names[0] if (step_a, stride_a) != (m * k, k) else "c"
    axes.sort(key=lambda axis: (min(axis) >= 0, axis[0]))
    batch, *steps = axes.pop() if axes and min(axes[-1]) >= 0 else (1, 0, 0, 0)
    if axes and copies and batch * m * n * k < _WORTH_A_LAUNCH and not swapped:
        whole = math.prod(stack) * (sides.m * k + k * n)
        if whole <= _SMALL_COPY + 4 * sum(map(math.prod, (a.shape, b.shape, sides.shape))):
            own = zip("ABC", (of_a, of_b, of_c), strict=True)
            if unfit := "".join(x for x, of in own if len(_merged(stack, of)) > 1 or min(of) < 0):
                return unfit

    # A plan would fold a batch that has one B, and this one cannot be folded.
    shared = "none" if batch == 1 else "a" if not steps[0] else "b" if trans_a else "none"
    shared = "none" if shared == "b" and steps[1] else shared
    counts = [batch if step else 1 for step in steps]
    places = [
        Place(m, k, stride_a, trans_a, counts[0], steps[0]),
        Place(k, n, stride_b, trans_b, counts[1], steps[1]),
        Place(m, n, stride_c, False, counts[2], steps[2]),
        *[Place(1, n, n)] * bias,
    ]
    kind = Kind(dtype, trans_a, trans_b, shared, bias, a.conjugated, b.conjugated)
    return Layout(kind, (batch, m, n, k), places, axes, swapped)


def _strides(array: Strided, stack: Shape, has_rows: bool, has_columns: bool) -> list[int]:
    """Along the whole stack, the rows and the columns. They are 0 where it has only one."""
    strides = [y if x > 1 else 0 for x, y in zip(array.shape, array.strides, strict=True)]
    if not has_columns:
        strides.append(0)
    if not has_rows:
        strides.insert(len(strides) - 1, 0)
    return [0] * (len(stack) + 2 - len(strides)) + strides


def contiguous_strides(shape: Shape) -> list[int]:
    strides = [1]
    for length in shape[:0:-1]:
        strides.append(strides[-1] * length)
    return strides[::-1][: len(shape)]


def _matrix(rows: int, columns: int, strides: list[int], copies: bool) -> tuple[int, bool] | None:
    """Its stride, and whether it is transposed. Rows that overlap are better copied."""
    down, across = strides[-2:]
    if (across == 1 or columns <= 1) and (rows <= 1 or down >= columns * copies):
        return down if rows > 1 else columns, False
    if (down == 1 or rows <= 1) and across >= rows * copies:
        return across, True
    return None


def _merged(stack: Shape, *strides: list[int]) -> list[_Axis]:
    """The axes of the stack, with neighbours joined where all operands step through them evenly."""
    axes: list[_Axis] = []
    for length, *steps in zip(stack, *strides, strict=False):
        if length > 1:
            joins = axes and axes[-1][1:] == [step * length for step in steps]
            axes.append([length * (axes.pop()[0] if joins else 1), *steps])
    return axes


def _overlaps_itself(array: Strided) -> bool:
    reach = 1
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < reach:
            return True
        reach += stride * (length - 1)
    return False
