"""Small cases in Oclgrind, a simulator that sees every access and so every race."""

import functools
import re
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from runner.measure.job import Job
from runner.measure.pipeline import exercise
from runner.measure.worker import Worker

COMMAND = ("oclgrind", "--data-races")
LARGEST_VOLUME = 2**20  # multiplications: it does about this many in ten seconds


def installed() -> bool:
    return bool(shutil.which(COMMAND[0]))


def reports_on(job: Job) -> list[str]:
    """Each kind of report once, with its lines. Raises if Oclgrind cannot run the job."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        flags = "--max-errors", "100", "--log", str(log)
        with closing(Worker([*COMMAND, *flags], {"PYOPENCL_BUILD_OPTIONS": "-w"})) as worker:
            simulated = replace(job, device="oclgrind", cache=False)  # a binary has no lines
            worker.call(functools.partial(exercise, simulated), job.timeout)
        text = log.read_text(errors="replace") if log.exists() else ""
    reports = []
    for report in re.split(r"\n(?=\S)", text):
        what = re.sub(r" address 0x\w+", "", report.strip().partition("\n")[0])
        lines = sorted(set(re.findall(r"At line (\d+)", report)), key=int)
        if what and not what.startswith("Oclgrind:"):
            where = f", line {' and '.join(lines)}" if lines else ""
            reports.append(f"{what[0].lower()}{what[1:]}{where}")
    return list(dict.fromkeys(reports))[:4]
