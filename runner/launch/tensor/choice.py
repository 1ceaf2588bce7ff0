"""Which member of `tensor`'s family runs a problem: the one that a model of cost sees end first."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from runner.core.problem import Problem
from runner.launch.tensor.setting import Setting
from runner.runtime.device import Facts
from runner.runtime.rules import matching

_PICKS = "feed", "tile_m", "tile_n"  # keys that choose among the members; the others change one


def members(facts: Facts, problem: Problem, engine: str) -> Iterator[Setting]:
    for rule in matching("tensor/tiles.toml", engine, facts, problem.as_real):
        keys: Any = {x: tuple(y) if isinstance(y, list) else y for x, y in rule.items()}
        yield Setting(engine, **keys)


def soonest(facts: Facts, problem: Problem, keys: Mapping[str, Any]) -> Setting:
    """`keys` has the engine, and what the user gave."""
    known = {(x.feed, *x.tile[:2]): [] for x in members(facts, problem, keys["engine"])}
    changes = {key: value for key, value in keys.items() if key not in _PICKS}
    fitting = [
        replace(x, **changes)
        for x in members(facts, problem, keys["engine"])
        if all(keys.get(k, v) == v for k, v in zip(_PICKS, (x.feed, *x.tile[:2])))
    ]
    return fitting[0]
