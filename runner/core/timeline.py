"""The commands of one iteration, and the phase times that follow from them."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

PHASES = ("upload", "kernel", "download")


class Command(NamedTuple):
    """One command on a device. Its times are nanoseconds on the device's clock."""

    phase: str
    command: str
    queue: int
    bytes: int
    queued: int
    submitted: int
    started: int
    ended: int


@dataclass(frozen=True)
class Iteration:
    """One product. `total_ms` is the host's clock; `staging_ms` of it went on the host's copies."""

    total_ms: float
    commands: Sequence[Command] = ()
    staging_ms: float = 0.0
    on_host: bool = False  # the host computed it, so all of its time is the kernel's

    @property
    def work(self) -> list[Command]:
        """Without the maps and unmaps that move nothing: NVIDIA gives those stale timestamps."""
        return [command for command in self.commands if command.bytes or command.phase == "kernel"]

    def phase_ms(self, phase: str) -> float | None:
        """Kernels count from the first start to the last end; transfers, while one ran."""
        if not any(command.phase == phase for command in self.commands):
            return self.total_ms if self.on_host and phase == "kernel" else None
        spans = [(c.started, c.ended) for c in self.work if c.phase == phase]
        if phase == "kernel":
            return (max(end for _, end in spans) - min(start for start, _ in spans)) / 1e6
        return _covered(spans) / 1e6

    def phase_bytes(self, phase: str) -> int:
        return sum(command.bytes for command in self.commands if command.phase == phase)

    @property
    def span_ms(self) -> float:
        """The device's own account of the iteration: the first enqueue to the last end."""
        first = min(min(c.queued, c.started) or c.started for c in self.work)
        return (max(command.ended for command in self.work) - first) / 1e6


class Stopwatch:
    """The host's clock, in milliseconds since it was made."""

    def __init__(self) -> None:
        self._start = time.perf_counter()

    def __call__(self) -> float:
        return (time.perf_counter() - self._start) * 1e3


def _covered(spans: Iterable[tuple[int, int]]) -> int:
    """The length of the union of intervals."""
    total, reached = 0, None
    for start, end in sorted(spans):
        start = start if reached is None else max(start, reached)
        if end > start:
            total, reached = total + end - start, end
    return total
