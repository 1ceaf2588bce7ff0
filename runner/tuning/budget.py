"""Sharing the seconds of `budget=` among the search, the rerun and the check."""

import statistics

from runner.core.timeline import Stopwatch

FINALISTS, FEWEST_ROUNDS, MOST_ROUNDS = 3, 3, 5
_LEAST_SEARCH = 1 / 3  # of the budget
_CHECK_STARTS, _CHECK_BUILDS = 2, 6  # about what `check` costs, in new workers and in builds


class Budget:
    """What is yet to come is foreseen from the jobs so far. The first also started the worker."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._clock = seconds, Stopwatch()
        self._start = 0.0  # from a new process to the end of its first job, without builds
        self._jobs: list[float] = []
        self._builds: list[float] = []

    @property
    def spent(self) -> float:
        return self._clock() / 1e3

    def note(self, seconds: float, building: float) -> None:
        """A job that has just ended, and the part of its time that went into builds."""
        self._start = self._start or self.spent - building
        self._jobs.append(seconds - building)
        self._builds.append(building)

    def allows_trial(self) -> bool:
        job = statistics.median(self._jobs)
        rest = MOST_ROUNDS * (self._start + FINALISTS * job) + self._check
        return self.spent < _LEAST_SEARCH * self.seconds or self._has(job + rest)

    def allows_round(self, done: int, last_seconds: float) -> bool:
        return done < FEWEST_ROUNDS or (
            done < MOST_ROUNDS and self._has(last_seconds + self._check)
        )

    @property
    def _check(self) -> float:
        return _CHECK_STARTS * self._start + _CHECK_BUILDS * statistics.mean(self._builds)

    def _has(self, seconds: float) -> bool:
        return self.spent + seconds <= self.seconds
