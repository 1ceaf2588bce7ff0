"""Split-k, for products with too few tiles to fill the device."""

from dataclasses import replace
from typing import Any

from runner.core.kernel import Builder, Panel, View
from runner.core.problem import Problem
from runner.core.units import ceil_div, power_of_two, round_up
from runner.launch.program import Argument, Launch, epilogue_arguments, epilogue_program

MOST_PARTS = 65535  # the most work-groups that every GPU takes along dimension 1


def best_split(
    tiles: int, slots: int, k: int, start: float, split: float, per_part: float
) -> tuple[float, int]:
    """The least cost and the number of parts that has it, where `slots` work-groups run at once.

    The costs are in the time that a work-group takes for one k: to `start` and end a group, to
    `split` at all, and to write and read one part of one tile.
    """

    def cost(count: int) -> float:
        waves = ceil_div(tiles * count, slots)
        return waves * (k / count + start) + (count > 1) * (
            split + count * per_part * tiles / slots
        )

    most = max(2 * slots // tiles, 4) if tiles < 4 * slots else 1
    return min((cost(count), count) for count in range(1, most + 1))


class SplitK:
    """About `parts` parts, each a multiple of `step` deep.

    In `real_form`, every side and view that it is given is that of `problem.as_real`.
    """

    def __init__(
        self, builder: Builder, problem: Problem, parts: int, step: int, real_form: bool = False
    ) -> None:
        self._width = problem.type.components if real_form else 1
        k, self._itemsize = problem.k * self._width, problem.sum_dtype.itemsize // self._width
        self.depth = round_up(ceil_div(k, min(parts, MOST_PARTS)), step)
        if self.parts(k) > 1:
            self._program = epilogue_program(builder, problem, "add_partials.cl")
            most = min(256, self._program.largest_group("add_partials"))
            self._items = power_of_two(min(most, *builder.device.facts.largest_sides[:2]))

    def parts(self, depth: int) -> int:
        return ceil_div(depth, self.depth)

    def scratch(self, rows: int, columns: int, depth: int, count: int) -> int:
        parts = self.parts(depth)
        return count * parts * rows * columns * self._itemsize if parts > 1 else 0

    def arguments(self, c: Panel) -> tuple[Argument, ...]:
        """The values of SPLIT_K_ARGUMENTS in `split_k.cl`."""
        return self.depth, c.scratch

    def finish(self, c: Panel, depth: int, alpha: complex, beta: complex) -> list[Launch]:
        """The launch that adds the partial sums up, if there are any."""
        if (parts := self.parts(depth)) == 1:
            return []
        view, bias = self._in_numbers(c.view), c.bias and self._in_numbers(c.bias)
        # Items share an element only where there are too few elements to go round.
        elements = view.count * view.rows * view.columns
        lanes = power_of_two(min(parts // 4, 2**17 // elements, self._items))
        width = self._items // lanes
        arguments = (
            view.count,
            view.rows,
            view.columns,
            *epilogue_arguments(view, alpha, beta, bias),
        )
        size, group = (round_up(elements, width), lanes), (width, lanes)
        return [self._program.launch("add_partials", size, group, *arguments, c.scratch, parts)]

    def _in_numbers(self, view: View) -> View:
        if self._width == 1:
            return view
        keys: Any = {
            x: getattr(view, x) // self._width for x in ("columns", "offset", "stride", "step")
        }
        return replace(view, **keys)
