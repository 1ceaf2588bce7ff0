"""The process that jobs run in, seen from inside."""

import contextlib
import ctypes
import os
import signal
import sys
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from runner.core.errors import BadInput, Failed
from runner.measure.job import Job, Outcome
from runner.measure.pipeline import measure

_REPORT_EVERY = 0.25  # seconds: each report wakes the parent, which then competes for a core


def main() -> None:
    channel: Connection[object, object] = Connection(int(sys.argv[1]))
    threading.Thread(target=_die_with_parent, args=[int(sys.argv[2])], daemon=True).start()
    last_stage, last_time = "", 0.0

    def report(outcome: Outcome, stage: str, done: float) -> None:
        nonlocal last_stage, last_time
        if stage != last_stage or time.monotonic() - last_time > _REPORT_EVERY:
            last_stage, last_time = stage, time.monotonic()
            channel.send((False, (outcome.identity, stage, done)))

    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            question, last_stage = channel.recv(), ""
            answer = measure(question, report) if isinstance(question, Job) else _answer(question)
            ctypes.CDLL(None).fflush(None)  # a kernel's printf, since this process ends by a kill
            channel.send((True, answer))


def _answer(task: Any) -> object:
    try:
        return task()
    except BadInput as refusal:
        return refusal
    except Exception as error:
        return Failed(f"{type(error).__name__}: {error}")


def _die_with_parent(lifeline: int) -> None:
    """Nothing is ever written to the lifeline: the read returns when the parent is gone."""
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)
