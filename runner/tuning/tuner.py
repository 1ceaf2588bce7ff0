"""A search from start to end: the present setting, the trials, the rerun, the check, the store."""

import functools
import hashlib
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from runner.analysis.intervals import median_of
from runner.checking.check import Check
from runner.config.composer import Composer
from runner.config.jobs import job_for
from runner.config.overrides import Axes
from runner.config.requested import Settings
from runner.core import cache, tuned
from runner.core.discovery import facts_of
from runner.core.errors import BadInput, Failed
from runner.core.subject import Identity
from runner.measure.job import Outcome
from runner.measure.worker import Worker
from runner.results.statistics import events_are_credible
from runner.results.words import as_words
from runner.tuning.search import Point, Search
from runner.tuning.space import Space, space_of, split

_BRIEF = {"sample_seconds": 0.1, "warmup": 3}
_SEARCH_SHARE = 0.75  # of the budget; the rest is for the rerun and the check
_FINALISTS, _ROUNDS = 3, 5
_LEAST_GAIN = 1.02
_LEAST_PATIENCE = 15  # seconds for one trial, most of which a slow build may take


@dataclass
class Result:
    space: Space
    identity: Identity | None = None
    resumed: int = 0  # trials of an earlier search
    times: dict[Point, float] = field(default_factory=dict)
    failures: list[str] = field(default_factory=list)  # of candidates that were wrong, or worse
    has_present: bool = True  # whether the job runs without the keys that are searched
    before_ms: float | None = None  # of that or, failing it, of the start
    rejected: list[str] = field(default_factory=list)  # finalists, each with the reason
    winner: Point | None = None
    after_ms: float | None = None
    entries: list[tuned.Tuned] = field(default_factory=list)  # to be stored


