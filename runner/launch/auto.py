"""`auto`: the first kernel in `kernels/auto.toml` that suits the job and can run it."""

from dataclasses import dataclass
from typing import Any

from runner.core.kernel import EVERYTHING, Builder, Kernel, Plan
from runner.core.problem import Problem
from runner.launch.blocked import Blocked
from runner.launch.fitting import first_that_fits
from runner.launch.naive import Naive
from runner.launch.planning import plan_as_tuned
from runner.launch.reduce import Reduce
from runner.launch.simd import Simd
from runner.launch.tensor.kernel import Tensor
from runner.runtime.rules import matching

_KERNELS: dict[str, type[Kernel]] = {
    kernel.__name__.lower(): kernel for kernel in (Blocked, Naive, Reduce, Simd, Tensor)
}


@dataclass(frozen=True)
class Auto(Kernel):
    knows = EVERYTHING
    folds = replays = True

    def plan(self, builder: Builder, problem: Problem) -> Plan:
        def attempt(rule: dict[str, Any]) -> Plan:
            return plan_as_tuned(builder, problem, rule["use"], _KERNELS[rule["use"]])

        return first_that_fits(
            matching("auto.toml", "kernel", builder.device.facts, problem), attempt
        )
