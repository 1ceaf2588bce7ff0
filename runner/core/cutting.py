"""Cutting a product for streaming: into blocks that fit a budget, and each block into panels."""

import bisect
import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from runner.core.kernel import Plan
from runner.core.matrix import GUARD_BYTES
from runner.core.problem import Problem
from runner.core.units import ceil_div, round_up, spans

GRAIN = 256  # panels start at multiples of this many lines, as `Panel.first` must
_TILE = 128  # the side of the largest tile that kernels commonly work in
_PANEL_BYTES = 2**20  # n panels a side need an operand of n^2 times this: commands cost time too
_FEWEST_PANELS, _MOST_PANELS = 3, 16  # two would hide less than their commands cost
_BLOCK_COST = 2**24  # a block's commands and idle units cost as much as moving this many bytes
_ROW_COST = 2**11  # and so does each row of a rectangle, this many
_DEVICE_SPEEDUP = 32  # of a device's own memory over the link to it

Region = tuple[slice, slice]  # rows and columns of op(A), op(B) or C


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


class Step(NamedTuple):
    """A panel arrives, and completes a part of C. Either may be empty."""

    operand: str
    lines: slice  # rows of A, or columns of B
    rows: slice
    columns: slice

    @property
    def completes(self) -> bool:
        return bool(self.rows.stop and self.columns.stop)

    def arrivals(self, depth: int, with_c: bool) -> dict[str, Region]:
        """What has to be uploaded for this step."""
        parts = {self.operand: region_of(self.operand, self.lines, depth)}
        return parts | ({"c": (self.rows, self.columns)} if with_c and self.completes else {})


def region_of(name: str, lines: slice, depth: int) -> Region:
    return (lines, slice(0, depth)) if name == "a" else (slice(0, depth), lines)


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


def panel_counts(block: Problem, asked: int | None = None) -> dict[str, int]:
    """For A and B. The smaller comes in two panels and so is soon whole: from then on, C can leave
    as fast as the other arrives.
    """
    count = math.isqrt(max(map(block.nbytes, block.operands)) // _PANEL_BYTES)
    count = asked or (min(count, _MOST_PANELS) if count >= _FEWEST_PANELS else 1)
    larger, length = ("a", block.m) if block.m >= block.n else ("b", block.n)
    if not asked and block.transposed(larger) == (larger == "a"):  # its panels cut stored rows
        count = min(count, max(length * block.dtype_of("a").itemsize // (4 * _ROW_COST), 2))
    return {name: count if name == larger else min(count, 2) for name in block.operands[:-1]}


def steps(m: int, n: int, counts: Mapping[str, int]) -> list[Step]:
    """Panels of the operands in `counts` arrive in turn; any other is there already. Each panel
    meets all of the other operand that has come before it.
    """
    arrivals = [
        (turn, counts[name], name, lines)
        for name, length in (("b", n), ("a", m))
        if name in counts
        for turn, lines in enumerate(spans(length, round_up(ceil_div(length, counts[name]), GRAIN)))
    ]
    there = {"a": 0 if "a" in counts else m, "b": 0 if "b" in counts else n}
    found = []
    for *_, name, lines in sorted(arrivals, key=lambda arrival: arrival[:2]):
        there[name] = lines.stop
        ready = {other: slice(0, count) for other, count in there.items()} | {name: lines}
        found.append(Step(name, lines, ready["a"], ready["b"]))
    return found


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
        return problem.nbytes(name) * (1 if whole_rows else 1 + _ROW_COST / row)

    a, b, c = map(once, "abc")
    times_a = across if deep > 1 or (blocking.stays == "b" and down > 1) else 1
    times_b = down if deep > 1 or (blocking.stays == "a" and across > 1) else 1
    moved = a * times_a + b * times_b
    if deep > 1:  # C leaves while nothing arrives, and the device rewrites it for every depth
        moved += c + 2 * problem.nbytes("c") * deep / _DEVICE_SPEEDUP
    working = _BLOCK_COST * down * across * deep  # mostly while the link is busy
    return max(moved, c, working) + block.nbytes("c") + working / 16
