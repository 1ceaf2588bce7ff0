"""How near a search of a fifth of a space comes to the best of all of it."""

import functools
import json
import math
import random
import statistics
import tempfile
from pathlib import Path

from benchmarks.harness import Bench, main, table, timed_command
from runner.results.reading import read_results
from runner.results.rounds import by_round
from runner.results.words import keys_of
from runner.tuning.search import Point, Search

_EXAMPLE = Path(__file__).parent.parent / "docs/examples/tiles.cl"
_SPACES: dict[str, tuple[str, dict[str, list[int]]]] = {
    "simd": (
        "kernel=simd size=768",
        {
            "kernel.rows": [3, 4, 5, 6, 8, 12, 14],
            "kernel.vectors": [1, 2, 3, 4],
            "kernel.block_n": [128, 512],
            "kernel.block_k": [32, 128, 512],
        },
    ),
    "ppt": (
        "kernel=ppt size=512",
        {"kernel.tile": [2, 4, 8, 12, 16, 24, 32], "kernel.ppt": [1, 2, 3, 4, 6, 8, 12, 16]},
    ),
    "file": (
        f"kernel=file kernel.path={_EXAMPLE} kernel.per_item=[1,PPT] size=512",
        {"+kernel.defines.TILE": [4, 8, 16, 32, 64], "+kernel.defines.PPT": [1, 2, 4, 8, 16, 32]},
    ),
    "blocked": (
        "kernel=blocked size=2048 kernel.slices=1",
        {
            "kernel.tile_m": [32, 64, 128],
            "kernel.tile_n": [32, 64, 128],
            "kernel.tile_k": [8, 16],
            "kernel.item_m": [4, 8, 16],
            "kernel.item_n": [4, 8],
        },
    ),
}


def _exhaustive(bench: Bench, name: str) -> dict[Point, list[float]]:
    """The kernel's time in each round, or infinity."""
    fixed, space = _SPACES[name]
    axes = [f"{key}={','.join(map(str, values))}" for key, values in space.items()]
    keys = "memory=resident tuned=off warmup=3 sample_seconds=0.1", f"repeats={bench.rounds}"
    with tempfile.TemporaryDirectory() as folder:
        where = f"device={bench.device}", f"hydra.sweep.dir={folder}"
        timed_command("-m", *" ".join([fixed, *keys]).split(), *axes, *where, check=False)
        rows = read_results([Path(folder)])
    return {
        tuple(own.index(int(keys_of(row)[key])) for key, own in space.items()): (
            by_round(row, "kernel_ms") or [math.inf]
        )
        for row in rows
    }


def _searched(times: dict[Point, list[float]], seed: int) -> float:
    """From the slowest start. A trial sees one round; the rerun of three finalists sees all."""
    truth = {point: statistics.median(rounds) for point, rounds in times.items()}
    start = max((point for point in truth if truth[point] < math.inf), key=truth.__getitem__)
    search, pick = Search([x + 1 for x in max(times)], start, seed), random.Random(seed).choice
    for _ in range(len(times) // 5):
        point = search.ask()
        assert point
        search.tell(point, pick(times[point]))
    return min(truth[point] for point in search.ranked()[:3]) / min(truth.values())


def _suite(name: str, bench: Bench) -> None:
    times = _exhaustive(bench, name)
    Path("outputs").mkdir(exist_ok=True)
    Path(f"outputs/tuning-{name}.json").write_text(json.dumps(list(times.items())))
    gaps = [_searched(times, seed) for seed in range(20)]
    finite = [x for x in map(statistics.median, times.values()) if x < math.inf]
    near = sum(x <= 1.05 * min(finite) for x in finite)
    row = len(times), near, max(finite) / min(finite), sum(gap <= 1.05 for gap in gaps), max(gaps)
    table(
        ["candidates", "within 5%", "start over best", "of 20 searches, within 5%", "worst"], [row]
    )


if __name__ == "__main__":
    main(__doc__, {name: functools.partial(_suite, name) for name in _SPACES})
