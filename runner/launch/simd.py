"""`simd`: packing and a vector micro-kernel, for CPUs."""

import functools
import itertools
from dataclasses import dataclass

from runner.core.errors import one_of
from runner.core.kernel import EVERYTHING, Builder, Kernel, Panel, Plan, Scratch
from runner.core.problem import Problem
from runner.core.units import ceil_div, power_of_two, round_up
from runner.launch.adapters import in_real_form
from runner.launch.fitting import check_counts, require_product
from runner.launch.program import Launch, LaunchPlan, Program, gemm_arguments
from runner.launch.simd_narrow import NarrowPlan, is_narrow
from runner.launch.simd_shared import ends_of, packed_a_size, simd_program, step_cycles, threads_for
from runner.runtime.rules import default_settings

_STRIP = 48  # about this many rows of A are packed at a time
_CARRIED_ROWS = 512
_PACKING = 16  # packing an element takes about as long as this many vector lanes' multiplications
_SMALL_BYTES, _SMALL_NARROW_BYTES = 2**15, 2**11  # of one matrix of A or of B
_PAGE_BYTES = 4096


@dataclass(frozen=True)
class Simd(Kernel):
    knows = EVERYTHING
    folds = replays = True

    width: int | None = None
    rows: int | None = None
    vectors: int | None = None
    block_n: int | None = None
    block_k: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, rows=32, vectors=8, block_n=8192, block_k=8192)
        if self.width:
            one_of("kernel.width", str(self.width), ("2", "4", "8", "16"))

    def plan(self, builder: Builder, problem: Problem) -> Plan:
        require_product("simd", problem)
        setting = default_settings("simd", self, builder.device.facts, real := problem.as_real)[0]
        setting.setdefault("width", setting["vector_bytes"] // real.sum_dtype.itemsize)
        in_place = _is_small(real) and not (self.block_n or self.block_k)
        if self == Simd() and not in_place and is_narrow(problem, setting):
            return in_real_form(problem, NarrowPlan(builder, problem, setting))
        if problem.batch > 1 and not (self.width or self.rows or self.vectors):
            setting |= _micro_kernel_for(real.m, real.n, setting)
        return in_real_form(problem, _SimdPlan(builder, problem, setting, in_place))


def _is_small(real: Problem) -> bool:
    """Whether `simd_small.cl` suits it. That widens a 16-bit number each time it uses one."""
    most = _SMALL_NARROW_BYTES if real.type.is_narrow else _SMALL_BYTES
    return real.batch > 1 and max(map(real.single.nbytes, "ab")) <= most


def _micro_kernel_for(m: int, n: int, usual: dict[str, int]) -> dict[str, int]:
    """Every product of a batch has edges, so this is the shape that wastes least on them."""
    width = max(power_of_two(min(usual["width"], n)), 2)

    def cycles(shape: tuple[int, int]) -> float:
        rows, vectors = shape
        return ceil_div(m, rows) * ceil_div(n, vectors * width) * step_cycles(rows, vectors)

    sums = usual["rows"] * usual["vectors"]
    shapes = itertools.product((4, 6, 8), range(1, usual["vectors"] + 1))
    rows, vectors = min((x for x in shapes if x[0] * x[1] <= sums), key=cycles)
    return {"width": width, "rows": rows, "vectors": vectors}


class _SimdPlan(LaunchPlan):
    def __init__(
        self, builder: Builder, problem: Problem, setting: dict[str, int], in_place: bool
    ) -> None:
        facts, itemsize = builder.device.facts, problem.as_real.sum_dtype.itemsize
        width = setting["width"]
        self._rows, self._columns = setting["rows"], setting["vectors"] * width
        self._block_n = round_up(setting["block_n"], self._columns)
        self._components, carries = problem.type.components, problem.type_of("c").is_narrow
        self._block_k = round_up(setting["block_k"], self._components)
        params = {"width": width, "rows": self._rows, "vectors": setting["vectors"]}
        params |= {"block_n": self._block_n, "block_k": self._block_k}
        super().__init__("simd", params)

        strip = round_up(_STRIP, self._rows)
        defines: dict[str, object] = {key.upper(): value for key, value in params.items()}
        defines |= {"STRIP": strip, "CARRIES": carries}
        defines["FETCH_NEXT"] = in_place and max(map(problem.single.nbytes, "abc")) > _PAGE_BYTES

        @functools.cache
        def program(name: str) -> Program:
            files = [*["simd_packing.cl"] * (name == "simd"), f"{name}.cl"]
            return simd_program(builder, problem, files, defines)

        self._program, self._in_place, self._width = program, in_place, width
        program(self._kernel_for(problem.as_real.n))
        self._threads, self._itemsize = facts.compute_units, itemsize
        self._strip = strip
        self._tallest = round_up(_CARRIED_ROWS, self._rows) if carries else 0
        self._geometry = functools.lru_cache(64)(self._geometry_of)

    def scratch(self, rows: int, columns: int, depth: int, count: int = 1) -> Scratch:
        each = max(self._layout(rows, columns, depth)[-1], self._in_place * depth * columns)
        threads = threads_for(count * rows * columns * depth, self._threads)
        return Scratch(c=threads * each * self._itemsize)

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: complex, beta: complex) -> list[Launch]:
        view, depth = c.view, a.view.columns
        threads, blocks, layout = self._geometry(view.count, view.rows, view.columns, depth)
        arguments = *gemm_arguments(a.view, b.view, view, alpha, beta, c.bias), view.count
        if (name := self._kernel_for(view.columns)) == "simd":
            arguments += *blocks, c.scratch, *layout
        else:
            arguments += c.scratch, depth * view.columns
        return [self._program(name).launch(name, (threads,), (1,), *arguments)]

    def _kernel_for(self, columns: int) -> str:
        return "simd_small" if self._in_place and columns >= self._width else "simd"

    def _geometry_of(
        self, count: int, m: int, n: int, k: int
    ) -> tuple[int, tuple[int, ...], list[int]]:
        threads, block_m, block_n = self._share_out(count, m, n, k)
        block_k = round_up(ceil_div(k, ceil_div(k, self._block_k)), self._components)
        return threads, (block_m, block_n, block_k), self._layout(m, n, k)

    def _layout(self, m: int, n: int, k: int) -> list[int]:
        """The ends of a thread's packed B, its packed A and, for a 16-bit C, its carried sums."""
        m, k = round_up(m, self._rows), min(k, self._block_k)
        n = min(round_up(n, self._columns), self._block_n)
        a = packed_a_size(min(m, self._strip), self._block_k)
        return ends_of(k * n, a, max(min(m, self._tallest) * n, self._rows * self._columns))

    def _share_out(self, count: int, m: int, n: int, k: int) -> tuple[int, int, int]:
        """The threads, and the block of C that lets the busiest of them end soonest."""
        threads = threads_for(count * m * n * k, self._threads)
        fewest = ceil_div(n, self._block_n)
        stacked = ceil_div(m, self._tallest or m)
        heights = {round_up(ceil_div(m, stacked + x), self._rows) for x in range(threads)}
        widths = {round_up(ceil_div(n, fewest + x), self._columns) for x in range(threads)}

        def cost(block: tuple[int, int]) -> int:
            height, width = block
            rounds = ceil_div(count * ceil_div(m, height) * ceil_div(n, width), threads)
            return rounds * (height * width + _PACKING * (height // 2 + width))

        height, width = min(((x, y) for x in sorted(heights) for y in sorted(widths)), key=cost)
        return min(threads, count * ceil_div(m, height) * ceil_div(n, width)), height, width
