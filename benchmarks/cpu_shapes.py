"""Real shapes on a CPU beside NumPy's BLAS, in float32. Most suites need `--table`."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

import runner
from benchmarks.harness import Bench, main, medians, table
from benchmarks.shapes import from_table, from_transformers, in_summary
from runner.core.problem import SIZES, Problem

_MOST_VOLUME = 3e9  # multiplications
_MOST_HOST_BYTES = 2**27  # of an operand in `calls`

Shapes = Callable[[Bench], Sequence[Problem]]


def given(bench: Bench) -> list[Problem]:
    if not bench.table:
        raise SystemExit("give --table, a CSV file of shapes such as DeepBench's")
    return [x for x in from_table(bench.table) if x.volume < _MOST_VOLUME]


def transposed(bench: Bench) -> list[Problem]:
    """The transpose of each product, from the same stored operands."""
    return [x.transposed_product for x in given(bench)]


def other_layouts(bench: Bench) -> list[Problem]:
    """The same sides, with each operand stored the other way."""
    return [replace(x, trans_a=not x.trans_a, trans_b=not x.trans_b) for x in given(bench)]


def swapped(bench: Bench) -> list[Problem]:
    """With m and n swapped, and the flags as they are."""
    return [replace(x, m=x.n, n=x.m) for x in given(bench)]


def transformers(bench: Bench) -> list[Problem]:
    print(f"seed {bench.seed}\n")
    return [x for x in from_transformers(bench.seed, 200) if x.volume < _MOST_VOLUME][:40]


def _resident(shapes: Shapes, bench: Bench) -> None:
    """NumPy has one clock. Our `total_ms` has the launch and the wait, and `kernel_ms` has not."""
    problems = shapes(bench)
    ratios: dict[str, list[float]] = {"kernel_ms": [], "total_ms": []}
    errors: list[float] = []

    def rows() -> Iterator[Sequence[object]]:
        for problem in problems:
            keys = {x: getattr(problem, x) for x in (*SIZES, "trans_a", "trans_b")}
            contenders = [{"kernel": "auto"}, {"kernel": "numpy"}]
            ours, theirs = bench.compare(contenders, memory="resident", **keys)
            for clock, own in ratios.items():
                own.append(theirs[clock] / ours[clock])
            errors.append(ours["error"] / theirs["error"])
            times = ours["kernel_ms"], theirs["kernel_ms"]
            last = (x[-1] for x in (*ratios.values(), errors))
            yield problem.in_words(), ours["kernel"], *times, *last

    headers = ["problem", "kernel", "kernel_ms", "numpy ms", "ratio", "ratio of totals"]
    table([*headers, "error over numpy's"], rows())
    print()
    for clock, own in ratios.items():
        print(f"{clock}: {in_summary(problems, own)}")
    print(f"numpy's error over ours: {in_summary(problems, [1 / x for x in errors])}")


def calls(bench: Bench) -> None:
    """`runner.matmul` beside `a @ b` by the host's clock, on every fifth shape, both ways."""
    pairs = zip(given(bench)[::5], transposed(bench)[::5], strict=True)
    problems = [x for pair in pairs for x in pair if max(map(x.nbytes, "ab")) <= _MOST_HOST_BYTES]
    random, ratios = np.random.default_rng(bench.seed), []

    def rows() -> Iterator[Sequence[object]]:
        for x in problems:
            a, b = (x.oriented(y, random.standard_normal(x.shape(y), np.float32)) for y in "ab")
            ours = functools.partial(runner.matmul, a, b, device=bench.device)
            times = medians([ours, functools.partial(np.matmul, a, b)], bench.rounds, bench.seconds)
            ratios.append(times[1] / times[0])
            yield x.in_words(), *times, ratios[-1]

    table(["problem", "runner.matmul ms", "a @ b ms", "ratio"], rows())
    print(f"\n{in_summary(problems, ratios)}")


if __name__ == "__main__":
    lists: list[Shapes] = [given, transposed, other_layouts, swapped, transformers]
    suites = {x.__name__: functools.partial(_resident, x) for x in lists}
    main(__doc__, {**suites, "calls": calls})
