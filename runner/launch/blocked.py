"""`blocked`: the portable GPU kernel."""

import functools
from dataclasses import dataclass

from runner.core.errors import BadInput
from runner.core.kernel import Builder, Kernel, Panel, Plan, Scratch
from runner.core.problem import Problem
from runner.core.units import ceil_div
from runner.launch.fitting import (
    check_counts,
    first_that_fits,
    require_group,
    require_launchable,
    require_product,
)
from runner.launch.parts import Parts, best_count
from runner.launch.program import Launch, LaunchPlan, Program, gemm_arguments
from runner.launch.rules import tuned_settings

_GEOMETRY = ("tile_m", "tile_n", "tile_k", "item_m", "item_n")
_LARGEST_ITEM = 16


@dataclass(frozen=True)
class Blocked(Kernel):
    tile_m: int | None = None
    tile_n: int | None = None
    tile_k: int | None = None
    item_m: int | None = None
    item_n: int | None = None
    parts: int | None = None

    def __post_init__(self) -> None:
        check_counts(self)
        for key in _GEOMETRY:
            if (value := getattr(self, key)) and value % 4:
                raise BadInput(f"kernel.{key}={value} is not valid: give a multiple of 4")
            if value and key.startswith("item") and value > _LARGEST_ITEM:
                raise BadInput(f"kernel.{key}={value} is too large: give at most {_LARGEST_ITEM}")

    def plan(self, builder: Builder, problem: Problem) -> Plan:
        require_product("blocked", problem)
        settings = tuned_settings("blocked", self, builder.device.facts, problem)
        whole = [x for x in settings if not (x["tile_m"] % x["item_m"] or x["tile_n"] % x["item_n"])]
        if not whole:
            raise BadInput("kernel.tile_m and tile_n must be multiples of item_m and item_n")
        return first_that_fits(whole, functools.partial(_BlockedPlan, builder, problem))


class _BlockedPlan(LaunchPlan):
    def __init__(self, builder: Builder, problem: Problem, setting: dict[str, int]) -> None:
        facts = builder.device.facts
        geometry = {key: setting[key] for key in _GEOMETRY}
        tile_m, tile_n, tile_k, item_m, item_n = geometry.values()
        self._tile = tile_m, tile_n
        self._items = tile_m // item_m * (tile_n // item_n)
        what = " ".join(f"kernel.{key}={value}" for key, value in geometry.items())
        local_bytes = 2 * tile_k * (tile_m + tile_n + 8) * problem.sum_dtype.itemsize
        require_group(facts, what, (self._items,), local_bytes)

        @functools.cache
        def program(*aligned: bool) -> Program:
            defines: dict[str, object] = {key.upper(): value for key, value in geometry.items()}
            defines |= {f"ALIGNED_{name}": flag for name, flag in zip("ABC", aligned, strict=True)}
            return Program(builder, problem, ["parts.cl", "blocked.cl"], defines)

        self._program = program
        expected = program(*(problem.shape(name)[1] % 4 == 0 for name in "abc"))
        require_launchable(facts, expected, "blocked", what, self._items)

        tiles, slots = self._tiles(problem.m, problem.n), facts.compute_units * setting["resident"]
        # The second launch costs about as much as a unit's 2^19 multiplications.
        split = 2**19 / (tile_m * tile_n * setting["resident"])
        count = setting.get("parts") or best_count(
            tiles, slots, problem.k, 2 * tile_k, split, per_part=32 * tiles / slots
        )
        self._parts = Parts(builder, problem, count, tile_k)
        super().__init__("blocked", geometry | {"parts": self._parts.count(problem.k)})

    def scratch(self, rows: int, columns: int, depth: int) -> Scratch:
        return Scratch(c=self._parts.scratch(rows, columns, depth))

    def launches(self, a: Panel, b: Panel, c: Panel, alpha: float, beta: float) -> list[Launch]:
        views, depth = (a.view, b.view, c.view), a.view.columns
        program = self._program(*(view.aligned(4) for view in views))
        size = self._tiles(c.view.rows, c.view.columns) * self._items, self._parts.count(depth)
        arguments = *gemm_arguments(*views, alpha, beta), *self._parts.arguments(c)
        launch = program.launch("blocked", size, (self._items, 1), *arguments)
        return [launch, *self._parts.finish(c, depth, alpha, beta)]

    def _tiles(self, rows: int, columns: int) -> int:
        return ceil_div(rows, self._tile[0]) * ceil_div(columns, self._tile[1])
