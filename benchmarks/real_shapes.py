"""`runner.matmul` beside cuBLAS on the card alone, each replayed in a CUDA graph."""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch

import runner
from benchmarks import graphs, hard_data
from benchmarks.harness import Bench, main, medians, table
from benchmarks.shapes import BATCHES, NARROW, from_table, from_transformers, in_summary
from runner.core.problem import Problem

Rows = Iterator[Sequence[object]]

_DTYPES = "float32", "float16", "bfloat16", "float64"
_GRAPH_MICROSECONDS = 2000  # of cuBLAS's calls
_SAMPLE = 24  # rows whose error is worked out
_MOST_ERROR = 4  # times cuBLAS's, or times one rounding of the result


class Pair(NamedTuple):
    ours: float  # microseconds
    theirs: float
    error: float
    their_error: float

    @property
    def ratio(self) -> float:
        return self.theirs / self.ours

    @property
    def cells(self) -> tuple[float, ...]:
        return self.ours, self.theirs, self.ratio, self.error, self.their_error


def side_by_side(a: Any, b: Any, rounds: int) -> Pair:
    """In float64, the errors are taken from cuBLAS's own sums."""
    graphs.stream()
    results = [runner.matmul(a, b), a @ b]
    ways = zip((runner.matmul, torch.matmul), results, strict=True)
    calls = [functools.partial(way, a, b, out=out) for way, out in ways]
    results[0].zero_()  # so that what is checked is what was timed
    ours, theirs = graphs.in_graphs(calls, graphs.calls_in(_GRAPH_MICROSECONDS, calls[1]), rounds)
    rows = torch.linspace(0, a.shape[-2] - 1, _SAMPLE).long().unique()
    exact = a[..., rows, :].double() @ b.double()
    misses = (x[..., rows, :] - exact for x in results)
    error, their_error = (float(_norm(x) / _norm(exact)) for x in misses)
    if not torch.equal(results[0][..., rows, :].isfinite(), exact.isfinite()):
        error = torch.inf
    rounding = torch.finfo(a.dtype).eps * (a.shape[-1] ** 0.5 if a.dtype == torch.float64 else 1)
    if error > _MOST_ERROR * max(their_error, rounding):
        raise SystemExit(f"{a.shape} x {b.shape} {a.dtype}: an error of {error:.1e}")
    return Pair(ours, theirs, error, their_error)


def _norm(values: Any) -> Any:
    return values.nan_to_num(0, 0, 0).norm()


_COLUMNS = "µs", "cuBLAS µs", "ratio", "error", "cuBLAS error"


def _shapes(bench: Bench, shapes: Sequence[Problem], dtypes: Sequence[str] = _DTYPES) -> None:
    for dtype in dtypes:
        problems, pairs = [replace(x, dtype=dtype) for x in shapes], list[Pair]()
        for problem in problems:
            a, b = graphs.operands(problem)
            pairs.append(side_by_side(a, b, bench.rounds))
            torch.cuda.empty_cache()
        table(
            ["problem", *_COLUMNS],
            ([x.in_words(), *y.cells] for x, y in zip(problems, pairs, strict=True)),
        )
        worse = sum(x.error > 1.05 * x.their_error for x in pairs if dtype != "float64")
        summary = in_summary(problems, [x.ratio for x in pairs])
        print(f"\n{dtype}: {summary}; less accurate in {worse}\n")


def from_a_table(bench: Bench) -> None:
    if not bench.table:
        raise SystemExit("give the shapes with --table")
    _shapes(bench, from_table(bench.table))


def transformers(bench: Bench) -> None:
    print(f"seed {bench.seed}\n")
    _shapes(bench, from_transformers(bench.seed))


def squares(bench: Bench) -> None:
    _shapes(bench, [Problem(x, x, x) for x in (1024, 2048, 4096, 8192)])


def data(bench: Bench) -> None:
    """float32 at 4096."""
    torch.manual_seed(bench.seed)
    graphs.stream()

    def rows() -> Rows:
        for name, (left, right) in hard_data.PAIRS.items():
            yield name, *side_by_side(left(4096), right(4096), bench.rounds).cells
        for name, make in hard_data.BESIDE_DENSE.items():
            values, dense = make(4096), hard_data.normal(4096)
            yield f"{name}, as A", *side_by_side(values, dense, bench.rounds).cells
            yield f"{name}, as B", *side_by_side(dense, values.T.contiguous(), bench.rounds).cells

    table(["data", *_COLUMNS], rows())


def xla(bench: Bench) -> None:
    """XLA's emulations of float32 at 8192, by the host's clock, beside ours on the same arrays."""
    import jax

    a, b = np.random.default_rng(bench.seed).standard_normal((2, 8192, 8192), np.float32)
    exact, x, y = a[:_SAMPLE].astype(float) @ b, jax.device_put(a), jax.device_put(b)
    ways: dict[str, Any] = {"runner.matmul": runner.matmul}
    for name in "highest", "BF16_BF16_F32_X6", "TF32_TF32_F32_X3":
        ways[f"XLA, {name}"] = jax.jit(functools.partial(jax.numpy.matmul, precision=name))
    calls: Any = [lambda way=way: way(x, y).block_until_ready() for way in ways.values()]
    errors = (
        np.linalg.norm(np.asarray(call()[:_SAMPLE]) - exact) / np.linalg.norm(exact)
        for call in calls
    )
    times = medians(calls, bench.rounds, 0.03)
    table(["product", "ms", "error"], zip(ways, times, map(float, errors), strict=True))


if __name__ == "__main__":
    suites = {x.__name__: x for x in (transformers, squares, data, xla)}
    main(
        __doc__,
        suites
        | {
            "table": from_a_table,
            "narrow": lambda bench: _shapes(bench, NARROW, ["float32", "float16", "float64"]),
            "batches": lambda bench: _shapes(bench, BATCHES, ["float32", "bfloat16"]),
        },
    )
