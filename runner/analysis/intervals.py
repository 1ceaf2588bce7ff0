"""How far a job's time may be from what another run of it would give.

Noise between processes exceeds the noise within one, so only rounds count as samples. All is in
logarithms, and robust: one disturbed round in five changes nothing.
"""

import functools
import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from runner.results.rounds import by_round, fastest_by_round
from runner.results.schema import Row

_LEAST_SPREAD = 0.005
_WITHOUT_ROUNDS = 0.06  # assumed, on top of what the samples of the one round show
_INEFFICIENCY = 1.2  # of a median, beside a mean
_TELLING_ROUNDS = 5  # the best of more is hardly any more exact
_MOST_DRIFT = 0.1
_LEAST_OF_MEDIAN = 0.75  # so that one lucky sample cannot hide a slowdown of the others


class Usual(NamedTuple):
    """A few rounds can agree by luck, so the usual spread counts as `weight` more of them."""

    spread: float = 0.025
    weight: int = 3


_UNKNOWN = Usual()


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error of its logarithm
    freedom: float  # the degrees of freedom of that

    def interval(self, tail: float = 0.025) -> tuple[float, float]:
        """The truth is below the first with a chance of `tail`, and likewise above the second."""
        factor = math.exp(min(_student(round(self.freedom), tail) * self.error, 20))
        return self.value / factor, self.value * factor

    def over(self, other: "Estimate") -> "Estimate":
        """The ratio, with Welch's degrees of freedom."""
        error = math.hypot(self.error, other.error)
        freedom = error**4 / sum(x.error**4 / x.freedom for x in (self, other))
        return Estimate(self.value / other.value, error, freedom)


def estimate(row: Row, column: str = "total_ms") -> Estimate:
    """The job's own figure, which is the median of its rounds."""
    times = _rounds(row, column)
    if len(times) < 2:
        within = (row.get("noise") or 0) / math.sqrt(row.get("iterations") or 1)
        thin = "unstable" in (row.get("flags") or "")
        return Estimate(row[column], math.hypot(_WITHOUT_ROUNDS * (1 + thin), within), 30)
    return _blended(row[column], _spread(times), len(times), _UNKNOWN, len(times))


def undisturbed(rows: Sequence[Row], column: str) -> list[list[float]]:
    """The rounds of one job in two sweeps, by their fastest samples if both rows have those.

    Whatever disturbs a sample adds time, and can disturb most of a round.
    """
    rounds = [(_rounds(row, column), fastest_by_round(row, column)) for row in rows]
    known = all(len(medians) == len(fastest) for medians, fastest in rounds)
    return [
        [
            # The row's own figure stands, also if it has been edited.
            row[column] / statistics.median(medians) * max(_LEAST_OF_MEDIAN * x, min(x, y))
            for x, y in zip(medians, fastest if known else medians, strict=True)
        ]
        for row, (medians, fastest) in zip(rows, rounds, strict=True)
    ]


def best_rounds(rounds: Sequence[Sequence[float]], usual: Sequence[Usual]) -> list[Estimate]:
    """Of one job in two sweeps. It is only taken to be very noisy if it is so in both."""
    spreads = list(map(_lower_spread, rounds))
    return [
        _blended(
            min(times),
            min(spread, max(3 * own.spread, 2 * min(spreads))),
            len(times),
            own,
            min(len(times), _TELLING_ROUNDS),
        )
        for times, spread, own in zip(rounds, spreads, usual, strict=True)
    ]


def median_of(ratios: Sequence[float]) -> Estimate:
    """Of ratios between times that were measured side by side, one from each round."""
    error = _INEFFICIENCY * max(_spread(ratios), _LEAST_SPREAD) / math.sqrt(len(ratios))
    return Estimate(statistics.median(ratios), error, len(ratios) - 1)


def usual_spread(jobs: Iterable[Sequence[float]]) -> Usual:
    """Between the rounds of these jobs, which tells how noisy their machine was."""
    spreads = [_lower_spread(times) for times in jobs if len(times) > 2]
    if len(spreads) <= _UNKNOWN.weight:
        return _UNKNOWN
    return Usual(max(statistics.median(spreads), _LEAST_SPREAD), min(len(spreads), 8))


def drift(ratios: Sequence[float]) -> float:
    """How far the machine itself seems to have moved between two sweeps, as a logarithm.

    A machine can stay in another state for a whole sweep, so that no round shows it. That moves
    most jobs one way, but unevenly. A change of a few jobs, or an even one of all, does not count.
    """
    if len(ratios) < 5:
        return 0
    cuts = statistics.quantiles(map(math.log, ratios), n=20, method="inclusive")
    middle, unevenness = cuts[9], cuts[16] - cuts[2]
    if abs(middle) < unevenness / math.sqrt(len(ratios)):  # as far as chance takes a median
        return 0
    return math.copysign(min(abs(middle), unevenness, _MOST_DRIFT), middle)


def _blended(value: float, spread: float, rounds: int, usual: Usual, worth: int) -> Estimate:
    """`value` is as exact as the median of `worth` rounds."""
    freedom = rounds - 1 + usual.weight
    variance = ((rounds - 1) * spread**2 + usual.weight * usual.spread**2) / freedom
    return Estimate(value, _INEFFICIENCY * math.sqrt(variance / worth), freedom)


def _rounds(row: Row, column: str) -> list[float]:
    return [time for time in by_round(row, column) if 0 < time < math.inf]


def _spread(times: Sequence[float]) -> float:
    """The standard deviation of the logarithms, from their interquartile range."""
    logs = [math.log(time) for time in times]
    return _quartile_range(logs) / _quartile_range(_normal_scores(len(logs)))


def _lower_spread(times: Sequence[float]) -> float:
    """The same, from the faster half alone."""
    return math.log(statistics.median(times) / min(times)) / -_normal_scores(len(times))[0]


def _quartile_range(values: Sequence[float]) -> float:
    low, _, high = statistics.quantiles(values, n=4, method="inclusive")
    return high - low


@functools.cache
def _normal_scores(count: int) -> list[float]:
    """Where to expect so many standard normal values, by Blom's formula."""
    normal = statistics.NormalDist()
    return [normal.inv_cdf((i + 0.625) / (count + 0.25)) for i in range(count)]


@functools.cache
def _student(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit  # slow to import

    return -float(stdtrit(freedom, tail))
