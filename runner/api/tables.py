"""`runner.run` and `runner.load`."""

import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

from runner.config.composer import Composer
from runner.config.overrides import from_keywords
from runner.config.sweep import plan_sweep
from runner.core.errors import BadInput
from runner.measure.runs import run_all
from runner.measure.worker import Worker
from runner.results.folder import Folder
from runner.results.load import load_results

PathLike = str | os.PathLike[str]


def run(
    *,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    config_dir: PathLike | None = None,
    **keys: Any,
) -> pd.DataFrame:
    """Measure and verify a job, or every combination in `sweep`, and return the results table.

    `keys` are those of the command line, with `__` for a dot: `run(kernel="ppt", kernel__ppt=2)`.
    The tables are also written to a folder, which the `folder` column names. A job that is wrong
    or fails is a row with that `status`. Bad input raises `ValueError`, and so does a single job
    that the device cannot do.
    """
    composer = Composer([Path(config_dir)] if config_dir else [])
    with closing(Worker()) as worker:
        worker.start()
        planned = plan_sweep(from_keywords(keys, sweep or {}), composer, bool(sweep))
        folder = Folder(planned.folder, {"arguments": keys, "config": planned.config})
        rows = [row for row, _ in run_all(planned.requests, worker, folder)]
    if not sweep and rows[0]["status"] == "skipped":
        raise BadInput(rows[0]["reason"])
    assert folder.path
    return load(folder.path)


def load(*paths: PathLike) -> pd.DataFrame:
    """The rows of results files, of runs' folders, or of all the runs below a folder, as one table.

    Without a path, it reads `outputs`. The added column `folder` says where each row came from.
    """
    return load_results([Path(path).expanduser() for path in paths or ["outputs"]])
