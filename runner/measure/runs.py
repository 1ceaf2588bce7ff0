"""The jobs of a sweep, run here in interleaved rounds and written down as each one ends."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from runner.core.errors import BadInput
from runner.measure.job import Job, Outcome
from runner.measure.record import record
from runner.measure.worker import Worker
from runner.results.folder import Folder
from runner.results.schema import Record


@dataclass(frozen=True)
class Request:
    """What was asked for, and the job that it makes or the reason why it makes none."""

    number: int
    requested: str
    label: str
    job: Job | BadInput


# Called with a request, its round, its stage, and the part of that stage that is done.
Progress = Callable[[Request, int, str, float], None]


def run_all(
    requests: Sequence[Request],
    worker: Worker,
    folder: Folder,
    progress: Progress = lambda *_: None,
) -> list[dict[str, str]]:
    """Runs the rounds that the folder lacks, and returns the matrices that are to be shown.

    Bad input is one more row among several jobs. Alone, it is raised and leaves no folder.
    """
    shown, used = [], False
    for turn in range(folder.repeats):
        due = due_in(turn, requests, folder)
        if due and used:
            worker.close()  # much of the noise is fixed for the life of a process
        for request in due:
            note = functools.partial(progress, request, turn)
            done, outcome = run_one(request, worker, note, carry=len(due) > 1)
            if outcome.bad_input and len(requests) == 1:
                raise BadInput(outcome.reason)
            folder.add(done)
            shown += [outcome.shown] if outcome.shown and not turn else []
            used = True
    return shown


def due_in(turn: int, requests: Sequence[Request], folder: Folder) -> list[Request]:
    """Every other round runs backwards, so that no job is always early or always late."""
    due = [request for request in requests if turn in folder.lacks(request.requested)]
    return due[::-1] if turn % 2 else due


def run_one(
    request: Request,
    worker: Worker,
    progress: Callable[[str, float], None] = lambda *_: None,
    carry: bool = False,
) -> tuple[Record, Outcome]:
    started = datetime.now().astimezone().isoformat(timespec="milliseconds")
    if isinstance(request.job, BadInput):
        job, outcome = None, Outcome(reason=str(request.job), bad_input=True)
    else:
        job = replace(request.job, carry=carry)
        if job.first_call:
            from runner.measure.first_call import first_call  # it loads OpenCL

            worker.close()
            outcome = first_call(job, progress)
        else:
            outcome = worker.run(job, progress)
    head = {"job": request.number, "label": request.label, "requested": request.requested}
    return record(head | {"started": started}, job, outcome), outcome
