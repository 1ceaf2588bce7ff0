from runner.core.problem import Array
from runner.core.strategy import Strategy
from runner.core.workspace import Workspace


class ConstantB(Strategy):
    """B stays on the device, as a model's weights do. Only A and C travel."""

    name = "constant_b"

    def open(self, space: Workspace, host: str) -> None:
        self.space = space
        matrices = space.allocate()
        self.arrays = {name: space.pinned(x.shape, x.dtype) for name, x in matrices.items()}

    def fill(self, name: str, values: Array) -> None:
        super().fill(name, values)
        if name == "b":
            self.space.matrices["b"].write(self.arrays["b"]).wait()

    def iterate(self) -> None:
        space, c = self.space, self.space.matrices["c"]
        for name in space.problem.inputs:
            if name != "b":
                matrix = space.matrices[name]
                space.record("upload", matrix.write(self.arrays[name]), matrix.nbytes)
        space.compute()
        space.record("download", c.read(self.arrays["c"]), c.nbytes)
        space.queue.finish()
