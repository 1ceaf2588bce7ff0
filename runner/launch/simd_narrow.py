"""`simd` for products with a narrow side, whose wide operand is read where it lies."""

import functools
import itertools
import math
from abc import ABC, abstractmethod

from runner.core.kernel import Builder, Panel, Scratch
from runner.core.problem import Problem
from runner.core.units import ceil_div, round_up
from runner.launch.program import Launch, LaunchPlan, epilogue_arguments, matrix_arguments
from runner.launch.simd_shared import (
    ends_of,
    is_beyond_caches,
    packed_a_size,
    simd_program,
    step_cycles,
    threads_for,
)
from runner.launch.split_k import SplitK

_NARROW = 192  # the longest narrow side
_LEAST_ELEMENTS = 2**15  # of the wide operand: for fewer, a build of their own is not worth it
_READING = 8  # reading an element from a cache takes about as long as this many multiplications
_LEAST_PART = 2**24  # multiplications in a part of k that pay for the launch that adds it
_ADDING = 128  # steps of k that take as long as adding up a part
_LEAST_SHARE = 64  # of the wide side, for a thread
_K_STEP = 32  # parts and stretches of k are multiples of this, and so of any group or cache line
_L1_BYTES, _L2_BYTES = 24 * 2**10, 2**19  # of what is to stay in each of a core's caches
_LONGEST_STRETCH = 4096
_ROW_CYCLES = 8  # to add up a row of the tall micro-kernel, besides its shuffles


def is_narrow(problem: Problem, usual: dict[str, int]) -> bool:
    """Whether the wide operand weighs more than the rest, or the usual vectors would be half empty.

    The narrow operand is packed all the same, and C takes a pass of its own.
    """
    (narrow, wide), k = sorted((problem.m, problem.n)), problem.k
    if narrow > _NARROW or wide * k < _LEAST_ELEMENTS:
        return False
    half_empty = 2 * problem.as_real.n <= usual["vectors"] * usual["width"] and problem.batch == 1
    return half_empty or (k >= 2 * narrow and max(wide, k) >= 4 * narrow)


class _Form(ABC):
    """A micro-kernel for `simd_narrow.cl`. All sides are those of the real product that it sees."""

    name: str
    files: tuple[str, ...]
    good_share: int  # of the wide side, for a thread
    rows: int
    vectors: int
    block_k: int
    step: int  # along the wide side, of the micro-kernel
    block: int  # and the most of a block
    defines: dict[str, object]

    @abstractmethod
    def room(self, m: int, n: int, k: int) -> list[int]:
        """The pitch of a thread's totals, and the ends of the pieces of its `Room`."""


