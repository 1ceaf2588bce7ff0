"""Cutting a product for streaming: into blocks that fit a budget, and each block into panels."""

import bisect
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from runner.core.kernel import Plan
from runner.core.matrix import GUARD_BYTES
from runner.core.problem import Problem
from runner.core.units import ceil_div, round_up, spans

GRAIN = 256  # panels start at multiples of this many lines, as `Panel.first` must
_PANEL_BYTES = 2**20  # n panels a side need an operand of n^2 times this: commands cost time too
_MOST_PANELS = 16
_BLOCK_COST = 2**22  # the commands for one block take as long as moving this many bytes
_DEVICE_SPEEDUP = 32  # of a device's own memory over the link to it

Region = tuple[slice, slice]  # rows and columns of op(A), op(B) or C


@dataclass(frozen=True)
class Blocking:
    """The largest block, as a problem of its own, and how many of each operand's fit at once."""

    block: Problem
    slots: dict[str, int]

    def sizes(self, plan: Plan) -> list[int]:
        """Of every buffer. Multiplications take turns, so all blocks of C share one scratch."""
        block = self.block
        scratch = plan.scratch(block.m, block.n, block.k)._asdict()
        sizes = [scratch["c"]]
        for name in block.operands:
            own = [block.nbytes(name) + 2 * GUARD_BYTES, scratch[name] if name != "c" else 0]
            sizes += own * self.slots[name]
        return sizes


class Step(NamedTuple):
    """A panel arrives, and completes a part of C. Either may be empty."""

    operand: str
    lines: slice  # rows of A, or columns of B
    rows: slice
    columns: slice

    @property
    def completes(self) -> bool:
        return self.rows.stop > 0 and self.columns.stop > 0

    def arrivals(self, depth: int, with_c: bool) -> dict[str, Region]:
        """What has to be uploaded for this step."""
        parts = {self.operand: region_of(self.operand, self.lines, depth)}
        return parts | ({"c": (self.rows, self.columns)} if with_c and self.completes else {})


def region_of(name: str, lines: slice, depth: int) -> Region:
    return (lines, slice(0, depth)) if name == "a" else (slice(0, depth), lines)


def choose_blocking(problem: Problem, plan: Plan, budget: int, largest: int) -> Blocking | None:
    """The blocks that move the fewest bytes, or None if even one element needs more room."""

    def blocking(m: int, n: int, k: int) -> Blocking:
        # A second slot lets the next block arrive early. Blocks run along k, then n, then m, so
        # an operand that stays for a whole inner loop would gain too little for the room it takes.
        deep = k < problem.k
        changes = {"a": deep or n == problem.n, "b": deep or n < problem.n, "c": not deep}
        whole = (m, n, k) == (problem.m, problem.n, problem.k)
        slots = {name: 2 if often and not whole else 1 for name, often in changes.items()}
        return Blocking(replace(problem, m=m, n=n, k=k), slots)

    def fits(candidate: Blocking) -> bool:
        sizes = candidate.sizes(plan)
        return max(sizes) <= largest and sum(sizes) <= budget

    if fits(whole := blocking(problem.m, problem.n, problem.k)):
        return whole
    heights = _lengths(problem.m)
    candidates = []
    for n, k in itertools.product(_lengths(problem.n), _lengths(problem.k)):
        tallest = bisect.bisect(heights, False, key=lambda m: not fits(blocking(m, n, k)))  # noqa: B023
        candidates += [blocking(m, n, k) for m in heights[max(tallest - 4, 0) : tallest]]
    return min(filter(fits, candidates), key=lambda x: _cost(problem, x), default=None)


def blocks(problem: Problem, block: Problem) -> Iterator[tuple[slice, slice, slice]]:
    """Rows, columns and depths. Every other row of blocks runs backwards, to reuse the last B."""
    columns = list(spans(problem.n, block.n))
    for index, rows in enumerate(spans(problem.m, block.m)):
        for each in reversed(columns) if index % 2 else columns:
            for depths in spans(problem.k, block.k):
                yield rows, each, depths


def panel_count(block: Problem) -> int:
    largest = max(map(block.nbytes, block.operands))
    return min(max(math.isqrt(largest // _PANEL_BYTES), 1), _MOST_PANELS)


def steps(m: int, n: int, panels: int, missing: str = "ab") -> list[Step]:
    """Panels of the `missing` operands arrive in turn, so the part of C that is done grows from
    one corner: each panel meets all of the other operand that is already there.
    """
    arrivals = [
        (lines.start / length, name == "a", name, lines)
        for name, length in (("a", m), ("b", n))
        if name in missing
        for lines in spans(length, round_up(ceil_div(length, panels), GRAIN))
    ]
    there = {"a": 0 if "a" in missing else m, "b": 0 if "b" in missing else n}
    found = []
    for *_, name, lines in sorted(arrivals, key=lambda arrival: arrival[:2]):
        there[name] = lines.stop
        ready = {other: slice(0, count) for other, count in there.items()} | {name: lines}
        found.append(Step(name, lines, ready["a"], ready["b"]))
    return found


def _lengths(side: int) -> list[int]:
    """Ascending lengths that cut a side about evenly, in whole grains where they are long."""
    counts = {*range(1, 9), *(round(1.4**x) for x in range(int(math.log(side, 1.4)) + 1)), side}
    even = (ceil_div(side, count) for count in counts)
    return sorted({min(round_up(x, GRAIN), side) if x > GRAIN else x for x in even})


def _cost(problem: Problem, blocking: Blocking) -> float:
    """In bytes over the link."""
    block = blocking.block
    down, across, deep = (ceil_div(getattr(problem, x), getattr(block, x)) for x in "mnk")
    a, b, c = (problem.nbytes(name) if name in problem.operands else 0 for name in "abc")
    moved = a * (across if deep > 1 else 1) + b * (down if deep * across > 1 else 1)
    if deep > 1:  # C leaves while nothing arrives, and the device rewrites it for every depth
        moved += c + 2 * c * deep // _DEVICE_SPEEDUP
    return max(moved, c) + block.nbytes("c") + _BLOCK_COST * down * across * deep
