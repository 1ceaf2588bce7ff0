"""The launch of `multiply_tma.cl`, after one of `realign.cl` for each operand that needs it."""

import functools

from runner.core.kernel import Builder, Panel, Scratch, View
from runner.core.problem import Problem
from runner.core.units import ceil_div, round_up
from runner.launch.program import Launch, matrix_arguments
from runner.launch.tensor.direct import DirectPlan
from runner.launch.tensor.plan import TensorPlan
from runner.launch.tensor.setting import Setting

_MAPS_BYTES = 3 * 128  # of a work-group
_COPIERS = 256  # items in a work-group of `realign`
_WORTH_A_COPY = 512  # lines of the other operand


class TmaPlan(TensorPlan):
    """Only a call shows whether an operand is aligned. There is room for a copy of one whose shape
    says that it is not, or that is used often enough to pay for it. Any other that is not aligned
    sends the call to the plan for `setting.loose`.
    """

    def __init__(self, builder: Builder, problem: Problem, setting: Setting) -> None:
        super().__init__(builder, problem, setting)
        self._components, self._slots = problem.type.components, self._units * setting.resident
        self._loose = functools.cache(
            lambda: DirectPlan(builder, problem, setting.loose or setting)
        )
        self._copies = {
            name: others >= _WORTH_A_COPY
            or problem.shape(name)[-1] * self._components % self._piece
            for name, others in (("a", problem.n), ("b", problem.m))
        }

    def pieces(self) -> list[str]:
        feed = "stream", "tma", "feed_tma"
        return [*self._raw_pieces(*feed), "realign", "epilogue_tma", "multiply_tma"]

    def scratch(self, rows: int, columns: int, depth: int, count: int = 1) -> Scratch:
        a, b = (
            self._count(name, count) * self._padded(lines) * self._padded(depth) * self._itemsize
            if self._copies[name]
            else 0
            for name, lines in (("a", rows), ("b", columns))
        )
        own, loose = (
            self._joining_bytes(x, rows, columns, depth, count) if x else 0
            for x in (self.setting, self.setting.loose)
        )
        return Scratch(a, b, max(max(self._slots, self._most_parts) * _MAPS_BYTES + own, loose))

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: complex, beta: complex) -> list[Launch]:
        a, b = self._prepared("a", a), self._prepared("b", b)
        if not (a.view.starts_aligned(self._piece) and b.view.starts_aligned(self._piece)):
            return self._loose().launches(a, b, c, alpha, beta)
        a, b, c = self._oriented(a, b, c)
        arguments = self._arguments(a.view, b.view, c, alpha, beta)
        return [self._launch(self.program, c.view, a.view.columns, *arguments)]

    def packing(self, a: Panel | None, b: Panel | None) -> list[Launch]:
        launches = []
        for name, panel in ("a", a), ("b", b):
            if panel and self._is_copied(panel):
                view = panel.view
                rows, columns = self._stored(name, view)
                size = round_up(view.count * rows * ceil_div(columns, self._piece), _COPIERS)
                arguments = view.count * rows, rows, columns, *matrix_arguments(view), panel.scratch
                launch = self.program.launch(f"realign_{name}", (size,), (_COPIERS,), *arguments)
                launches.append(launch)
        return launches

    def _variant(self, a: View, b: View) -> tuple[tuple[str, object], ...]:
        return ("JOINS", self._most_parts > 1), ("ALIGNED_A", False), ("ALIGNED_B", False)

    def _padded(self, length: int) -> int:
        return round_up(length, self._piece)

    def _is_copied(self, panel: Panel) -> bool:
        return panel.scratch is not None and not panel.view.starts_aligned(self._piece)

    def _stored(self, name: str, view: View) -> tuple[int, int]:
        """Its rows and columns in memory, which for complex numbers are not the real form's."""
        width = self._components
        if not view.transposed:
            return view.rows // (width if name == "b" else 1), view.columns
        return view.columns // width, view.rows * (width if name == "a" else 1)

    def _prepared(self, name: str, panel: Panel) -> Panel:
        """The operand itself, or its copy."""
        if not (panel.scratch and self._is_copied(panel)):
            return panel
        rows, columns = self._stored(name, panel.view)
        stride = self._padded(columns)
        layout = 0, stride, panel.view.transposed, False, False, panel.view.count
        step = rows * stride * (panel.view.count > 1)
        return Panel(View(panel.scratch, panel.view.rows, panel.view.columns, *layout, step))
