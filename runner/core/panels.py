"""Cutting a block into panels, and the order in which they arrive."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from runner.core.problem import Problem
from runner.core.units import ceil_div, round_up, spans

GRAIN = 256  # panels start at multiples of this many lines, as `Panel.first` must
ROW_COST = 2**11  # each row of a rectangle takes as long as moving this many more bytes
_PANEL_BYTES = 2**20  # n panels a side need an operand of n^2 times this: commands cost time too
_FEWEST_PANELS, _MOST_PANELS = 3, 16  # two would hide less than their commands cost

Region = tuple[slice, slice]  # rows and columns of op(A), op(B) or C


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


def panel_counts(block: Problem, asked: int | None = None) -> dict[str, int]:
    """For A and B. The smaller comes in two panels and so is soon whole: from then on, C can leave
    as fast as the other arrives.
    """
    count = math.isqrt(max(map(block.nbytes, block.operands)) // _PANEL_BYTES)
    count = asked or (min(count, _MOST_PANELS) if count >= _FEWEST_PANELS else 1)
    larger, length = ("a", block.m) if block.m >= block.n else ("b", block.n)
    if not asked and block.transposed(larger) == (larger == "a"):  # its panels cut stored rows
        count = min(count, max(length * block.dtype_of("a").itemsize // (4 * ROW_COST), 2))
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
