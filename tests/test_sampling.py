"""When sampling stops, and which figures are believed. A made-up clock keeps these untimed."""

import itertools
import time

import pytest
from support import job

from runner.core.timeline import Command, Iteration
from runner.measure.job import Outcome
from runner.measure.record import record
from runner.measure.sampling import sample, warm_up


@pytest.fixture
def taking(monkeypatch):
    """Makes a function whose calls take these milliseconds, over and over."""
    now = [0.0]
    monkeypatch.setattr(time, "perf_counter", lambda: now[0])

    def taking(*times):
        cycle = itertools.cycle(times)

        def iterate():
            total = next(cycle)
            now[0] += total / 1e3
            return Iteration(total)

        return iterate

    return taking


def ignore(_):
    pass


def test_steady_times_stop_early_and_noisy_ones_at_the_budget(taking):
    assert len(sample(taking(50), None, 2, ignore)) == 10
    assert len(sample(taking(25, 75.5), None, 2, ignore)) == 40
    assert len(sample(taking(5000), None, 2, ignore)) == 3
    assert len(sample(taking(5000), 7, 2, ignore)) == 7


def test_the_first_call_never_reaches_the_samples(taking):
    iterate = taking(900, 1, 1, 1)
    assert warm_up(iterate(), iterate, 0, ignore) == []
    assert [x.total_ms for x in sample(iterate, 3, 2, ignore)] == [1, 1, 1]
    assert len(warm_up(taking(30)(), taking(30), None, ignore)) == 5
    assert len(warm_up(taking(5000)(), taking(5000), None, ignore)) == 1


def row(iterations):
    done = Outcome("ok", warmups=[Iteration(1e6)], iterations=iterations, copied="yes", error=0.0)
    return record({"job": 0}, job(size=100), done).result


def with_kernel(total_ms, started, ended):
    return Iteration(
        total_ms, [Command("kernel", "launch", 0, 0, started, started, started, ended)]
    )


@pytest.mark.parametrize(
    ("times", "flags"),
    [([10, 10.1, 10, 9.9], ""), ([10, 14, 9, 13, 8], "unstable"), ([10], "unstable")],
)
def test_unstable_numbers_are_called_unstable(times, flags):
    assert row([Iteration(x) for x in times])["flags"] == flags


@pytest.mark.parametrize(
    ("started", "ended"),
    [(0, 0), (5000, 1000), (1000, 1000), (1000, 400_000_000), (1000, 250_000)],
    ids=["zero", "backwards", "no time", "longer than the host saw", "the wrong unit"],
)
def test_event_times_that_contradict_the_host_give_no_speed(started, ended):
    found = row([with_kernel(10, started, ended)] * 3)
    assert found["flags"] == "bad_event_times"
    assert "kernel_ms" not in found and "kernel_gflops" not in found
    assert found["total_gflops"] == pytest.approx(0.2)


def test_gaps_are_the_kernels_time_unless_transfers_overlap():
    spans = ("upload", 1, 5), ("kernel", 2, 3), ("kernel", 5, 7), ("download", 4, 8)
    commands = [Command(x, "", 0, 1, *[start * 10**6] * 3, end * 10**6) for x, start, end in spans]
    assert row([Iteration(8, commands)])["kernel_ms"] == 5
    found = row([Iteration(8, commands, overlaps=True)])
    assert (found["kernel_ms"], found["overlap"]) == (3, pytest.approx(1 - 7 / 11))
