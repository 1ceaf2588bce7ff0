"""Enqueueing products on a caller's queue."""

import operator
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import pyopencl as cl

from runner.core.errors import BadInput, Unsupported
from runner.core.kernel import Scratch
from runner.core.units import in_bytes
from runner.launch.program import Launch
from runner.launch.recording import BLANKS, PLACES
from runner.runtime.device import Device

NEEDS_A_QUEUE = "matmul needs an in-order queue: pass a.with_queue(queue)"


class Lane:
    """The queue is in order, so its products can share scratch memory. Hold `lock` to use it."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        if queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE:
            raise BadInput(NEEDS_A_QUEUE)
        self.queue, self.device, self.lock = queue, Device(queue.device, queue), threading.Lock()
        self.context = queue.context.int_ptr
        self.scratch: tuple[cl.Buffer | None, ...] = None, None, None

    def reserve(self, sizes: Scratch) -> None:
        """The scratch memory only grows. Commands keep an old buffer for as long as they need."""
        facts = self.device.facts
        if max(sizes) > facts.largest_allocation:
            raise Unsupported(
                f"this product needs {in_bytes(max(sizes))} of scratch memory, and {facts.name} "
                f"allows {in_bytes(facts.largest_allocation)} in one buffer: multiply it in parts"
            )
        with self.lock:
            self.scratch = tuple(
                cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
                if size > (old.size if old else 0)
                else old
                for old, size in zip(self.scratch, sizes, strict=True)
            )


class Step(NamedTuple):
    """A recorded launch. `pick` takes its arguments from the blanks' values and the `constants`."""

    kernel: cl.Kernel
    size: tuple[int, ...]
    group: tuple[int, ...] | None
    pick: Callable[[tuple[Any, ...]], tuple[Any, ...]]
    constants: tuple[Any, ...]


def steps_of(launches: Sequence[Launch]) -> list[Step]:
    steps = []
    for kernel, size, group, arguments in launches:
        places = [
            place if type(x) is int or x is None else PLACES[x]
            for place, x in enumerate(arguments, len(BLANKS))
        ]
        steps.append(Step(kernel, size, group, operator.itemgetter(*places), tuple(arguments)))
    return steps
