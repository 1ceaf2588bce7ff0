"""How far a job's time may be from what another run of it would give.

Noise between processes exceeds the noise within one, so only rounds count as samples. All is in
logarithms, and robust: one disturbed round in five changes nothing.
"""

import functools
import math
import statistics
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from runner.results.rounds import by_round
from runner.results.schema import Row

_LEAST_SPREAD = 0.005
_WITHOUT_ROUNDS = 0.06  # assumed, on top of what the samples of the one round show
_MOST_DRIFT = 0.1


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


def estimate(
    row: Row, column: str = "total_ms", usual: Usual = _UNKNOWN, most: float = math.inf
) -> Estimate:
    """A spread above `most` is put down to disturbed rounds."""
    times = _rounds(row, column)
    if len(times) < 2:
        within = (row.get("noise") or 0) / math.sqrt(row.get("iterations") or 1)
        thin = "unstable" in (row.get("flags") or "")
        return Estimate(row[column], math.hypot(_WITHOUT_ROUNDS * (1 + thin), within), 30)
    own = len(times) - 1
    variance = own * min(_spread(times), most) ** 2 + usual.weight * usual.spread**2
    variance /= own + usual.weight
    # A median is a fifth less exact than a mean.
    return Estimate(row[column], 1.2 * math.sqrt(variance / len(times)), own + usual.weight)


def median_of(ratios: Sequence[float]) -> Estimate:
    """Of ratios between times that were measured side by side, one from each round."""
    error = 1.2 * max(_spread(ratios), _LEAST_SPREAD) / math.sqrt(len(ratios))
    return Estimate(statistics.median(ratios), error, len(ratios) - 1)


def usual_spread(rows: Iterable[Row], column: str) -> Usual:
    """Between the rounds of these jobs, which tells how noisy their machine was."""
    spreads = [_spread(times) for row in rows if len(times := _rounds(row, column)) > 2]
    if len(spreads) <= _UNKNOWN.weight:
        return _UNKNOWN
    return Usual(max(statistics.median(spreads), _LEAST_SPREAD), min(len(spreads), 8))


def change(before: Row, after: Row, column: str, usual: Sequence[Usual]) -> Estimate:
    """After over before. A job is only taken to be very noisy if it is so on both sides."""
    both = [
        _spread(x) if len(x := _rounds(row, column)) > 1 else math.inf for row in (before, after)
    ]
    old, new = (
        estimate(row, column, own, max(3 * own.spread, 2 * min(both)))
        for row, own in zip((before, after), usual, strict=True)
    )
    return new.over(old)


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


def _rounds(row: Row, column: str) -> list[float]:
    return [time for time in by_round(row, column) if 0 < time < math.inf]


def _spread(times: Sequence[float]) -> float:
    """The standard deviation of the logarithms, from their interquartile range."""
    return _quartile_range([math.log(time) for time in times]) / _normal_range(len(times))


def _quartile_range(values: Sequence[float]) -> float:
    low, _, high = statistics.quantiles(values, n=4, method="inclusive")
    return high - low


@functools.cache
def _normal_range(count: int) -> float:
    """What to expect of so many standard normal values, by Blom's scores."""
    normal = statistics.NormalDist()
    return _quartile_range([normal.inv_cdf((i + 0.625) / (count + 0.25)) for i in range(count)])


@functools.cache
def _student(freedom: int, tail: float) -> float:
    from scipy.special import stdtrit  # slow to import

    return -float(stdtrit(freedom, tail))
