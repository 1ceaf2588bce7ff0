"""Which candidate to try next. Nothing here runs one."""

import itertools
import math
import random
import warnings
from collections.abc import Iterator, Sequence

import optuna

Point = tuple[int, ...]  # for each parameter, the index of a value

_GLOBAL_TURN = 3  # one trial in so many is the sampler's own


class Search:
    """Optuna's Parzen estimator, in turn with steps from the best point so far.

    The estimator finds the good regions, but proposes the same points again and again in a small
    space, and is slow to settle the last step. A candidate that fails counts as infinitely slow.
    """

    def __init__(self, lengths: Sequence[int], start: Point, seed: int = 0) -> None:
        self._lengths, self._start, self._random = lengths, start, random.Random(seed)
        self.times: dict[Point, float] = {}
        self._axes: dict[str, optuna.distributions.BaseDistribution] = {
            str(i): optuna.distributions.IntDistribution(0, x - 1) for i, x in enumerate(lengths)
        }
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        with warnings.catch_warnings(action="ignore"):  # some releases call it experimental
            sampler = optuna.samplers.TPESampler(n_startup_trials=4, multivariate=True, seed=seed)
        self._study = optuna.create_study(sampler=sampler)

    @property
    def size(self) -> int:
        return math.prod(self._lengths)

    def ranked(self) -> list[Point]:
        """Those that worked, fastest first."""
        return sorted(
            (x for x in self.times if self.times[x] < math.inf), key=self.times.__getitem__
        )

    def ask(self) -> Point | None:
        """One that has not been tried, while there is any."""
        return next((point for point in self._proposals() if point not in self.times), None)

    def tell(self, point: Point, time: float) -> None:
        self.times[point] = time
        params = dict(zip(self._axes, point, strict=True))
        trial = optuna.trial.create_trial(params=params, distributions=self._axes, value=time)
        self._study.add_trial(trial)

    def _proposals(self) -> Iterator[Point]:
        yield self._start
        ranked, count = self.ranked(), len(self.times)
        if not ranked or count < 2 * len(self._lengths) or count % _GLOBAL_TURN == 0:
            for _ in range(4):
                trial = self._study.ask(self._axes)
                self._study.tell(trial, state=optuna.trial.TrialState.FAIL)  # see `tell`
                yield tuple(trial.params[name] for name in self._axes)
        for point in ranked:
            yield from self._around(point)
        yield from itertools.product(*map(range, self._lengths))

    def _around(self, point: Point) -> Iterator[Point]:
        """One step along one axis; then along two, since parameters often trade off."""
        for moving in 1, 2:
            near = []
            for axes in itertools.combinations(range(len(point)), moving):
                for steps in itertools.product((-1, 1), repeat=moving):
                    moves = dict(zip(axes, steps, strict=True))
                    moved = tuple(x + moves.get(i, 0) for i, x in enumerate(point))
                    if all(0 <= x < end for x, end in zip(moved, self._lengths, strict=True)):
                        near.append(moved)
            self._random.shuffle(near)
            yield from sorted(near, key=self._promise)

    def _promise(self, point: Point) -> float:
        """How the values of a point have done so far: a mean of ranks, with untried ones good."""
        order = sorted(self.times, key=self.times.__getitem__)
        total = 0.0
        for axis, value in enumerate(point):
            ranks = [rank for rank, other in enumerate(order) if other[axis] == value]
            total += sum(ranks) / (len(ranks) + 1)
        return total
