"""`naive`: a work-item for each element of the result, and the work-group left to the driver."""

from dataclasses import dataclass

from runner.core.kernel import Builder, Kernel, Panel, Plan, Scratch
from runner.core.problem import Problem
from runner.core.units import ceil_div
from runner.launch.program import Launch, LaunchPlan, Program, gemm_arguments


@dataclass(frozen=True)
class Naive(Kernel):
    def plan(self, builder: Builder, problem: Problem) -> Plan:
        return (_NaiveAsum if problem.op == "asum" else _NaiveProduct)(builder, problem)


class _NaiveProduct(LaunchPlan):
    def __init__(self, builder: Builder, problem: Problem) -> None:
        super().__init__("naive", {})
        self._program = Program(builder, problem, ["naive.cl"], {})

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: float, beta: float) -> list[Launch]:
        arguments = gemm_arguments(a.view, b.view, c.view, alpha, beta)
        return [self._program.launch("naive", (c.view.columns, c.view.rows), None, *arguments)]


class _NaiveAsum(LaunchPlan):
    def __init__(self, builder: Builder, problem: Problem) -> None:
        super().__init__("naive", {})
        self._program = Program(builder, problem, ["naive_asum.cl"], {})
        self._itemsize = problem.sum_dtype.itemsize

    def scratch(self, rows: int, columns: int, depth: int) -> Scratch:
        return Scratch(c=_runs(depth) * self._itemsize)

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: float, beta: float) -> list[Launch]:
        count, launch = a.view.columns, self._program.launch
        runs = _runs(count)
        source = a.view.buffer, a.view.offset, count, ceil_div(count, runs)
        target = float(alpha), float(beta), c.view.buffer, c.view.offset
        return [
            launch("sum_runs", (runs,), None, *source, c.scratch),
            launch("sum_sums", (1,), None, c.scratch, runs, *target),
        ]


def _runs(count: int) -> int:
    """About the square root, so that neither of the two passes adds too many terms in a row."""
    return 1 << (count.bit_length() // 2)
