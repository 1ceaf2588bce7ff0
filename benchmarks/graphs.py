"""Timing on the card alone, by replaying a CUDA graph."""

import functools
import statistics
from collections.abc import Callable, Sequence
from typing import Any

import torch

from runner.core.problem import Problem

Call = Callable[[], object]

_MOST_CALLS = 32  # in a graph


@functools.cache
def stream() -> Any:
    """The current one from then on, since the default stream cannot be captured. TF32 is off."""
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.cuda.set_stream(own := torch.cuda.Stream())
    return own


def operands(problem: Problem) -> list[Any]:
    """A and B, standard normal, as views that undo their transposes."""
    dtype, device = getattr(torch, problem.dtype), stream().device
    stored = {x: torch.randn(problem.shape(x), dtype=dtype, device=device) for x in "ab"}
    return [values.mT if problem.transposed(x) else values for x, values in stored.items()]


def calls_in(microseconds: float, call: Call) -> int:
    """About how many take that long."""
    stream(), call()
    return max(min(int(microseconds / _elapsed(call)), _MOST_CALLS), 1)


def in_graphs(calls: Sequence[Call], count: int, rounds: int) -> list[float]:
    """The median microseconds of each call, from graphs with `count` of it that take turns.

    Each timed replay follows an untimed one, which keeps the card busy while it is launched, and
    leaves the caches as that call leaves them.
    """
    graphs = []
    for call in calls:
        call()
        graphs.append(graph := torch.cuda.CUDAGraph())
        graph.capture_begin()
        for _ in range(count):
            call()
        graph.capture_end()
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for samples, graph in zip(times, graphs, strict=True):
            graph.replay()
            samples.append(_elapsed(graph.replay) / count)
    return list(map(statistics.median, times))


def _elapsed(call: Call) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    start.record()
    call()
    end.record()
    end.synchronize()
    return float(1e3 * start.elapsed_time(end))