class Tuner:
    """`axes` are a job's keys, where a parameter may have several values."""

    def __init__(
        self, axes: Axes, composer: Composer, worker: Worker, progress: Callable[[str], None]
    ) -> None:
        self._composer, self._worker, self._progress = composer, worker, progress
        fixed, self._listed = split(axes)
        self._fixed = _BRIEF | fixed
        self._job = job_for(composer, self._fixed | {x: y[0] for x, y in self._listed.items()})
        self._started = time.monotonic()

    def run(self, budget: float, trials: int | None = None) -> Result:
        if self._job.device.startswith("[") or self._job.device == "all":
            raise BadInput("tune takes one device: name it")
        self._progress("the present setting")
        present = self._run(self._fixed, self._job.timeout)
        self._patience = min(max(5 * self._spent(), _LEAST_PATIENCE), self._job.timeout)
        if present.status != "ok" and not self._listed:
            raise (BadInput if present.bad_input or present.status == "skipped" else Failed)(
                present.reason
            )
        works = present.status == "ok"
        result = Result(space_of(self._fixed, self._listed, present.identity if works else None))
        result.identity, result.has_present = present.identity, works
        key = self._key(result.space)
        search = self._search(result, key, _SEARCH_SHARE * budget, trials or math.inf)
        self._confirm(result, search.ranked()[:_FINALISTS])
        if len(search.times) == search.size:
            cache.drop("searches", key)
        return result

    def _entries(self, result: Result, winner: Point) -> list[tuned.Tuned]:
        """With all the keys that were given, so that later runs need only name the kernel."""
        assert result.identity
        job = job_for(self._composer, result.space.settings(winner))
        facts, found = result.identity.facts, []
        subjects = {
            "kernel": job.kernel.as_kernel().subject(job.kernel.name),
            "memory": tuned.strategy_subject(job.memory.name, job.kernel.name, job.host),
        }
        for group, subject in subjects.items():
            keys = [key.lstrip("+").partition(".") for key in result.space.values]
            if searched := [key for owner, _, key in keys if owner == group]:
                fixed = {x: y for x, y in getattr(job, group).given.items() if x != "path"}
                params = {key: fixed.pop(key) for key in searched if key in fixed}
                where = (
                    facts["name"],
                    facts["platform"],
                    facts["vector_width"],
                    facts["driver"],
                    subject,
                )
                problem = job.problem.dtype, tuned.shape_class(job.problem)
                times = result.after_ms, result.before_ms
                found.append(
                    tuned.Tuned(*where, *problem, params, fixed, *times, str(date.today()))
                )
        return found

    def _search(self, result: Result, key: str, seconds: float, trials: float) -> Search:
        """Each trial is noted in the cache at once, and a later search goes on from there."""
        space, reasons = result.space, []
        search = Search([len(own) for own in space.values.values()], space.start, self._job.seed)
        for point, time_ms in (
            entry.about["trials"] if (entry := cache.get("searches", key)) else ()
        ):
            search.tell(tuple(point), time_ms)
        result.resumed, result.times = len(search.times), search.times
        while (point := search.ask()) and len(search.times) - result.resumed < trials:
            if self._spent() > seconds and len(search.times) > result.resumed:
                break
            words = as_words(space.chosen(point))
            self._progress(f"trial {len(search.times) + 1} of {search.size}: {words}")
            outcome = self._run(space.settings(point) | {"tuned": "off"}, self._patience)
            search.tell(point, _time(outcome))
            cache.put("searches", key, cache.Entry({"trials": list(search.times.items())}))
            result.identity = result.identity or outcome.identity
            reasons.append(outcome)
            if outcome.status not in ("ok", "skipped") and not outcome.bad_input:
                result.failures.append(f"{words}: {outcome.status}, {outcome.reason}")
        if not search.ranked():
            cache.drop("searches", key)
            cause = f"no candidate works: {reasons[0].reason if reasons else 'all have failed'}"
            raise (Failed if result.failures else BadInput)(cause)
        return search

    def _confirm(self, result: Result, finalists: Sequence[Point]) -> None:
        """The best of many noisy trials is partly luck, so they run again beside the present."""
        space = result.space
        entrants: dict[Point | None, Settings] = {None: self._fixed} if result.has_present else {}
        if not result.has_present and result.times[space.start] < math.inf:
            finalists = list(dict.fromkeys([*finalists, space.start]))
        entrants |= {point: space.settings(point) | {"tuned": "off"} for point in finalists}
        rounds: dict[Point | None, list[float]] = {key: [] for key in entrants}
        for turn in range(_ROUNDS):
            self._progress(f"round {turn + 1} of {_ROUNDS} of the rerun")
            self._worker.close()
            for key in list(entrants)[:: -1 if turn % 2 else 1]:
                outcome = self._run(entrants[key], self._job.timeout)
                rounds[key].append(_time(outcome))
                result.identity = outcome.identity or result.identity
        before = rounds.get(None)
        if known := before or rounds.get(space.start):
            result.before_ms = statistics.median(known) if math.inf not in known else None
        for point in sorted(finalists, key=lambda x: statistics.median(rounds[x])):
            if reason := self._objection(entrants[point], rounds[point], before):
                result.rejected.append(f"{as_words(space.chosen(point))}: {reason}")
            else:
                result.winner, result.after_ms = point, statistics.median(rounds[point])
                result.entries = self._entries(result, point)
                break

    def _objection(
        self, settings: Settings, times: Sequence[float], before: Sequence[float] | None
    ) -> str | None:
        if math.inf in times:
            return "failed in the rerun"
        if before and math.inf not in before:
            gain = median_of([old / new for old, new in zip(before, times, strict=True)])
            least = min(gain.value, statistics.median(before) / statistics.median(times))
            if gain.interval(0.05 / _FINALISTS)[0] <= 1 or least < _LEAST_GAIN:
                return f"{least:.2f}x as fast as the present setting, which is no clear gain"
        kept = {x: y for x, y in settings.items() if not x.startswith(("input.", "save"))}
        progress = lambda case: self._progress(f"checking {as_words(case)}")  # noqa: E731
        verdict = Check(
            kept | {"dtype": self._job.problem.dtype}, self._composer, self._worker, progress
        ).run()
        if verdict.passed:
            return None
        failures = (f"{as_words(x.case)}: {x.outcome.reason}" for x in verdict.failures)
        return f"fails check ({next(failures, verdict.oclgrind)})"

    def _run(self, settings: Settings, timeout: float) -> Outcome:
        try:
            job = job_for(self._composer, settings)
        except BadInput as refusal:
            return Outcome(reason=str(refusal), bad_input=True)
        return self._worker.run(replace(job, timeout=timeout, carry=True, save=None))

    def _key(self, space: Space) -> str:
        """Of all that makes two searches the same."""
        (facts,) = self._worker.call(functools.partial(facts_of, self._job.device))
        device = facts.name, facts.platform, facts.driver, facts.compute_units
        kernel = self._job.kernel
        source = kernel.as_kernel().subject(kernel.name) if kernel.name == "file" else ""
        asked = sorted((x, y) for x, y in space.fixed.items() if x not in ("tuned", "timeout"))
        return hashlib.sha256(repr((device, source, asked, space.values)).encode()).hexdigest()

    def _spent(self) -> float:
        return time.monotonic() - self._started


def _time(outcome: Outcome) -> float:
    """The kernel's own time where nothing moves, and otherwise the total."""
    if outcome.status != "ok":
        return math.inf
    assert outcome.identity
    alone = outcome.identity.memory == "resident" and events_are_credible(outcome.iterations)
    return statistics.median(
        (alone and x.phase_ms("kernel")) or x.total_ms for x in outcome.iterations
    )
