"""No transfer: the operands stay on the device."""

import numpy as np

from runner.core.problem import Array
from runner.core.strategy import Strategy
from runner.core.workspace import Workspace


class Resident(Strategy):
    """The kernel alone. Inputs go up and the result comes down outside the clock."""

    name = "resident"
    staged = False

    def open(self, space: Workspace) -> None:
        self.space = space
        space.allocate()

    def fill(self, name: str, values: Array) -> None:
        self.space.matrices[name].write(np.ascontiguousarray(values)).wait()

    def iterate(self) -> None:
        self.space.compute()
        self.space.queue.finish()

    def result(self) -> Array:
        c = self.space.ordinary("c")
        self.space.matrices["c"].read(c).wait()
        return c

    def copied(self) -> str:
        return "no"
