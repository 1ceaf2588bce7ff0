"""What the benchmarks share: jobs in interleaved rounds through the product's own pipeline."""

import argparse
import os
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any

from runner.commands.terminal import figure
from runner.config.composer import Composer
from runner.config.overrides import from_keywords
from runner.config.sweep import plan_sweep
from runner.core.timeline import Stopwatch
from runner.measure.runs import run_all
from runner.measure.sampling import wait_until_quiet
from runner.measure.worker import Worker
from runner.results.folder import Folder
from runner.results.schema import Row

Keys = dict[str, Any]


class Bench:
    """Every figure is that of a verified job, and its rows are kept under `outputs/`."""

    def __init__(self, options: argparse.Namespace, worker: Worker) -> None:
        self.device: str = options.device
        self.rounds: int = options.rounds
        self.seed: int = options.seed
        self._common = {"device": options.device, "sample_seconds": options.seconds}
        self._worker, self._composer = worker, Composer()
        self._folder = Folder(None, {"arguments": vars(options)})
        self._count = 0

    def compare(
        self, contenders: Sequence[Keys], rounds: int | None = None, **keys: Any
    ) -> list[Row]:
        """For each contender, the row of its median round by `total_ms`."""
        samples: list[list[Row]] = [[] for _ in contenders]
        for _ in range(rounds or self.rounds):
            for rows, own in zip(samples, contenders, strict=True):
                axes = from_keywords(self._common | keys | own, {})
                requests = plan_sweep(axes, self._composer, multirun=False).requests
                ((row, _),) = run_all(requests, self._worker, self._folder, first=self._count)
                self._count += 1
                if row["status"] != "ok":
                    raise SystemExit(f"{row['requested']}: {row['status']}: {row['reason']}")
                rows.append(row)
        return [sorted(rows, key=lambda x: x["total_ms"])[len(rows) // 2] for rows in samples]


def main(doc: str | None, suites: Mapping[str, Callable[[Bench], None]]) -> None:
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("suites", nargs="+", choices=suites)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0, help="the most to sample a job for")
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)), help="of shapes")
    options = parser.parse_args()
    if {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"} & os.environ.keys():
        parser.error("unset OPENBLAS_CORETYPE and OPENBLAS_L2_SIZE, which can slow NumPy")
    with closing(Worker()) as worker:
        bench = Bench(options, worker)
        for name in options.suites:
            print(f"\n## {name}\n")
            suites[name](bench)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, printed as the rows arrive."""
    print(f"| {' | '.join(headers)} |\n|{'---|' * len(headers)}")
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def medians(
    calls: Sequence[Callable[[], object]], rounds: int, seconds: float = 0.3
) -> list[float]:
    """The milliseconds of each call, in interleaved bursts that each start with an untimed one."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for samples, call in zip(times, calls, strict=True):
            wait_until_quiet()
            call()
            burst, count = Stopwatch(), 0
            while burst() < 1e3 * seconds or count < 3:
                clock = Stopwatch()
                call()
                samples.append(clock())
                count += 1
    return list(map(statistics.median, times))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < value < 1e-3 else figure(value)
    return str(value)
