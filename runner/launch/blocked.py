"""`blocked`: the portable GPU kernel."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from runner.core.errors import BadInput
from runner.core.kernel import EVERYTHING, Builder, Kernel, Panel, Plan, Scratch, View
from runner.core.problem import Problem
from runner.core.units import ceil_div, round_up
from runner.launch.adapters import in_real_form
from runner.launch.fitting import (
    check_counts,
    first_that_fits,
    require_group,
    require_launchable,
    require_product,
)
from runner.launch.program import Launch, LaunchPlan, Program, gemm_arguments
from runner.launch.split_k import SplitK, best_split
from runner.runtime.device import Facts
from runner.runtime.rules import default_settings

_GEOMETRY = ("tile_m", "tile_n", "tile_k", "item_m", "item_n", "slices")
_SMALL_GROUP, _SMALL_SIDE, _SMALL_DEPTH = 128, 22, 64
_FILLS_A_DEVICE = 2**18  # elements of C
_SECOND_LAUNCH = 2**21  # takes as long as this many of a compute unit's multiplications


@dataclass(frozen=True)
class Blocked(Kernel):
    knows = EVERYTHING
    folds = replays = True

    tile_m: int | None = None
    tile_n: int | None = None
    tile_k: int | None = None
    item_m: int | None = None
    item_n: int | None = None
    slices: int | None = None
    parts: int | None = None

    def __post_init__(self) -> None:
        check_counts(self, item_m=16, item_n=16)
        for key in _GEOMETRY[:-1]:
            if (value := getattr(self, key)) and value % 4:
                raise BadInput(f"kernel.{key}={value} is not valid: give a multiple of 4")

    def plan(self, builder: Builder, problem: Problem) -> Plan:
        require_product("blocked", problem)
        facts, real = builder.device.facts, problem.as_real
        if self == Blocked() and _is_small(problem):
            return in_real_form(problem, _SmallPlan(builder, problem))
        settings = default_settings("blocked", self, facts, real)
        pairs = ("tile_m", "item_m"), ("tile_n", "item_n"), ("tile_k", "slices")
        whole = [x for x in settings if not any(x[tile] % x[part] for tile, part in pairs)]
        if not whole:
            raise BadInput(
                "kernel.tile_m, tile_n and tile_k must be multiples of item_m, item_n and slices"
            )
        whole.sort(key=lambda setting: _estimate(facts, real, setting))
        plan = first_that_fits(whole, functools.partial(_BlockedPlan, builder, problem))
        return in_real_form(problem, plan)


def _is_small(problem: Problem) -> bool:
    """Whether `blocked_small.cl` suits it. There, one item goes the whole length of k."""
    is_full = problem.batch * problem.m * problem.n >= _FILLS_A_DEVICE
    return (
        problem.batch > 1
        and max(problem.m, problem.n) <= _SMALL_SIDE
        and (is_full or problem.k <= _SMALL_DEPTH)
    )


def _estimate(facts: Facts, problem: Problem, setting: dict[str, Any]) -> tuple[float, int]:
    """The time, in a compute unit's multiplications, and the parts of k that give it."""
    tiles = ceil_div(problem.m, setting["tile_m"]) * ceil_div(problem.n, setting["tile_n"])
    resident = setting.get("resident", 1)
    per_k = resident * setting["tile_m"] * setting["tile_n"] / setting["speed"]
    costs = 16, _SECOND_LAUNCH / per_k, 32
    cost, count = best_split(
        problem.batch * tiles, resident * facts.compute_units, problem.k, *costs
    )
    return cost * per_k, count


class _Programs:
    """One for each way that the operands are aligned."""

    def __init__(
        self, builder: Builder, problem: Problem, file: str, defines: Mapping[str, object]
    ) -> None:
        # The real form of a complex B, or of a transposed A, is not in memory as quads.
        real = problem.as_real
        in_quads = (True,) * 3 if real == problem else (not problem.trans_a, False, True)

        @functools.cache
        def program(*aligned: bool) -> Program:
            flags = zip("ABC", aligned, in_quads, strict=True)
            own = {**defines, **{f"ALIGNED_{name}": all(both) for name, *both in flags}}
            return Program(builder, problem, ["split_k.cl", file], own, real_form=True)

        self._program = program
        self.expected = program(*(real.shape(name)[-1] % 4 == 0 for name in "abc"))

    def of(self, views: Sequence[View]) -> Program:
        return self._program(*(view.aligned(4) for view in views))


class _SmallPlan(LaunchPlan):
    def __init__(self, builder: Builder, problem: Problem) -> None:
        super().__init__("blocked", {"item_m": 4, "item_n": 4, "small": True})
        self._programs = _Programs(builder, problem, "blocked_small.cl", {})
        most = self._programs.expected.largest_group("blocked_small")
        self._items = min(_SMALL_GROUP, most, builder.device.facts.largest_sides[0])

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: complex, beta: complex) -> list[Launch]:
        views, view = (a.view, b.view, c.view), c.view
        size = round_up(
            view.count * ceil_div(view.rows, 4) * ceil_div(view.columns, 4), self._items
        )
        arguments = *gemm_arguments(*views, alpha, beta, c.bias), a.view.columns, None, view.count
        return [
            self._programs.of(views).launch("blocked_small", (size,), (self._items,), *arguments)
        ]


class _BlockedPlan(LaunchPlan):
    def __init__(self, builder: Builder, problem: Problem, setting: dict[str, int]) -> None:
        facts, real = builder.device.facts, problem.as_real
        geometry = {key: setting[key] for key in _GEOMETRY}
        tile_m, tile_n, tile_k, item_m, item_n, slices = geometry.values()
        self._tile = tile_m, tile_n
        self._items = tile_m // item_m * (tile_n // item_n) * slices
        what = " ".join(f"kernel.{key}={value}" for key, value in geometry.items())
        shared = max(2 * tile_k * (tile_m + tile_n + 8), (slices - 1) * tile_m * tile_n)
        require_group(facts, what, (self._items,), shared * real.sum_dtype.itemsize)

        defines = {key.upper(): value for key, value in geometry.items()}
        self._programs = _Programs(builder, problem, "blocked.cl", defines)
        require_launchable(facts, self._programs.expected, "blocked", what, self._items)

        parts = setting.get("parts") or _estimate(facts, real, setting)[1]
        self._split = SplitK(builder, problem, parts, tile_k, real_form=True)
        super().__init__("blocked", geometry | {"parts": self._split.parts(real.k)})

    def scratch(self, rows: int, columns: int, depth: int, count: int = 1) -> Scratch:
        return Scratch(c=self._split.scratch(rows, columns, depth, count))

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: complex, beta: complex) -> list[Launch]:
        views, depth = (a.view, b.view, c.view), a.view.columns
        program = self._programs.of(views)
        tiles = c.view.count * self._tiles(c.view.rows, c.view.columns)
        size = tiles * self._items, self._split.parts(depth)
        arguments = *gemm_arguments(*views, alpha, beta, c.bias), *self._split.arguments(c)
        launch = program.launch("blocked", size, (self._items, 1), *arguments)
        return [launch, *self._split.finish(c, depth, alpha, beta)]

    def _tiles(self, rows: int, columns: int) -> int:
        return ceil_div(rows, self._tile[0]) * ceil_div(columns, self._tile[1])
