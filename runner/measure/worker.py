"""The process that jobs run in, seen from outside: a crash or a hang there costs one job."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from multiprocessing import Pipe

from runner.measure.job import Job, Outcome

# Not `multiprocessing`, whose children import the caller's main script. The import path is ours.
_START = "import sys; sys.path[:] = sys.argv[3:]; import runner.measure.serve as s; s.main()"


class Worker:
    """Runs jobs one at a time, in a process that is reused for as long as it is healthy."""

    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        """`run` does this when it has to. Doing it earlier hides the time that it takes."""
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._channel, channel = Pipe()
            lifeline, self._lifeline = Pipe(duplex=False)
            with channel, lifeline:
                ends = channel.fileno(), lifeline.fileno()
                self._process = subprocess.Popen(
                    [sys.executable, "-c", _START, *map(str, ends), *sys.path],
                    stdin=subprocess.DEVNULL,
                    pass_fds=ends,
                    start_new_session=True,  # Ctrl-C reaches only us; `close` ends its children too
                )
        return self._process

    def run(self, job: Job, progress: Callable[[str, float], None] = lambda *_: None) -> Outcome:
        process = self.start()
        deadline = time.monotonic() + job.timeout
        outcome, stage = Outcome(), "starting"
        try:
            self._channel.send(job)
            while self._channel.poll(max(deadline - time.monotonic(), 0)):
                message = self._channel.recv()
                if isinstance(message, Outcome):
                    # After a failure, the driver's state or the process's memory may be spoilt.
                    if message.status in ("wrong", "error") and not message.bad_input:
                        self.close()
                    return message
                outcome.identity, stage, done = message
                progress(stage, done)
            outcome.status = "timeout"
            outcome.reason = (
                f"still {stage} after {job.timeout:g} s: raise timeout if it needs more"
            )
        except (EOFError, ConnectionError):
            outcome.reason = f"the worker process {_ending(process.wait())} while {stage}"
        self.close()
        return outcome

    def close(self) -> None:
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()
            self._channel.close()
            self._lifeline.close()
            self._process = None


def _ending(code: int) -> str:
    return f"died ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
