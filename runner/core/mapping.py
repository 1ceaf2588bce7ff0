"""Whether mapping a buffer moves its data. No query tells, so this times it."""

import pyopencl as cl

from runner.core.device import Device
from runner.core.matrix import POISON, Allocator, release_map
from runner.core.timeline import Stopwatch

_SMALL, _LARGE = 2**12, 2**25
# In bytes a millisecond: no copy there and back reaches the first rate, and a time that grows
# more slowly than the second cannot be put down to bookkeeping.
_NO_COPY_IS_FASTER, _BOOKKEEPING_IS_FASTER = 500e6, 100e6


def mapping_copies(device: Device, allocator: Allocator) -> str:
    """`yes` if a map and an unmap take longer as the bytes grow, `no` if not, or `unknown`."""
    key = f"mapping {allocator.__name__}"
    if key not in device.findings:
        large = min(_LARGE, device.facts.largest_allocation)
        growth = _round_trip_ms(device, allocator, large) - _round_trip_ms(device, allocator, _SMALL)
        if growth < large / _NO_COPY_IS_FASTER:
            device.findings[key] = "no"
        else:
            device.findings[key] = "yes" if growth > large / _BOOKKEEPING_IS_FASTER else "unknown"
    return device.findings[key]


def _round_trip_ms(device: Device, allocator: Allocator, size: int) -> float:
    """The best of several, by the host's clock: map events leave out the host's own copy."""
    queue, buffer = device.queue, allocator(device.context, size)
    flags = cl.map_flags.READ | cl.map_flags.WRITE
    times = []
    for _ in range(7):
        cl.enqueue_fill_buffer(queue, buffer, POISON, 0, _SMALL).wait()  # the device takes it
        clock = Stopwatch()
        array, _ = cl.enqueue_map_buffer(queue, buffer, flags, 0, (size,), POISON.dtype)
        release_map(queue, array).wait()
        times.append(clock())
    return min(times)
