"""A list of jobs, run one after another and written down as each one ends."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from runner.core.errors import BadInput
from runner.measure.job import Job, Outcome
from runner.measure.record import record
from runner.measure.worker import Worker
from runner.results.folder import Folder
from runner.results.schema import Row


@dataclass(frozen=True)
class Request:
    """What was asked for, and the job that it makes or the reason why it makes none."""

    requested: str
    label: str
    job: Job | BadInput


def run_all(
    requests: Sequence[Request],
    worker: Worker,
    folder: Folder,
    progress: Callable[[int, str, float], None] = lambda *_: None,
    first: int = 0,
) -> Iterator[tuple[Row, Outcome]]:
    """Jobs are numbered from `first`.

    Bad input is one more row among several jobs. Alone, it is raised and leaves no folder.
    """
    for number, request in enumerate(requests, first):
        started = datetime.now().astimezone().isoformat(timespec="milliseconds")
        if isinstance(request.job, BadInput):
            job, outcome = None, Outcome(reason=str(request.job), bad_input=True)
        else:
            job, outcome = request.job, worker.run(request.job, functools.partial(progress, number))
        if outcome.bad_input and len(requests) == 1:
            raise BadInput(outcome.reason)
        head = {"job": number, "label": request.label, "requested": request.requested}
        done = record(head | {"started": started}, job, outcome)
        folder.add(done)
        yield done.result, outcome
