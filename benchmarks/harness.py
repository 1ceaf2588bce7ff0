"""What the benchmarks share: jobs in interleaved rounds through the product's own pipeline."""

import argparse
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from runner.config.composer import Composer
from runner.config.overrides import from_keywords
from runner.config.sweep import Sweep
from runner.core.timeline import Stopwatch
from runner.core.units import figure
from runner.host.blas import wait_until_quiet
from runner.measure.runs import run_all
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
        self.seconds: float = options.seconds
        self.table: Path | None = options.table
        self._common = {"device": options.device, "sample_seconds": options.seconds}
        self._worker, self._composer = worker, Composer()
        self._setting = {"arguments": vars(options) | {"table": str(options.table or "")}}

    def compare(
        self, contenders: Sequence[Keys], rounds: int | None = None, **keys: Any
    ) -> list[Row]:
        """The row of each contender, from one sweep with `repeats`."""
        requests = []
        for number, own in enumerate(contenders):
            sweep = Sweep(from_keywords(self._common | keys | own, {}), self._composer, False)
            requests.append(replace(sweep.requests()[0], number=number))
        with closing(Folder(None, self._setting, rounds or self.rounds)) as folder:
            run_all(requests, self._worker, folder)
        rows = [folder.rows[request.requested] for request in requests]
        for row in rows:
            if row["status"] != "ok":
                raise SystemExit(f"{row['requested']}: {row['status']}: {row['reason']}")
        return rows


def main(doc: str | None, suites: Mapping[str, Callable[[Bench], None]]) -> None:
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("suites", nargs="+", choices=suites)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0, help="the most to sample a job for")
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)), help="of shapes")
    parser.add_argument("--table", type=Path, help="a CSV file of shapes, such as DeepBench's")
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


class Ran(NamedTuple):
    ms: float
    code: int
    output: str


def timed_command(*words: str, check: bool = True) -> Ran:
    """`python -m runner`, as a user runs it."""
    clock = Stopwatch()
    done = subprocess.run([sys.executable, "-m", "runner", *words], capture_output=True, text=True)
    if check and done.returncode:
        raise SystemExit(f"{' '.join(words)}:\n{done.stdout}{done.stderr}")
    return Ran(clock(), done.returncode, done.stdout)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < value < 1e-3 else figure(value)
    return str(value)
