"""The one launch of `multiply_direct.cl`."""

from runner.core.kernel import Panel
from runner.launch.program import Launch
from runner.launch.tensor.plan import TensorPlan


class DirectPlan(TensorPlan):
    def pieces(self) -> list[str]:
        return [*self._raw_pieces(), "epilogue", "multiply_direct"]

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: complex, beta: complex) -> list[Launch]:
        a, b, c = self._oriented(a, b, c)
        program = self._program(*self._variant(a.view, b.view))
        arguments = self._arguments(a.view, b.view, c, alpha, beta)
        return [self._launch(program, c.view, a.view.columns, *arguments)]
