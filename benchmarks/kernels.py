"""`kernel_gflops` beside the fastest peer, with the operands resident on the device."""

import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.harness import Bench, Keys, main, table
from benchmarks.shapes import BATCHES, NARROW
from runner.core.problem import SIZES
from runner.results.schema import Row
from runner.results.words import problem_in_words


def _against(
    bench: Bench, kernels: Sequence[str], rounds: int | None = None, **keys: Any
) -> list[Row]:
    return bench.compare([{"kernel": name} for name in kernels], rounds, memory="resident", **keys)


def _squares(bench: Bench, peer: str, cases: Sequence[tuple[str, Keys, Sequence[int]]]) -> None:
    def rows() -> Iterator[Sequence[object]]:
        for dtype, kernel, sizes in cases:
            for size in sizes:
                contenders = [kernel, {"kernel": peer}]
                ours, theirs = bench.compare(contenders, memory="resident", dtype=dtype, size=size)
                name = " ".join(
                    [ours["kernel"], *(x for key, x in kernel.items() if key != "kernel")]
                )
                speeds = ours["kernel_gflops"], theirs["kernel_gflops"]
                ratio = speeds[0] / speeds[1]
                yield dtype, name, size, *speeds, ratio, ours["error"], theirs["error"]

    table(["dtype", "kernel", "size", "GFLOP/s", peer, "ratio", "error", f"{peer} error"], rows())


def _shapes(bench: Bench, peer: str, shortest: int, longest: int) -> None:
    """30 shapes with sides that are log-uniform, and so mostly odd, and random transposes."""
    random, ratios = np.random.default_rng(bench.seed), []

    def rows() -> Iterator[Sequence[object]]:
        for _ in range(30):
            m, n, k = np.exp(random.uniform(np.log(shortest), np.log(longest), 3)).astype(int)
            trans_a, trans_b = random.random(2) < 0.5
            keys = {"m": m, "n": n, "k": k, "trans_a": trans_a, "trans_b": trans_b}
            ours, theirs = _against(bench, ["auto", peer], **keys)
            ratios.append(ours["kernel_gflops"] / theirs["kernel_gflops"])
            layout = "NT"[int(trans_a)] + "NT"[int(trans_b)]
            yield m, n, k, layout, ours["kernel"], ours["kernel_gflops"], ratios[-1]

    table(["m", "n", "k", "", "kernel", "GFLOP/s", f"over {peer}"], rows())
    mean = statistics.geometric_mean(ratios)
    print(f"\nseed {bench.seed}: geometric mean {mean:.2f}, least {min(ratios):.2f}")


def _cases(bench: Bench, peer: str, cases: Sequence[Keys]) -> None:
    def rows() -> Iterator[Sequence[object]]:
        for keys in cases:
            ours, theirs = _against(bench, ["auto", peer], **keys)
            times = ours["kernel_ms"], theirs["kernel_ms"]
            ratios = times[1] / times[0], theirs["total_ms"] / ours["total_ms"]
            what = problem_in_words(ours), ours["kernel"]
            yield *what, *times, *ratios, ours["error"], theirs["error"]

    ratios = "ratio", "ratio of totals"
    table(["problem", "kernel", "ms", f"{peer} ms", *ratios, "error", f"{peer} error"], rows())


def gpu(bench: Bench) -> None:
    _squares(bench, "cublas", [("float32", {}, (1024, 2048, 4096, 8192))])


def gpu_sustained(bench: Bench) -> None:
    """Five seconds without a pause, which holds a card at its power limit."""
    contenders: list[Keys] = [{"iterations": 1000}, {"kernel": "cublas", "iterations": 250}]
    rows = bench.compare(contenders, 1, memory="resident", size=8192)
    ours, theirs = (row["kernel_gflops"] for row in rows)
    table(["size", "GFLOP/s", "cublas", "ratio"], [(8192, ours, theirs, ours / theirs)])


