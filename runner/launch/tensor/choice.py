"""Which member of `tensor`'s family runs a problem: the one that should end soonest."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from runner.core.errors import Unsupported
from runner.core.problem import Problem
from runner.launch.tensor.cost import Own, Shared, Sizes, microseconds, work_of
from runner.launch.tensor.setting import Setting
from runner.runtime.device import Facts
from runner.runtime.rules import constants, matching

FAMILY = "tensor/tiles.toml"
_SHALLOWEST_PART = 128


class Option(NamedTuple):
    microseconds: float
    member: Setting
    parts: int


def members(facts: Facts, problem: Problem, engine: str) -> Iterator[tuple[Setting, Own]]:
    for rule in matching(FAMILY, engine, facts, problem.as_real):
        keys: Any = {x: tuple(y) if isinstance(y, list) else y for x, y in rule.items()}
        own = Own(*keys.pop("cost"))
        member = Setting(engine, **keys)
        if not problem.type.is_complex or member.takes_complex:
            yield member, own


def options(facts: Facts, problem: Problem, engine: str, parts: int | None = None) -> list[Option]:
    """The soonest first."""
    sizes, units, found = Sizes.of(problem.as_real), facts.compute_units, []
    shared = Shared(**constants(FAMILY, "shared"))
    for member, own in members(facts, problem, engine):
        for count in [parts] if parts else _splits(member, sizes, units):
            work = work_of(member, count, sizes, units)
            found.append(Option(microseconds(work, own, shared), member, count))
    return sorted(found, key=lambda option: option.microseconds)


def _splits(member: Setting, sizes: Sizes, units: int) -> list[int]:
    """The parts of k that fill the compute units once or twice, or even out a few waves."""
    tiles, slots = sizes.tiles(member), units * member.resident
    counts = {1, units // tiles, slots // tiles, *((2, 3) if units < 2 * tiles < 5 * units else ())}
    most = max(sizes.k // max(2 * member.step, _SHALLOWEST_PART), 1)
    return sorted({min(count, most) for count in counts if count})


def soonest(facts: Facts, problem: Problem, engine: str, keys: Mapping[str, Any]) -> Setting:
    """Of the user's `keys`, some pick among the members, and the others change the one picked."""
    found = options(facts, problem, engine, keys.get("parts"))
    picks = {key: value for key, value in keys.items() if key in found[0].member.picks}
    best = next((x for x in found if picks.items() <= x.member.picks.items()), None)
    if best is None:
        asked = " ".join(f"kernel.{key}={value}" for key, value in picks.items())
        known = dict.fromkeys(" ".join(map(str, x.member.picks.values())) for x in found)
        raise Unsupported(
            f"kernel=tensor has no tile for {problem.dtype} with {asked}: leave a key out, or give "
            f"the {', '.join(found[0].member.picks)} of one of these: {'; '.join(list(known)[:4])}"
        )
    changes = {key: value for key, value in keys.items() if key not in picks}
    setting = replace(best.member, **{**changes, "parts": best.parts})
    if setting.feed != "tma":
        return setting
    loose = next(x for x in found if x.member.feed == "direct")
    return replace(setting, loose=replace(loose.member, parts=loose.parts))
