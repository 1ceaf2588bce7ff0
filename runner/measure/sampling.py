"""How long to warm up, and how long to sample."""

import math
from collections.abc import Callable

from runner.core.timeline import Iteration, Stopwatch
from runner.results.statistics import noise

_WARMUP_MS = 100  # long enough for clocks to rise and caches to fill
_MOST_WARMUPS = 30
_LEAST_SAMPLING_MS = 200  # a shorter burst can be steady and still not be typical
_FEWEST, _ENOUGH, _MOST = 3, 10, 120  # beyond, rounds tell more than samples do
_SETTLED = 0.005  # the standard error of the median, relative to it

Iterate = Callable[[], Iteration]
Progress = Callable[[float], None]


def warm_up(
    first: Iteration, iterate: Iterate, count: int | None, progress: Progress
) -> list[Iteration]:
    """The `first` call may still have compiled or allocated, so it is never a sample."""
    done = [first]
    clock = Stopwatch()
    if count is not None:
        return (done + _repeat(iterate, count - 1, progress))[:count]
    while (
        done[-1].total_ms < 10 * _WARMUP_MS and clock() < _WARMUP_MS and len(done) < _MOST_WARMUPS
    ):
        done.append(iterate())
    return done


def sample(
    iterate: Iterate, count: int | None, seconds: float, progress: Progress
) -> list[Iteration]:
    """`count` iterations or, for None, until the median settles or `seconds` have passed."""
    if count is not None:
        return _repeat(iterate, count, progress)
    done: list[Iteration] = []
    clock = Stopwatch()
    while len(done) < _MOST:
        done.append(iterate())
        spent = clock() / 1e3 / seconds
        progress(min(spent, len(done) / _FEWEST))
        if len(done) >= _FEWEST and spent >= 1:
            break
        if len(done) % _ENOUGH == 0 and clock() >= _LEAST_SAMPLING_MS and _settled(done):
            break
    return done


def _repeat(iterate: Iterate, count: int, progress: Progress) -> list[Iteration]:
    done = []
    for index in range(count):
        done.append(iterate())
        progress((index + 1) / count)
    return done


def _settled(done: list[Iteration]) -> bool:
    totals = [iteration.total_ms for iteration in done]
    # For normal noise, the standard error of a median is 0.93 interquartile ranges over sqrt(n).
    return 0.93 * noise(totals) / math.sqrt(len(done)) < _SETTLED