class _Tall(_Form):
    name, files, good_share = "tall", ("simd_tall.cl",), 256

    def __init__(self, real: Problem, usual: dict[str, int]) -> None:
        self._width = width = usual["width"]
        self.rows = self.step = usual["rows"]
        itemsize = real.sum_dtype.itemsize

        def panels(group: int, vectors: int) -> int:
            return ceil_div(real.n * group, vectors * width)

        def stretch(group: int, vectors: int) -> int:
            """Packed B stays in the L2 cache, and rows of A that meet several panels in L1."""
            count = panels(group, vectors)
            most = min(_LONGEST_STRETCH, _L2_BYTES * group // (count * vectors * width * itemsize))
            most = min(most, _L1_BYTES // (self.rows * itemsize)) if count > 1 else most
            return round_up(most, _K_STEP)

        def cycles(shape: tuple[int, int]) -> float:
            group, vectors = shape
            shuffles = 2 * (vectors + group.bit_length()) * (group > 1)
            endings = ceil_div(real.k, stretch(*shape)) * self.rows * (_ROW_CYCLES + shuffles)
            steps = ceil_div(real.k, group) * step_cycles(self.rows, vectors)
            return panels(*shape) * (steps + endings)

        groups = sorted({1, min(4, width), width})
        group, self.vectors = min(
            itertools.product(groups, range(1, usual["vectors"] + 1)), key=cycles
        )
        self._panel = self.vectors * width // group
        self.block_k = stretch(group, self.vectors)
        # Each block packs B anew, unless one stretch is all of k. Then its totals can stay in L1.
        self.block = round_up(2048 if real.k > self.block_k else 48, self.rows)
        self.defines = {"TALL": True, "GROUP": group}

    def room(self, m: int, n: int, k: int) -> list[int]:
        n = round_up(n, self._panel)
        pitch = round_up(n, self._width) + self._width
        packed = round_up(min(k, self.block_k), _K_STEP) * n
        tile = self.rows * self.vectors * self._width
        return [pitch, *ends_of(min(m, self.block) * pitch, 0, packed, tile)]


class _Wide(_Form):
    name, files, good_share = "wide", ("simd_packing.cl", "simd_wide.cl"), 1024

    def __init__(self, real: Problem, usual: dict[str, int]) -> None:
        self._width = usual["width"]
        sums, itemsize = usual["rows"] * usual["vectors"], real.sum_dtype.itemsize
        self.rows = real.m if real.m <= 2 else min((6, 4), key=lambda x: round_up(real.m, x))
        self.vectors = min(sums // self.rows, 4)
        copies = real.m > self.rows
        # Main memory is fastest with few streams, and arithmetic with long stretches.
        streams = not copies and is_beyond_caches(real.nbytes("b"))
        self.block_k = 8 if streams else 64 if copies else 32
        self.step = self.vectors * self._width
        self.block = round_up(min(_L2_BYTES // itemsize // real.m, 8192), self.step)
        self.defines = {"TALL": False, "BLOCK_K": self.block_k}
        self.defines |= {"COPIES": copies, "AHEAD": (2048 if streams else 1024) // itemsize}

    def room(self, m: int, n: int, k: int) -> list[int]:
        m, depth = round_up(m, self.rows), min(k, self.block_k)
        pitch = round_up(min(n, self.block), self.step) + self._width
        a = packed_a_size(m, self.block_k)
        return [pitch, *ends_of(m * pitch, a, depth * self.step, m * pitch)]


class NarrowPlan(LaunchPlan):
    """`usual` is the device's setting for products that are not narrow."""

    def __init__(self, builder: Builder, problem: Problem, usual: dict[str, int]) -> None:
        b_is_wide = problem.n > problem.m
        self._tall = problem.trans_b if b_is_wide else not problem.trans_a
        self._flips = b_is_wide == self._tall
        seen = problem.transposed_product if self._flips else problem
        real = seen.as_real
        self._form = form = (_Tall if self._tall else _Wide)(real, usual)
        self._units, self._itemsize = builder.device.facts.compute_units, real.sum_dtype.itemsize
        self._components = problem.type.components

        shape = {"width": usual["width"], "rows": form.rows, "vectors": form.vectors}
        defines = form.defines | {key.upper(): value for key, value in shape.items()}
        files = ["split_k.cl", "simd_narrow.cl", *form.files]
        self._program = simd_program(builder, seen, files, defines | {"FLIPPED": self._flips})

        self._split = SplitK(builder, problem, self._parts(real), _K_STEP, real_form=True)
        self._geometry = functools.lru_cache(64)(self._geometry_of)
        params = {"form": form.name, **shape, "block_k": form.block_k}
        super().__init__("simd", params | {"parts": self._split.parts(real.k)})

    def scratch(self, rows: int, columns: int, depth: int, count: int = 1) -> Scratch:
        m, n = self._sides(rows, columns)
        threads = threads_for(_work(count, m, n, depth), self._units)
        rooms = max(threads, self._split.parts(depth)) * self._form.room(m, n, depth)[-1]
        return Scratch(c=(self._first_room(count, m, n, depth) + rooms) * self._itemsize)

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: complex, beta: complex) -> list[Launch]:
        view, k = c.view, a.view.columns
        m, n = self._sides(view.rows, view.columns)
        size, blocks, layout = self._geometry(view.count, m, n, k)
        left, right = (b, a) if self._flips else (a, b)
        arguments = (
            *(m, n, k, *matrix_arguments(left.view), *matrix_arguments(right.view)),
            *epilogue_arguments(view, alpha, beta, c.bias),
            *(view.count, *blocks, *self._split.arguments(c), *layout),
        )
        launch = self._program.launch("simd_narrow", size, (1, 1), *arguments)
        return [launch, *self._split.finish(c, k, alpha, beta)]

    def _parts(self, real: Problem) -> int:
        """Of k. Short shares of the wide side cost a little, and idle threads much more."""
        side = real.m if self._tall else real.n

        def to_fill(share: int, least_depth: int) -> int:
            return min(self._units // (real.batch * max(side // share, 1)), real.k // least_depth)

        wanted = max(to_fill(self._form.good_share, 32 * _ADDING), to_fill(_LEAST_SHARE, _ADDING))
        return max(min(wanted, _work(real.batch, real.m, real.n, real.k) // _LEAST_PART), 1)

    def _sides(self, rows: int, columns: int) -> tuple[int, int]:
        """The kernel's m and n, from those of C in real form."""
        if self._flips:
            return columns // self._components, rows * self._components
        return rows, columns

    def _first_room(self, count: int, m: int, n: int, k: int) -> int:
        """The threads' scratch memory follows the partial sums."""
        return ends_of(self._split.scratch(m, n, k, count) // self._itemsize)[0]

    def _geometry_of(
        self, count: int, m: int, n: int, k: int
    ) -> tuple[tuple[int, int], tuple[int, int], list[int]]:
        form, parts, side = self._form, self._split.parts(k), m if self._tall else n
        threads = max(threads_for(_work(count, m, n, k), self._units) // parts, 1)
        blocks = round_up(ceil_div(side, form.block), threads // math.gcd(count, threads))
        block = round_up(ceil_div(side, blocks), form.step)
        depth = min(k, self._split.depth)
        block_k = round_up(ceil_div(depth, ceil_div(depth, form.block_k)), _K_STEP)
        size = min(threads, count * ceil_div(side, block)), parts
        return size, (block, block_k), [self._first_room(count, m, n, k), *form.room(m, n, k)]


def _work(count: int, m: int, n: int, k: int) -> int:
    """In multiplications, or their worth in reading."""
    return count * max(m * n, _READING * max(m, n)) * k
