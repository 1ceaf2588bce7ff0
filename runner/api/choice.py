"""The keys of `runner.matmul`, composed once and then remembered."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.config.composer import Composer
from runner.config.jobs import job_for
from runner.config.overrides import from_keywords
from runner.core.errors import BadInput, suggestion
from runner.measure.job import Component

_KEYS = ("kernel", "memory", "device", "cache", "tuned")


@dataclass(frozen=True, eq=False)
class Choice:
    kernel: Component
    memory: Component
    device: str
    cache: bool
    tuned: str


@dataclass(frozen=True)
class _Keys:
    """Lists and dicts cannot be hashed, but what they print can."""

    text: str
    values: dict[str, Any] = field(compare=False)


def choice_for(keys: dict[str, Any]) -> Choice:
    return _choice(_Keys(repr(sorted(keys.items())), keys) if keys else _NONE)


_NONE = _Keys("", {})


@functools.lru_cache(256)
def _choice(given: _Keys) -> Choice:
    keys = dict(given.values)
    folder = keys.pop("config_dir", None)
    settings = {key: values[0] for key, values in from_keywords(keys, {}).items()}
    for key in settings:
        if key.lstrip("+").partition(".")[0] not in _KEYS:
            raise BadInput(
                f"matmul takes no {key}{suggestion(key, _KEYS)}: shapes and dtypes come from the "
                f"arrays, and the keys are out, alpha, beta, {', '.join(_KEYS)}"
            )
    job = job_for(Composer([Path(folder)] if folder else []), settings)
    return Choice(job.kernel, job.memory, job.device, job.cache, job.tuned)
