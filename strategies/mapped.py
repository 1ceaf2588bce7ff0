"""Run the kernel on ALLOC_HOST_PTR buffers, and map and unmap them every iteration."""

import numpy as np
import pyopencl as cl

from runner.core.mapping import mapping_copies
from runner.core.matrix import Allocator, pinned_buffer
from runner.core.problem import Array
from runner.core.strategy import Strategy
from runner.core.workspace import Workspace


class Mapped(Strategy):
    """The driver decides what moves: nothing on shared memory, everything on most cards."""

    name = "mapped"
    host_copies = 0  # beyond the buffers themselves

    def allocator(self) -> Allocator:
        return pinned_buffer

    def open(self, space: Workspace) -> None:
        self.space = space
        space.allocate(self.allocator())
        self._copied = mapping_copies(space.device, self.allocator())

    def fill(self, name: str, values: Array) -> None:
        matrix = self.space.matrices[name]
        matrix.unmap()
        array, event = matrix.map(cl.map_flags.WRITE_INVALIDATE_REGION)
        event.wait()
        np.copyto(array, values)

    def rewind(self) -> None:
        space = self.space
        space.matrices["c"].unmap()
        for name in space.problem.inputs:
            if space.matrices[name].mapped is None:
                space.matrices[name].map(cl.map_flags.WRITE)
        space.queue.finish()

    def iterate(self) -> None:
        space = self.space
        for name, matrix in space.matrices.items():
            if event := matrix.unmap():
                space.record("upload", event, self._moved(name))
        space.compute()
        array, event = space.matrices["c"].map(cl.map_flags.READ)
        space.record("download", event, self._moved("c"))
        space.queue.finish()
        self.arrays = {"c": array}

    def copied(self) -> str:
        return self._copied

    def _moved(self, name: str) -> int:
        return self.space.matrices[name].nbytes if self._copied != "no" else 0
