"""A crash, a hang or a lost device costs one row, and leaves no process behind."""

import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from support import PLUGINS, QUICK, command, environment, eventually, job, rows

from runner.measure.worker import Worker

FAULTY = "--config-dir", str(PLUGINS), "kernel=faulty", "size=8", *QUICK


def hung_worker_is_gone():
    pid = Path("worker.pid").read_text()
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout
    return state.strip()[:1] in ("", "Z")


def test_a_crash_or_a_lost_device_costs_one_row():
    done = command("-m", *FAULTY, "kernel.fault=crash,lost_device,none")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert [x["status"] for x in rows()] == ["error", "error", "ok"]
    assert "Segmentation fault" in rows()[0]["reason"] and rows()[0]["device"]


def test_a_hang_costs_one_row():
    with closing(Worker()) as worker:
        assert worker.run(job(kernel="faulty", size=8)).status == "ok"
        hung = worker.run(job(kernel="faulty", size=8, kernel__fault="hang", timeout=3))
        assert (hung.status, "raise timeout" in hung.reason) == ("timeout", True)
        assert hung_worker_is_gone()
        assert worker.run(job(size=8)).status == "ok"


def test_the_worker_is_reused():
    with closing(Worker()) as worker:
        first = worker.start()
        assert [worker.run(job(size=x)).status for x in (8, 10**6, 9)] == ["ok", "skipped", "ok"]
        assert worker.start() is first
    assert first.poll() is not None


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_the_worker_ends_with_its_parent_and_finished_rows_stay(how):
    parent = subprocess.Popen(
        [sys.executable, "-m", "runner", "-m", *FAULTY, "kernel.fault=none,hang"],
        env=environment(),
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert eventually(lambda: Path("worker.pid").exists() and Path("worker.pid").read_text())
    os.kill(parent.pid, how)
    assert b"Traceback" not in parent.communicate()[1]
    assert eventually(hung_worker_is_gone)
    assert [x["status"] for x in rows()] == ["ok"]
