"""An Optuna sampler for small grids with holes, where every trial costs a build.

Optuna's default needs dozens of trials to start, and repeats points; its Gaussian process needs
PyTorch. This is such a process over the logarithm of the time, and a second one over what fails.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler
from optuna.trial import FrozenTrial, TrialState
from scipy.spatial.distance import cdist
from scipy.special import ndtr
from threadpoolctl import threadpool_limits

from runner.core.problem import Array

_SMOOTH, _SMOOTH_HOLES = 1.0, 0.4  # how far one point speaks for others, with each axis 1 long
_NOISE = 0.01
_MOST_CANDIDATES, _MOST_KNOWN = 2000, 300


class ExpectedImprovement(BaseSampler):
    """For `axes` that are integers from 0. It never proposes a point that has been tried."""

    def __init__(self, axes: Mapping[str, Any], seed: int) -> None:
        self._axes, self._random = dict(axes), np.random.default_rng(seed)
        self._lengths = np.array([axis.high + 1 for axis in axes.values()])

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, Any]:
        return self._axes

    def sample_independent(self, study: Study, trial: FrozenTrial, *_: Any, **__: Any) -> Any:
        """Optuna asks only for what `sample_relative` has left out, which is nothing."""
        raise AssertionError(trial.params)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        done = sorted(study.get_trials(False, [TrialState.COMPLETE]), key=lambda x: x.values)
        known = np.array([[each.params[name] for name in self._axes] for each in done])
        times, candidates = np.array([each.value for each in done]), self._untried(known)
        scale = np.maximum(self._lengths - 1, 1)
        with threadpool_limits(1):  # or they would spin through the trial that follows
            scores = _scores(known[:_MOST_KNOWN] / scale, times[:_MOST_KNOWN], candidates / scale)
        scores *= 1 + 1e-3 * self._random.random(len(scores))
        return dict(zip(self._axes, candidates[scores.argmax()].tolist(), strict=True))

    def _untried(self, known: Array) -> Array:
        """All of a small grid. Of a large one, some points anywhere and some near the best."""
        shape = _MOST_CANDIDATES, len(self._lengths)
        if math.prod(self._lengths.tolist()) <= 2 * max(_MOST_CANDIDATES, len(known)):
            points = np.indices(self._lengths.tolist()).reshape(shape[1], -1).T
        else:
            near = known[0] + self._random.choice([-1, 0, 0, 0, 1], shape)
            anywhere = self._random.integers(self._lengths, size=shape)
            points = np.vstack([near.clip(0, self._lengths - 1), anywhere])
        return np.array(sorted(set(map(tuple, points.tolist())) - set(map(tuple, known.tolist()))))


def _scores(known: Array, times: Array, candidates: Array) -> Array:
    """One point says nothing of the direction, so the second is the middle."""
    if len(known) == 1:
        return np.asarray(np.exp(-np.square(candidates - 0.5).sum(axis=1)))
    works = np.isfinite(times)
    failing, unknown = _predicted(known, 1.0 - works, candidates, _SMOOTH_HOLES)
    chance = np.clip(1 - failing, 0.01, 1) ** 2
    if not works.any():
        return np.asarray(chance * unknown)
    logs = np.log(times[works])
    logs = (logs - logs.mean()) / (logs.std() or 1)
    mean, deviation = _predicted(known[works], logs, candidates, _SMOOTH)
    gain = (logs.min() - mean) / deviation
    density = np.exp(-(gain**2) / 2) / math.sqrt(2 * math.pi)
    return np.asarray(chance * deviation * (gain * ndtr(gain) + density))


def _predicted(known: Array, values: Array, wanted: Array, smooth: float) -> tuple[Array, Array]:
    """The mean and the standard deviation, with the Matern 5/2 covariance."""

    def covariance(points: Array) -> Array:
        distance: Array = cdist(points, known) * math.sqrt(5) / smooth
        return np.asarray((1 + distance + distance**2 / 3) * np.exp(-distance))

    across = covariance(wanted)
    weights = np.linalg.solve(covariance(known) + _NOISE * np.eye(len(known)), across.T).T
    return weights @ values, np.sqrt(np.maximum(1 - (weights * across).sum(axis=1), 1e-9))
