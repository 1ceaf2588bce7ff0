"""Cutting a product into blocks that fit a budget of device memory."""

import bisect
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from runner.core.kernel import Plan
from runner.core.matrix import GUARD_BYTES
from runner.core.panels import ROW_COST
from runner.core.problem import Problem
from runner.core.units import ceil_div, round_up, spans

_TILE = 128  # the side of the largest tile that kernels commonly work in
_BLOCK_COST = 2**24  # a block's commands and idle units cost as much as moving this many bytes
_DEVICE_SPEEDUP = 32  # of a device's own memory over the link to it


@dataclass(frozen=True)
class Blocking:
    """The largest block, as a problem of its own, and how many of each operand's fit at once."""

    block: Problem
    slots: dict[str, int]
    stays: str  # the operand whose block stays for a whole pass over the other

    def sizes(self, plan: Plan) -> list[int]:
        """Of every buffer. Multiplications take turns, so all blocks of C share one scratch."""
        block = self.block
        scratch = plan.scratch(block.m, block.n, block.k)._asdict()
        sizes: list[int] = [scratch["c"]]
        for name in block.operands:
            own = [block.nbytes(name) + 2 * GUARD_BYTES, scratch[name] if name != "c" else 0]
            sizes += own * self.slots[name]
        return sizes


def choose_blocking(problem: Problem, plan: Plan, budget: int, largest: int) -> Blocking | None:
    """The blocks that move the fewest bytes, or None if even one element needs more room."""

    def blocking(m: int, n: int, k: int, stays: str) -> Blocking:
        # A second slot lets the next block arrive early, which is worth its room only for an
        # operand that changes with every block.
        deep, cut = k < problem.k, {"a": m < problem.m, "b": n < problem.n}
        passes = "b" if stays == "a" else "a"
        changes = {stays: deep or (cut[stays] and not cut[passes]), passes: deep or cut[passes]}
        changes["c"] = not deep and any(cut.values())
        slots = {name: 1 + often for name, often in changes.items()}
        return Blocking(replace(problem, m=m, n=n, k=k), slots, stays)

    def fits(candidate: Blocking) -> bool:
        sizes = candidate.sizes(plan)
        return max(sizes) <= largest and sum(sizes) <= budget

    if fits(whole := blocking(problem.m, problem.n, problem.k, "a")):
        return whole
    heights = _lengths(problem.m)
    candidates = []
    for rest in itertools.product(_lengths(problem.n), _lengths(problem.k), "ab"):
        tallest = bisect.bisect(heights, False, key=lambda m: not fits(blocking(m, *rest)))
        candidates += [blocking(m, *rest) for m in heights[max(tallest - 4, 0) : tallest]]
    return min(filter(fits, candidates), key=lambda x: _cost(problem, x), default=None)


def blocks(problem: Problem, blocking: Blocking) -> Iterator[tuple[slice, slice, slice]]:
    """Rows, columns and depths. Every other pass runs backwards, to reuse the last one's end."""
    block = blocking.block
    sides = [list(spans(problem.m, block.m)), list(spans(problem.n, block.n))]
    outer, inner = sides if blocking.stays == "a" else reversed(sides)
    for index, kept in enumerate(outer):
        for passing in reversed(inner) if index % 2 else inner:
            rows, columns = (kept, passing) if blocking.stays == "a" else (passing, kept)
            for depths in spans(problem.k, block.k):
                yield rows, columns, depths


def _lengths(side: int) -> list[int]:
    """Ascending lengths that cut a side about evenly, in whole tiles where they are long."""
    counts = {*range(1, 9), *(round(1.4**x) for x in range(int(math.log(side, 1.4)) + 1)), side}
    even = (ceil_div(side, count) for count in counts)
    return sorted({min(round_up(x, _TILE), side) if x > _TILE else x for x in even})


def _cost(problem: Problem, blocking: Blocking) -> float:
    """In bytes over the link."""
    block = blocking.block
    down, across, deep = (ceil_div(getattr(problem, x), getattr(block, x)) for x in "mnk")

    def once(name: str) -> float:
        if name not in problem.operands:
            return 0
        row = block.shape(name)[1] * block.dtype_of(name).itemsize
        whole_rows = block.shape(name)[1] == problem.shape(name)[1]
        return problem.nbytes(name) * (1 if whole_rows else 1 + ROW_COST / row)

    a, b, c = map(once, "abc")
    times_a = across if deep > 1 or (blocking.stays == "b" and down > 1) else 1
    times_b = down if deep > 1 or (blocking.stays == "a" and across > 1) else 1
    moved = a * times_a + b * times_b
    if deep > 1:  # C leaves while nothing arrives, and the device rewrites it for every depth
        moved += c + 2 * problem.nbytes("c") * deep / _DEVICE_SPEEDUP
    working = _BLOCK_COST * down * across * deep  # mostly while the link is busy
    return max(moved, c, working) + block.nbytes("c") + working / 16
