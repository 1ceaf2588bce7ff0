"""The hard cases, as keys. Every case has NaN in C unless beta is set, and guard zones."""

from collections.abc import Iterator

from runner.config.requested import Settings

# Around the usual tiles, and such that the largest power of two in them tells the tile apart.
_CUBES = (1, 2, 6, 12, 16, 17, 24, 32, 48, 64, 96, 100, 128, 129, 256)
_RECTANGLES = (
    *((17, 33, 1), (1, 33, 17), (33, 1, 17), (5, 129, 17), (129, 5, 33), (17, 19, 67)),
    *((129, 128, 128), (128, 129, 128), (128, 128, 129), (17, 17, 1031)),
)
_SUMS = (1, 2, 17, 129, 256, 1000, 4097, 100_003)
_VARIANTS: tuple[Settings, ...] = (
    {"alpha": -1.5},
    {"beta": 0},
    {"beta": 1},
    {"alpha": 2, "beta": -0.5},
)
_TRANSPOSES = ({"trans_a": True}, {"trans_b": True}, {"trans_a": True, "trans_b": True})


def sides(op: str, m: int, n: int, k: int) -> Settings:
    return {"asum": {"size": k}, "gemv": {"m": m, "k": k}}.get(op, {"m": m, "n": n, "k": k})


def cubes(op: str, multiple: int) -> list[Settings]:
    lengths = {*(_SUMS if op == "asum" else _CUBES), multiple, 2 * multiple}
    return [sides(op, x, x, x) for x in sorted(lengths)]


def others(op: str, unit: int, ragged: int, shapely: bool) -> Iterator[Settings]:
    """`unit` and `ragged` are sides that the kernel takes; `shapely`, that they may differ."""
    if op != "asum":
        yield from (sides(op, *shape) for shape in (*_RECTANGLES, *rectangles(unit)))
    base = sides(op, ragged, ragged * (1 + shapely), ragged * (1 + 2 * shapely))
    yield from (base | variant for variant in _VARIANTS)
    yield from (
        base | flips for flips in _TRANSPOSES if op == "gemm" or (op, *flips) == ("gemv", "trans_a")
    )


def rectangles(unit: int) -> list[tuple[int, int, int]]:
    return [(unit, unit, 2 * unit), (unit, 2 * unit, 3 * unit), (3 * unit, 2 * unit, unit)]
