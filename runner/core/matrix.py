"""An operand in device memory, between two guard zones."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl

from runner.core.kernel import View
from runner.core.problem import Array, Problem

# One page, so that the data keeps the buffer's alignment.
GUARD_BYTES = 4096
# Both patterns are NaN in every dtype, so reading either spoils the result. They differ, so that
# copying poison over a guard shows too.
POISON = np.uint8(0xFF)
_GUARD = np.tile(np.uint16(0x7FFA), GUARD_BYTES // 2)

Allocator = Callable[[cl.Context, int], cl.Buffer]


def device_buffer(context: cl.Context, size: int) -> cl.Buffer:
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)


def pinned_buffer(context: cl.Context, size: int) -> cl.Buffer:
    return cl.Buffer(context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, size)


class Matrix:
    """One of a problem's operands in a buffer of its own. Transfers do not block."""

    def __init__(
        self, queue: cl.CommandQueue, problem: Problem, name: str, allocator: Allocator
    ) -> None:
        self.queue = queue
        self.name = name
        self.shape = problem.shape(name)
        self.dtype: np.dtype[Any] = problem.dtype_of(name)
        self.nbytes = problem.nbytes(name)
        self.buffer = allocator(queue.context, self.nbytes + 2 * GUARD_BYTES)
        self.mapped: Array | None = None
        stored = View(self.buffer, *self.shape, GUARD_BYTES // self.dtype.itemsize, self.shape[1])
        self.view = stored.flipped() if problem.transposed(name) else stored
        self._guards = {"before the start": 0, "past the end": GUARD_BYTES + self.nbytes}
        for offset in self._guards.values():
            cl.enqueue_copy(queue, self.buffer, _GUARD, dst_offset=offset)

    def write(self, source: Array) -> cl.Event:
        return cl.enqueue_copy(
            self.queue, self.buffer, source, dst_offset=GUARD_BYTES, is_blocking=False
        )

    def read(self, target: Array) -> cl.Event:
        return cl.enqueue_copy(
            self.queue, target, self.buffer, src_offset=GUARD_BYTES, is_blocking=False
        )

    def map(self, flags: int) -> tuple[Array, cl.Event]:
        """The data as a host array, which is valid from the event's end until `unmap`."""
        array, event = cl.enqueue_map_buffer(
            self.queue, self.buffer, flags, GUARD_BYTES, self.shape, self.dtype, is_blocking=False
        )
        self.mapped = array
        return array, event

    def unmap(self) -> cl.Event | None:
        """Hand the data back to the device, if the host has it."""
        array, self.mapped = self.mapped, None
        return None if array is None else release_map(self.queue, array)

    def poison(self) -> None:
        self.unmap()
        cl.enqueue_fill_buffer(self.queue, self.buffer, POISON, GUARD_BYTES, self.nbytes)

    def damage(self) -> str | None:
        """Where something wrote outside the data, if anywhere."""
        self.unmap()
        found = np.empty_like(_GUARD)
        for where, offset in self._guards.items():
            cl.enqueue_copy(self.queue, found, self.buffer, src_offset=offset)
            if not np.array_equal(found, _GUARD):
                return f"something wrote {where} of {self.name.upper()}"
        return None


def release_map(queue: cl.CommandQueue, array: Array) -> cl.Event:
    """Enqueue the unmap of an array that `enqueue_map_buffer` returned."""
    mapping = array.base
    assert isinstance(mapping, cl.MemoryMap)
    return mapping.release(queue)