def gpu_others(bench: Bench) -> None:
    cases: list[tuple[str, Keys, Sequence[int]]] = [
        ("float16", {}, (4096, 8192)),
        ("bfloat16", {}, (4096, 8192)),
        ("float64", {}, (4096, 8192)),
        ("complex64", {}, (4096,)),
        ("complex128", {}, (4096,)),
        ("float32", {"kernel": "blocked"}, (4096, 8192)),
        ("float32", {"kernel": "tensor", "kernel.form": "bfloat16"}, (4096,)),
        ("float32", {"kernel": "tensor", "kernel.engine": "mma"}, (4096,)),
    ]
    _squares(bench, "cublas", cases)


def gpu_opencl(bench: Bench) -> None:
    """`kernel_ms` of the narrow shapes and the batches that `real_shapes` replays under CUDA."""

    def rows() -> Iterator[Sequence[object]]:
        for dtype in "float32", "float16", "float64":
            for problem in *NARROW, *BATCHES * (dtype == "float32"):
                keys = {x: getattr(problem, x) for x in (*SIZES, "trans_b")}
                (ours,) = _against(bench, ["auto"], dtype=dtype, **keys)
                yield problem_in_words(ours), ours["kernel"], 1e3 * ours["kernel_ms"]

    table(["problem", "kernel", "µs"], rows())


def bias(bench: Bench) -> None:
    """What a bias adds to the kernel's time."""

    def rows() -> Iterator[Sequence[object]]:
        for dtype in "float32", "bfloat16":
            contenders = [{"bias": False}, {"bias": True}]
            done = bench.compare(contenders, memory="resident", size=4096, dtype=dtype)
            without, added = (row["kernel_ms"] for row in done)
            yield dtype, without, added, f"{added / without - 1:.1%}"

    table(["dtype", "ms", "with a bias", "cost"], rows())


def gpu_vectors(bench: Bench) -> None:
    """On 1 GiB, beside the bandwidth of a copy on the device, counting bytes read and written."""
    import cupy

    source, target = cupy.ones(2**28, np.float32), cupy.empty(2**28, np.float32)
    start, end, times = cupy.cuda.Event(), cupy.cuda.Event(), []
    for _ in range(9):
        start.record()
        for _ in range(10):
            target.data.copy_from_device_async(source.data, source.nbytes)
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end) / 10)
    bandwidth = 2 * source.nbytes / statistics.median(times) / 1e6

    def rows() -> Iterator[Sequence[object]]:
        cases: dict[str, Keys] = {
            "gemv": {"op": "gemv", "size": 2**14},
            "gemv, trans_a": {"op": "gemv", "size": 2**14, "trans_a": True},
            "asum": {"op": "asum", "size": 2**28},
        }
        for name, keys in cases.items():
            ours, theirs = (
                2**30 / x["kernel_ms"] / 1e6 for x in _against(bench, ["auto", "cublas"], **keys)
            )
            yield name, ours, theirs, ours / theirs, ours / bandwidth

    table(["op", "GB/s", "cublas", "ratio", f"over a copy's {bandwidth:.0f} GB/s"], rows())


def cpu(bench: Bench) -> None:
    sizes = 512, 1024, 2048, 4096
    _squares(bench, "numpy", [("float32", {}, sizes), ("float64", {}, sizes)])


def cpu_complex(bench: Bench) -> None:
    _squares(bench, "numpy", [("complex64", {}, (1024,)), ("complex128", {}, (1024,))])


def cpu_batches(bench: Bench) -> None:
    sizes = (96, 128, 128, 64), (10_000, 16, 16, 16), (500, 50, 37, 70), (100_000, 4, 4, 4)
    _cases(bench, "numpy", [dict(zip(SIZES, own, strict=True)) for own in sizes])


def cpu_clblast(bench: Bench) -> None:
    sizes = 512, 1024, 2048, 4096
    _squares(bench, "clblast", [("float32", {}, sizes), ("float64", {}, sizes)])


if __name__ == "__main__":
    on_gpu = gpu, gpu_sustained, gpu_others, gpu_opencl, gpu_vectors
    suites = {x.__name__: x for x in (*on_gpu, bias, cpu, cpu_complex, cpu_batches, cpu_clblast)}
    main(
        __doc__,
        suites
        | {
            "gpu_shapes": lambda bench: _shapes(bench, "cublas", 256, 8192),
            "cpu_shapes": lambda bench: _shapes(bench, "numpy", 128, 3000),
        },
    )
