"""An OpenCL kernel under a strategy, as something that the pipeline can measure."""

from collections.abc import Mapping
from dataclasses import asdict

import numpy as np

from runner.core.kernel import Builder, Kernel
from runner.core.problem import Array, Problem
from runner.core.strategy import Strategy
from runner.core.subject import Identity, Subject
from runner.core.timeline import Iteration, Stopwatch
from runner.core.workspace import Workspace


class OpenCLSubject(Subject):
    def __init__(
        self,
        builder: Builder,
        problem: Problem,
        kernel: Kernel,
        strategy: Strategy,
        memory_params: Mapping[str, object],
        host: str,
    ) -> None:
        device = builder.device
        device.require_dtype(problem)
        plan = kernel.plan(builder, problem)
        self._problem = problem
        self._space = Workspace(device, problem, plan)
        self._strategy = strategy = strategy.resolve(device.facts, host)
        self._staged = host == "numpy" and strategy.staged
        self._inputs: Mapping[str, Array] = {}
        self.host_copies = strategy.host_copies + device.facts.shares_memory + self._staged
        self.identity = Identity(
            plan.name, plan.params, strategy.name, asdict(device.facts), memory_params
        )

    def open(self) -> None:
        self._strategy.open(self._space)
        if self._staged:
            self._output = self._space.ordinary("c")

    def load(self, inputs: Mapping[str, Array]) -> None:
        problem = self._problem
        self._inputs = inputs
        self._space.poison()
        poison = np.broadcast_to(problem.dtype_of("c").type(np.nan), problem.shape("c"))
        self._strategy.fill("c", poison)
        if self._staged:
            self._output[:] = poison
        else:
            self._fill()

    def iterate(self) -> Iteration:
        strategy, staging_ms = self._strategy, 0.0
        if self._staged:
            clock = Stopwatch()
            self._fill()
            staging_ms = clock()
            strategy.iterate()
            ended = clock()
            np.copyto(self._output, strategy.result())
            total_ms = clock()
            staging_ms += total_ms - ended
        else:
            strategy.rewind()
            if "c" in self._inputs:
                strategy.fill("c", self._inputs["c"])
            clock = Stopwatch()
            strategy.iterate()
            total_ms = clock()
        return Iteration(total_ms, self._space.commands(), staging_ms)

    def result(self) -> Array:
        return self._output if self._staged else self._strategy.result()

    def copied(self) -> str:
        return "yes" if self._staged else self._strategy.copied()

    def damage(self) -> str | None:
        return self._space.damage()

    def close(self) -> None:
        self._space.close()

    def _fill(self) -> None:
        for name, values in self._inputs.items():
            self._strategy.fill(name, values)
