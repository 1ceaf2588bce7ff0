"""Write from pageable memory, run, read."""

from runner.core.problem import Array
from runner.core.strategy import Strategy
from runner.core.workspace import Workspace


class Plain(Strategy):
    """What a first OpenCL program does. A GPU's driver stages each copy through its own memory."""

    name = "plain"
    staged = False

    def open(self, space: Workspace) -> None:
        self.space = space
        space.allocate()
        self.arrays = {name: self.host_array(name) for name in space.problem.operands}

    def host_array(self, name: str) -> Array:
        return self.space.ordinary(name)

    def iterate(self) -> None:
        space = self.space
        for name in space.problem.inputs:
            matrix = space.matrices[name]
            space.record("upload", matrix.write(self.arrays[name]), matrix.nbytes)
        space.compute()
        c = space.matrices["c"]
        space.record("download", c.read(self.arrays["c"]), c.nbytes)
        space.queue.finish()
