"""What a strategy works with: guarded memory, a plan to run, and the record of commands."""

import numpy as np
import pyopencl as cl

from runner.core.device import Device
from runner.core.errors import Unsupported
from runner.core.kernel import Events, Panel, Plan
from runner.core.matrix import (
    GUARD_BYTES,
    POISON,
    Allocator,
    Matrix,
    device_buffer,
    pinned_buffer,
    release_map,
)
from runner.core.problem import Array, Problem
from runner.core.timeline import Command
from runner.core.units import in_bytes

_COMMANDS = {
    cl.command_type.NDRANGE_KERNEL: "launch",
    cl.command_type.WRITE_BUFFER: "write",
    cl.command_type.READ_BUFFER: "read",
    cl.command_type.MAP_BUFFER: "map",
    cl.command_type.UNMAP_MEM_OBJECT: "unmap",
}


class Workspace:
    """Owns all that one job allocates on a device, and frees it in `close`."""

    def __init__(self, device: Device, problem: Problem, plan: Plan) -> None:
        self.device = device
        self.problem = problem
        self.plan = plan
        self.queue = device.queue
        self.matrices: dict[str, Matrix] = {}
        self._panels: list[Panel] = []
        self._scratch: list[cl.Buffer] = []
        self._pinned: list[Array] = []
        self._recorded: list[tuple[str, cl.Event, int]] = []

    def allocate(self, allocator: Allocator = device_buffer) -> dict[str, Matrix]:
        """Put the whole problem on the device: its operands by name, and the plan's scratch."""
        problem = self.problem
        scratch = self.plan.scratch(problem.m, problem.n, problem.k)._asdict()
        sizes = {name.upper(): problem.nbytes(name) + 2 * GUARD_BYTES for name in problem.operands}
        self._require_room(sizes | {f"the scratch of {x.upper()}": n for x, n in scratch.items()})
        panels = {}
        for name in problem.operands:
            self.matrices[name] = Matrix(self.queue, problem, name, allocator)
            panels[name] = Panel(self.matrices[name].view, self.scratch(scratch[name]))
        self._panels = [panels["a"], panels.get("b", panels["a"]), panels["c"]]
        return self.matrices

    def scratch(self, size: int) -> cl.Buffer | None:
        if not size:
            return None
        self._scratch.append(device_buffer(self.device.context, size))
        return self._scratch[-1]

    def pinned(self, name: str) -> Array:
        """A page-locked host array shaped like an operand. It stays mapped until `close`."""
        problem = self.problem
        buffer = pinned_buffer(self.device.context, problem.nbytes(name))
        flags = cl.map_flags.READ | cl.map_flags.WRITE
        array, _ = cl.enqueue_map_buffer(
            self.queue, buffer, flags, 0, problem.shape(name), problem.dtype_of(name)
        )
        self._pinned.append(array)
        return array

    def ordinary(self, name: str) -> Array:
        """A pageable host array shaped like an operand."""
        return np.empty(self.problem.shape(name), self.problem.dtype_of(name))

    def compute(self, wait_for: Events = ()) -> Events:
        """Enqueue and record the whole product, on the matrices from `allocate`."""
        a, b, c = self._panels
        problem = self.problem
        events = self.plan.product(self.queue, a, b, c, problem.alpha, problem.beta, wait_for)
        self._recorded += [("kernel", event, 0) for event in events]
        return events

    def record(self, phase: str, event: cl.Event, nbytes: int = 0) -> None:
        """Count a command in a phase. This keeps its event alive: a dropped copy would block."""
        self._recorded.append((phase, event, nbytes))

    def commands(self) -> list[Command]:
        """The commands recorded since the last call, once they have ended."""
        recorded, self._recorded = self._recorded, []
        queues = {self.queue.int_ptr: 0}
        commands = []
        for phase, event, nbytes in recorded:
            event.wait()
            name = _COMMANDS.get(event.command_type, "other")
            queue = queues.setdefault(event.command_queue.int_ptr, len(queues))
            commands.append(Command(phase, name, queue, nbytes, *_timestamps(event)))
        return commands

    def poison(self) -> None:
        """Fill the device's memory with NaN, so that nothing stale can pass for a result."""
        for matrix in self.matrices.values():
            matrix.poison()
        for buffer in self._scratch:
            cl.enqueue_fill_buffer(self.queue, buffer, POISON, 0, buffer.size)
        self.queue.finish()

    def damage(self) -> str | None:
        return next(filter(None, (matrix.damage() for matrix in self.matrices.values())), None)

    def close(self) -> None:
        for matrix in self.matrices.values():
            matrix.unmap()
        for array in self._pinned:
            release_map(self.queue, array)
        self.queue.finish()
        for buffer in [matrix.buffer for matrix in self.matrices.values()] + self._scratch:
            buffer.release()
        self.matrices, self._scratch, self._pinned, self._panels = {}, [], [], []

    def _require_room(self, sizes: dict[str, int]) -> None:
        facts = self.device.facts
        name, size = max(sizes.items(), key=lambda item: item[1])
        if size > facts.largest_allocation:
            raise Unsupported(
                f"{name} needs {in_bytes(size)}, and {facts.name} allows "
                f"{in_bytes(facts.largest_allocation)} in one buffer: use a smaller size"
            )
        if sum(sizes.values()) > facts.memory:
            raise Unsupported(
                f"this product needs {in_bytes(sum(sizes.values()))}, and {facts.name} has "
                f"{in_bytes(facts.memory)}: use a smaller size"
            )


def _timestamps(event: cl.Event) -> tuple[int, int, int, int]:
    """Zeros, which no check believes, where the driver has no times to give."""
    try:
        times = event.profile
        return times.queued, times.submit, times.start, times.end
    except cl.Error:
        return 0, 0, 0, 0
