"""No transfer: the operands stay on the device."""

import numpy as np

from runner.core.problem import Array
from runner.core.strategy import Strategy
from runner.core.workspace import Workspace


class Resident(Strategy):
    """The kernel alone. Whatever `host` is, the data goes up and down outside the clock."""

    name = "resident"
    host_copies = 0
    on_device = True

    def open(self, space: Workspace, host: str) -> None:
        self.space = space
        space.allocate()

    def fill(self, name: str, values: Array) -> None:
        self.space.matrices[name].write(np.ascontiguousarray(values)).wait()

    def iterate(self) -> None:
        self.space.compute()
        self.space.queue.finish()

    def result(self) -> Array:
        matrix = self.space.matrices["c"]
        c = np.empty(matrix.shape, matrix.dtype)
        matrix.read(c).wait()
        return c

    def copied(self) -> str:
        return "no"
