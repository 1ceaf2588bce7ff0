"""What a sweep adds to its jobs, how long a report takes, and how often `compare` is right."""

import csv
import functools
import random
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.harness import Bench, main, table, timed_command
from runner.results.reading import read_results

_KERNELS = "tiled", "ppt", "blocked", "simd"


def overhead(bench: Bench) -> None:
    """All of the command's time that no iteration and no build accounts for, start-up included."""

    def rows() -> Iterator[Sequence[object]]:
        for axes in (
            "size=range(16,116)",
            "size=range(100,300,10) memory=plain,pinned,mapped,svm,auto",
        ):
            for iterations in "5", "auto":
                with tempfile.TemporaryDirectory() as folder:
                    keys = f"device={bench.device}", f"iterations={iterations}", *axes.split()
                    total = timed_command("-m", *keys, f"hydra.sweep.dir={folder}").ms
                    jobs = read_results([Path(folder)])
                    with Path(folder, "iterations.csv").open() as file:
                        work = sum(float(x["total_ms"]) for x in csv.DictReader(file))
                work += sum(job["build_ms"] for job in jobs)
                yield axes, iterations, len(jobs), total, work, (total - work) / len(jobs)

    table(["axes", "iterations", "jobs", "ms", "measured ms", "added ms a job"], rows())


def report(bench: Bench) -> None:
    """On a real sweep of 100 jobs with their samples, repeated with other sides."""

    def rows(folder: Path) -> Iterator[Sequence[object]]:
        axes = f"kernel={','.join(_KERNELS)}", "memory=plain,pinned,mapped,svm,zero_copy"
        keys = *axes, "size=32,64,96,128,160", "sample_seconds=0.02", f"device={bench.device}"
        timed_command("-m", *keys, f"hydra.sweep.dir={folder / '100'}")
        for count in 100, 1000, 10_000:
            if count > 100:
                _multiply(folder / "100", folder / str(count), count // 100)
            size = (folder / str(count) / "events.csv").stat().st_size
            yield count, size / 2**20, timed_command("report", str(folder / str(count))).ms / 1e3

    with tempfile.TemporaryDirectory() as folder:
        table(["jobs", "MiB of events", "s"], rows(Path(folder)))


def _multiply(source: Path, target: Path, times: int) -> None:
    target.mkdir()
    for name in "results.csv", "iterations.csv", "events.csv":
        with (source / name).open(newline="") as file:
            names, *lines = csv.reader(file)
        steps = {names.index(x): 100 if x == "job" else 200 for x in ("job", *"mnk") if x in names}
        with (target / name).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(names)
            for copy in range(times):
                for line in lines:
                    moved = {i: str(int(line[i]) + copy * step) for i, step in steps.items()}
                    writer.writerow([moved.get(i, cell) for i, cell in enumerate(line)])


def _compare(sizes: Sequence[int], bench: Bench) -> None:
    """Sweeps of 20 jobs with `repeats=5`. Each is compared with the last unchanged one."""
    choose = random.Random(bench.seed).choice
    Path("outputs").mkdir(exist_ok=True)
    root = Path(tempfile.mkdtemp(dir="outputs"))
    (root / "memory").mkdir()

    def sweep(name: str, slowed: str = "none") -> str:
        yaml = f"_target_: benchmarks.slowed.Slowed\njob: {slowed}\n"
        (root / "memory/slowed.yaml").write_text(yaml)
        axes = f"kernel={','.join(_KERNELS)}", f"size={','.join(map(str, sizes))}"
        keys = "memory=slowed", "repeats=5", f"sample_seconds={bench.seconds}"
        where = f"device={bench.device}", f"hydra.sweep.dir={root / name}"
        timed_command("--config-dir", str(root), "-m", *axes, *keys, *where)
        return str(root / name)

    before, alarms, found = sweep("same-0"), 0, 0
    for index in range(1, 21):
        kernel, size = choose(_KERNELS), choose(sizes)
        slowed, same = sweep(f"slowed-{index}", f"{kernel} {size}"), sweep(f"same-{index}")
        alarms += timed_command("compare", before, same, check=False).code != 0
        lines = timed_command("compare", before, slowed, "--markdown", check=False).output
        words = f"kernel={kernel} ", f"size={size}", "| slower"
        found += any(all(x in line for x in words) for line in lines.splitlines())
        before = same
    table(["false alarms in 20", "slowdowns found in 20", "sweeps"], [(alarms, found, root)])


if __name__ == "__main__":
    suites: dict[str, Callable[[Bench], None]] = {x.__name__: x for x in (overhead, report)}
    suites["compare"] = functools.partial(_compare, (256, 320, 384, 448, 512))
    suites["compare_small"] = functools.partial(_compare, (96, 160, 256, 384, 512))
    main(__doc__, suites)
