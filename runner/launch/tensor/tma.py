"""The launch of `multiply_tma.cl`, after one of `realign.cl` for each operand that needs it."""

from dataclasses import replace

from runner.core.kernel import Panel, Scratch, View
from runner.core.units import ceil_div, round_up
from runner.launch.program import Launch, matrix_arguments
from runner.launch.tensor.plan import TensorPlan
from runner.launch.tensor.setting import WARP

_MAPS_BYTES = 3 * 128  # of a work-group
_COPIERS = 256  # items in a work-group of `realign`


class TmaPlan(TensorPlan):
    pieces = "realign", "mbarrier", "tma", "epilogue_tma", "multiply_tma"

    def scratch(self, rows: int, columns: int, depth: int, count: int = 1) -> Scratch:
        """Only a call shows whether an operand is aligned, so there is always room for a copy."""
        a, b = (
            self._count(name, count) * self._padded(lines) * self._padded(depth) * self._itemsize
            for name, lines in (("a", rows), ("b", columns))
        )
        maps = max(self._slots, self._most_parts) * _MAPS_BYTES
        return Scratch(a, b, maps + super().scratch(rows, columns, depth, count).c)

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: complex, beta: complex) -> list[Launch]:
        setting, view = self.setting, c.view
        parts, items = self._split(a.view.columns)[1], setting.items + WARP
        tiles = view.count * setting.tiles(view.rows, view.columns)
        # As few work-groups as end no later, so that all take the same number of turns.
        turns = ceil_div(tiles, max(self._slots // parts, 1))
        size = ceil_div(tiles, turns) * items, parts
        arguments = *self._arguments(self._aligned(a), self._aligned(b), c, alpha, beta), view.count
        return [self.program.launch("multiply", size, (items, 1), *arguments)]

    def packing(self, a: Panel | None, b: Panel | None) -> list[Launch]:
        launches = []
        for name, panel in ("realign_a", a), ("realign_b", b):
            if panel and not panel.view.starts_aligned(self._piece):
                stored = panel.view.flipped() if panel.view.transposed else panel.view
                rows = stored.count * stored.rows
                size = round_up(rows * ceil_div(stored.columns, self._piece), _COPIERS)
                arguments = rows, stored.rows, stored.columns, *matrix_arguments(stored)
                launches.append(
                    self.program.launch(name, (size,), (_COPIERS,), *arguments, panel.scratch)
                )
        return launches

    @property
    def _slots(self) -> int:
        return self._units * self.setting.resident

    def _variant(self, a: View, b: View) -> tuple[tuple[str, object], ...]:
        return (("JOINS", self._most_parts > 1),)

    def _padded(self, length: int) -> int:
        return round_up(length, self._piece)

    def _aligned(self, panel: Panel) -> View:
        """The operand itself, or its copy."""
        view = panel.view
        if view.starts_aligned(self._piece):
            return view
        rows, columns = (view.rows, view.columns)[:: -1 if view.transposed else 1]
        stride = self._padded(columns)
        assert panel.scratch
        step = rows * stride * (view.count > 1)
        return replace(view, buffer=panel.scratch, offset=0, stride=stride, step=step)
