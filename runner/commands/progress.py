"""The progress bar, which appears on a terminal once the work has taken a second."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

from runner.commands.terminal import console

# Where in a job each stage starts, and how much of the job it is.
_STAGES = {"warming up": (0.1, 0.1), "timing": (0.2, 0.6), "verifying": (0.8, 0.2)}


@contextmanager
def progress_bar(jobs: Sequence[str]) -> Iterator[Callable[[int, str, float], None]]:
    """Yields the function to call with a job's number, its stage, and how much of that is done."""
    output = console(stderr=True)
    columns = BarColumn(24), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    # Drawing takes a core from a CPU device, so it is rare.
    bar = Progress(
        *columns,
        console=output,
        transient=True,
        refresh_per_second=1,
        disable=not output.is_terminal,
    )
    task = bar.add_task("", total=len(jobs), visible=False)

    def update(number: int, stage: str, done: float) -> None:
        start, share = _STAGES.get(stage, (0, 0))
        which = f"job {number + 1} of {len(jobs)} ({jobs[number]}): " if len(jobs) > 1 else ""
        bar.update(task, completed=number + start + share * done, description=which + stage)

    reveal = threading.Timer(1, lambda: bar.update(task, visible=True))
    with bar:
        reveal.start()
        try:
            yield update
        finally:
            reveal.cancel()
