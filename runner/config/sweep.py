"""From axes to the list of jobs that they ask for."""

import itertools
import json
import math
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.config.composer import Composer, Config
from runner.config.jobs import as_path, make_job
from runner.config.overrides import MOST_JOBS, Axes
from runner.core.errors import BadInput
from runner.measure.runs import Request

# These change nothing about what is measured, so they are no part of a job's identity.
_INCIDENTAL = ("label", "save", "show", "timeout", "hydra.", "hydra/")


@dataclass(frozen=True)
class Sweep:
    """A single run is a sweep of one job that may not be bad."""

    requests: list[Request]
    config: Config  # of the first job that has one
    folder: Path | None  # if the user named one
    swept: list[str]  # the keys that vary


def plan_sweep(axes: Axes, composer: Composer, multirun: bool) -> Sweep:
    swept = [key for key, values in axes.items() if len(values) > 1]
    if swept and not multirun:
        raise BadInput(f"{swept[0]} has several values: add -m to sweep over them")
    if math.prod(map(len, axes.values())) > MOST_JOBS:
        raise BadInput(f"this sweep has more than {MOST_JOBS} jobs: split it")
    if axes.get("hydra/launcher", ["basic"]) != ["basic"] or "hydra/sweeper" in axes:
        raise BadInput("jobs run here, one at a time: leave out hydra/launcher and hydra/sweeper")

    requests: dict[str, Request] = {}
    configs, used = [], set[str]()
    for values in itertools.product(*axes.values()):
        settings = dict(zip(axes, values, strict=True))
        try:
            if multirun:
                settings = {x: y for x, y in settings.items() if _applies(composer, settings, x)}
            config = composer.config(settings)
            configs.append(config)
            job = make_job(config, settings, len(requests) if swept else None)
            request = Request(_requested(settings), str(config["label"]), job)
        except BadInput as refusal:
            request = Request(_requested(settings), str(settings.get("label", "")), refusal)
        used |= settings.keys()
        requests.setdefault(request.requested, request)

    ordered = list(requests.values())
    refusals = [request.job for request in ordered if isinstance(request.job, BadInput)]
    if len(refusals) == len(ordered):
        raise refusals[0]
    for key in axes.keys() - used:
        raise BadInput(f"no {key.partition('.')[0]} in this sweep has {key}: see --help")
    folders = configs[0].pop("hydra")
    named = (
        (folders["sweep"] or folders["run"]) if multirun else (folders["run"] or folders["sweep"])
    )
    return Sweep(ordered, configs[0], as_path(named) if named else None, swept)


def _applies(composer: Composer, settings: dict[str, Any], key: str) -> bool:
    """A sweep drops a parameter from the jobs whose kernel or strategy lacks it."""
    return not key.startswith(("kernel.", "memory.")) or composer.knows(settings, key)


def _requested(settings: dict[str, Any]) -> str:
    """The words that repeat the job, in one order whatever order they were typed in."""
    return shlex.join(
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in sorted(settings.items())
        if not key.startswith(_INCIDENTAL)
    )
