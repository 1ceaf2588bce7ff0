"""The one launch of `multiply_direct.cl`."""

from dataclasses import replace

from runner.core.kernel import Builder, Panel, Scratch
from runner.core.problem import Problem
from runner.launch.program import Launch
from runner.launch.tensor.plan import TensorPlan
from runner.launch.tensor.setting import Setting

_BFLOAT16_PRODUCTS = 6


def _swapped(problem: Problem) -> Problem:
    """The one whose result is the transpose. Its numbers are real."""
    shared = {"a": "b", "b": "a"}.get(problem.broadcast, problem.broadcast)
    layouts = {"trans_a": not problem.trans_b, "trans_b": not problem.trans_a}
    return replace(problem, m=problem.n, n=problem.m, broadcast=shared, **layouts)


class DirectPlan(TensorPlan):
    def __init__(self, builder: Builder, problem: Problem, setting: Setting) -> None:
        splits = problem.type.bits == 32
        forms = ["planes", "engine_mma", "form_bfloat16", "form_float64"]
        self.pieces = ["feed_copy", *(forms if splits else ["engine_mma"])]
        self.pieces += ["epilogue", "multiply_direct"]
        super().__init__(builder, _swapped(problem) if setting.swapped else problem, setting)
        if splits and self.ceiling:
            self.params["form"] = "bfloat16"
            self.ceiling = self.ceiling._replace(products=_BFLOAT16_PRODUCTS)

    def scratch(self, rows: int, columns: int, depth: int, count: int = 1) -> Scratch:
        rows, columns = (columns, rows) if self.setting.swapped else (rows, columns)
        return super().scratch(rows, columns, depth, count)

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: complex, beta: complex) -> list[Launch]:
        if self.setting.swapped:
            a, b, c = (x._replace(view=x.view.flipped()) for x in (b, a, c))
        program = self._program(*self._variant(a.view, b.view))
        size, group = self._size(c.view, a.view.columns), (self.setting.items, 1)
        arguments = self._arguments(a.view, b.view, c, alpha, beta)
        return [program.launch("multiply", size, group, *arguments)]
