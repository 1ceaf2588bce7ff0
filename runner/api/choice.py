"""The keys of `runner.matmul`, composed once and then remembered."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from runner.config.composer import Composer
from runner.config.jobs import make_job
from runner.config.overrides import from_keywords
from runner.core.errors import BadInput, suggestion
from runner.measure.job import Component

_KEYS = ("kernel", "memory", "device", "cache")


@dataclass(frozen=True, eq=False)
class Choice:
    kernel: Component
    memory: Component
    device: str
    cache: bool


def choice_for(keys: dict[str, Any]) -> Choice:
    if not keys:
        return _choice(())
    items: list[Any] = [
        (x, tuple(y) if isinstance(y, list) else y, type(y)) for x, y in sorted(keys.items())
    ]
    try:
        return _choice(tuple(items))
    except TypeError:  # something cannot be hashed, and so is no value of any key
        return _choice.__wrapped__(tuple(items))


@functools.lru_cache(256)
def _choice(items: tuple[tuple[str, Any, type], ...]) -> Choice:
    keys = {key: value for key, value, _ in items}
    folder = keys.pop("config_dir", None)
    settings = {key: values[0] for key, values in from_keywords(keys, {}).items()}
    for key in settings:
        if key.partition(".")[0] not in _KEYS:
            raise BadInput(
                f"matmul takes no {key}{suggestion(key, _KEYS)}: shapes and dtypes come from the "
                f"arrays, and the keys are out, alpha, beta, {', '.join(_KEYS)}"
            )
    job = make_job(Composer([Path(folder)] if folder else []).config(settings), settings)
    return Choice(job.kernel, job.memory, job.device, job.cache)
