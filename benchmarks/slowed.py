"""A strategy that makes one job of a sweep really slower, for `compare` to find."""

from runner.core.timeline import Stopwatch
from strategies.pinned import Pinned


class Slowed(Pinned):
    """`pinned`, and then for the job named `KERNEL SIZE`, a wait of 30% of the time it took."""

    def __init__(self, job: str) -> None:
        self._job = job

    def iterate(self) -> None:
        clock = Stopwatch()
        super().iterate()
        if self._job == f"{self.space.plan.name} {self.space.problem.m}":
            end = 1.3 * clock()
            while clock() < end:
                pass
