"""One member of `tensor`'s family of kernels."""

import math
from dataclasses import dataclass
from typing import Any

from runner.core.units import ceil_div

WARP = 32


@dataclass(frozen=True)
class Setting:
    """`kernels/tensor/tiles.toml` gives and explains these."""

    engine: str
    feed: str
    tile: tuple[int, int, int]
    warps: tuple[int, int, int]
    stages: int
    wgmma: bool = False
    resident: int = 1
    passes: int = 1
    boxes: int = 0
    swapped: bool = False
    band: int = 12
    parts: int = 1
    packed_stages: int = 1
    flush: int = 1
    steps_per_wait: int = 1
    pack_loads: int = 4
    loose: "Setting | None" = None  # under tma: what takes operands that it cannot read

    @property
    def items(self) -> int:
        """Those that multiply."""
        return WARP * math.prod(self.warps)

    @property
    def sums(self) -> int:
        """The accumulators of an item."""
        return self.tile[0] * self.tile[1] * self.warps[2] // self.items

    @property
    def step(self) -> int:
        """A part of k is a multiple of this."""
        return self.steps_per_wait * self.tile[2]

    @property
    def picks(self) -> dict[str, Any]:
        """The keys that a user can choose it by."""
        rows, columns = self.tile[:2][:: -1 if self.swapped else 1]
        return {"feed": self.feed, "tile_m": rows, "tile_n": columns}

    def tiles(self, rows: int, columns: int) -> int:
        return ceil_div(rows, self.tile[0]) * ceil_div(columns, self.tile[1])

    @property
    def macros(self) -> dict[str, object]:
        names = ["stages", "wgmma", "passes", "boxes", "swapped", "band"]
        names += "packed_stages", "flush", "steps_per_wait"
        macros = {name.upper(): getattr(self, name) for name in names}
        macros |= zip(("TILE_M", "TILE_N", "TILE_K"), self.tile, strict=True)
        macros |= zip(("WARPS_M", "WARPS_N", "SLICES"), self.warps, strict=True)
        macros |= {"HOPPER": self.engine == "wgmma", "PACKS": self.feed == "packed"}
        macros["BY_TMA"] = self.feed == "tma"
        return macros | (self._operands() if self.wgmma else {})

    def _operands(self) -> dict[str, object]:
        """Those that `engine_wgmma.cl` leaves to the host."""
        sums = range(self.sums)
        return {
            "WGMMA_SHAPE": f'"m64n{2 * self.sums}k16"',
            "ACCUMULATORS": '"' + ",".join(f"%{i}" for i in sums) + '"',
            "BIND(d)": ", ".join(f'"+f"((d)[{i}])' for i in sums),
            **{f"INPUT_{i}": f'"%{self.sums + i}"' for i in range(6)},
        }
