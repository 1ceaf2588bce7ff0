"""One typical iteration of each job, from `events.csv`, and those as a trace for Perfetto."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from runner.core.timeline import Command, Iteration
from runner.results.ranking import grouped
from runner.results.schema import TABLES, Row
from runner.results.words import problem_in_words

_Key = tuple[bytes, ...]  # job, round and iteration


def attach_timelines(rows: Sequence[Row]) -> None:
    """Verified rows gain `commands`, where their folder still has its samples."""
    timed = (x for x in rows if x["status"] == "ok" and "bad_event_times" not in (x["flags"] or ""))
    for folder, own in grouped(timed, lambda row: row["folder"]).items():
        try:
            commands = _typical_commands(Path(folder), {b"%d" % (x["job"] or 0): x for x in own})
        except (OSError, ValueError, TypeError):  # the table is missing, or has been edited
            continue
        for row in own:
            row["commands"] = Iteration(0, commands.get(row["job"], [])).work


def trace_of(rows: Sequence[Row]) -> bytes:
    """Chrome's trace format: a process for each job, and a thread for each of its queues."""
    events: list[dict[str, Any]] = []
    for process, row in enumerate((row for row in rows if row.get("commands")), 1):
        name = f"{row['name']}, {problem_in_words(row)}, {row['device']} (job {row['job']})"
        events.append({"ph": "M", "name": "process_name", "pid": process, "args": {"name": name}})
        for queue, name in queue_names(row["commands"]).items():
            where = {"pid": process, "tid": 1000 * process + queue}
            events.append({"ph": "M", "name": "thread_name", **where, "args": {"name": name}})
        start = min(command.started for command in row["commands"])
        events += [
            {"ph": "X", "name": x.phase, "cat": x.command, "args": {"bytes": x.bytes}}
            | {"pid": process, "tid": 1000 * process + x.queue}
            | {"ts": (x.started - start) / 1e3, "dur": (x.ended - x.started) / 1e3}
            for x in row["commands"]
        ]
    return json.dumps({"traceEvents": events, "displayTimeUnit": "ms"}).encode()


def queue_names(commands: Sequence[Command]) -> dict[int, str]:
    return {queue: f"queue {queue}" for queue in sorted({x.queue for x in commands})}


def _typical_commands(folder: Path, jobs: dict[bytes, Row]) -> dict[int, list[Command]]:
    """Of the sample whose total is nearest to the job's. The tables are large, and read once."""
    nearest: dict[bytes, tuple[float, _Key]] = {}
    for line in _lines(folder, "iterations"):
        cells = line.split(b",")
        if cells[3] == b"False" and cells[0] in jobs:
            off = abs(float(cells[7]) - jobs[cells[0]]["total_ms"])
            if cells[0] not in nearest or off < nearest[cells[0]][0]:
                nearest[cells[0]] = off, tuple(cells[:3])
    wanted, found = {key for _, key in nearest.values()}, dict[int, list[Command]]()
    for line in _lines(folder, "events"):
        if tuple(line.split(b",", 3)[:3]) in wanted:
            job, _, _, phase, command, *counts = line.decode().split(",")
            found.setdefault(int(job), []).append(Command(phase, command, *map(int, counts[:6])))
    return found


def _lines(folder: Path, table: str) -> Iterator[bytes]:
    with (folder / f"{table}.csv").open("rb") as file:
        if ",".join(TABLES[table]).encode() not in file.readline():
            raise ValueError(table)
        yield from (line for line in file if line.endswith(b"\n") and line.count(b",") >= 7)
