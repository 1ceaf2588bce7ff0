"""Which candidate to try next, as an Optuna study. Nothing here runs one."""

import math
from collections.abc import Sequence

import optuna
from optuna.distributions import BaseDistribution, IntDistribution

from runner.tuning.sampler import ExpectedImprovement

Point = tuple[int, ...]  # for each parameter, the index of a value


class Search:
    """A candidate that fails counts as infinitely slow."""

    def __init__(self, lengths: Sequence[int], start: Point, seed: int = 0) -> None:
        self.size, self._start = math.prod(lengths), start
        self.times: dict[Point, float] = {}
        self._axes: dict[str, BaseDistribution] = {
            str(axis): IntDistribution(0, length - 1) for axis, length in enumerate(lengths)
        }
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._study = optuna.create_study(sampler=ExpectedImprovement(self._axes, seed))

    def ranked(self) -> list[Point]:
        """Those that worked, fastest first."""
        working = (point for point, time in self.times.items() if time < math.inf)
        return sorted(working, key=self.times.__getitem__)

    def ask(self) -> Point | None:
        """One that has not been tried, while there is any."""
        if self._start not in self.times:
            return self._start
        if len(self.times) == self.size:
            return None
        trial = self._study.ask(self._axes)
        # Its time comes through `tell`, as do those of an earlier search.
        self._study.tell(trial, state=optuna.trial.TrialState.FAIL)
        return tuple(trial.params[name] for name in self._axes)

    def tell(self, point: Point, time: float) -> None:
        self.times[point] = time
        params = dict(zip(self._axes, point, strict=True))
        trial = optuna.trial.create_trial(params=params, distributions=self._axes, value=time)
        self._study.add_trial(trial)
