"""Reading a folder's tables of samples. Both readers raise `OSError` or `ValueError`."""

import csv
import operator
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

from runner.core.timeline import Command
from runner.results.schema import SAMPLE_TIMES, TABLES

Place = tuple[int, int, int]  # job, round and iteration


class Sample(NamedTuple):
    place: Place
    times: dict[str, float]  # by column, without the empty ones


def read_samples(folder: Path, jobs: Collection[int]) -> Iterator[Sample]:
    """The iterations of `jobs` that were no warm-up."""
    with (folder / "iterations.csv").open(encoding="utf-8-sig", newline="") as file:
        lines = csv.reader(line for line in file if line.endswith(("\n", "\r")))
        try:
            names = next(lines, list(TABLES["iterations"]))
            in_order = operator.itemgetter(*map(names.index, TABLES["iterations"]))
            for job, turn, index, warmup, *cells in map(in_order, filter(any, lines)):
                if warmup.lower() == "false" and int(job) in jobs:
                    times = {x: float(y) for x, y in zip(SAMPLE_TIMES, cells, strict=True) if y}
                    yield Sample((int(job), int(turn), int(index)), times)
        except (csv.Error, IndexError) as error:
            raise ValueError(error) from None


def read_commands(folder: Path, places: Collection[Place]) -> Iterator[tuple[Place, Command]]:
    """The table can have hundreds of megabytes, so only the lines that are wanted are parsed."""
    wanted = {tuple(b"%d" % x for x in place): place for place in places}
    with (folder / "events.csv").open("rb") as file:
        if ",".join(TABLES["events"]).encode() not in file.readline():
            raise ValueError("other columns")
        for line in file:
            if (place := wanted.get(tuple(line.split(b",", 3)[:3]))) and line.endswith(b"\n"):
                phase, command, queue, size, *stamps = line.decode().split(",")[3:]
                queued, submitted, started, ended = map(int, stamps[:4])
                counts = int(queue), int(size), queued, submitted, started, ended
                yield place, Command(phase, command, *counts)
