"""One typical iteration of each job, from `events.csv`, and those as a trace for Perfetto."""

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner.core.timeline import Command, Iteration
from runner.results.ranking import grouped
from runner.results.samples import Place, read_commands, read_samples
from runner.results.schema import Row
from runner.results.words import problem_in_words


def attach_timelines(rows: Sequence[Row]) -> None:
    """Verified rows gain `commands`, where their folder still has its samples."""
    timed = (x for x in rows if x["status"] == "ok" and "bad_event_times" not in (x["flags"] or ""))
    for folder, own in grouped(timed, lambda row: row["folder"]).items():
        try:
            commands = _typical_commands(Path(folder), {row["job"]: row for row in own})
        except (OSError, ValueError):  # the table is missing, or has been edited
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


def _typical_commands(folder: Path, jobs: dict[int, Row]) -> dict[int, list[Command]]:
    """Of the sample whose total is nearest to the job's."""
    nearest: dict[int, tuple[float, Place]] = {}
    for place, times in read_samples(folder, jobs):
        job = place[0]
        off = abs(times.get("total_ms", math.inf) - jobs[job]["total_ms"])
        if job not in nearest or off < nearest[job][0]:
            nearest[job] = off, place
    found: dict[int, list[Command]] = {}
    for (job, _, _), command in read_commands(folder, [place for _, place in nearest.values()]):
        found.setdefault(job, []).append(command)
    return found
