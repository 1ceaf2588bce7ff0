"""The constants of `tensor`'s model of cost, in `kernels/tensor/tiles.toml`.

`measure` times the members that the model as it stands takes to be near the best, on some hundred
shapes. `fit` fits the constants to such times, and writes them into that file.
"""

import argparse
import functools
import json
import multiprocessing
import re
import statistics
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from benchmarks.shapes import from_table, from_transformers
from runner.core.problem import Problem
from runner.host.files import data_folder
from runner.launch.recording import recorded, whole_views
from runner.launch.tensor.choice import FAMILY, options
from runner.launch.tensor.cost import Own, Shared, Sizes, Work, microseconds, work_of
from runner.launch.tensor.kernel import PLANS
from runner.launch.tensor.setting import Setting
from runner.runtime.compiler import Compiler

_MOST_VOLUME, _MOST_BYTES = 4e10, 1.2e9
_NEAR, _MOST_OPTIONS = 1.6, 20
_OTHERS = (
    *((1, side, side, side) for side in (128, 256, 512, 768, 1024, 1536, 2048, 3072)),
    *((192, 512, 512, 64), (192, 512, 64, 512), (2000, 64, 64, 512), (500, 160, 160, 160)),
    *((20000, 32, 32, 32), (20000, 16, 16, 16), (4000, 64, 64, 64), (64, 256, 256, 256)),
    *((1, 8192, 8192, 64), (1, 100000, 256, 128), (1, 1000000, 16, 16), (1, 64, 64, 1000000)),
    *((1, 256, 256, 65536), (1, 7680, 16, 2560), (1, 6000, 3072, 1024), (1, 24000, 512, 1536)),
)


def _problems(table: Path | None, seed: int) -> Iterator[Problem]:
    """Every other shape of the table, so that the rest can judge the fit."""
    random = np.random.default_rng(seed)
    drawn = np.exp(random.uniform(np.log(2), np.log(750), (40, 3))).astype(int) * 8
    shapes = [*(from_table(table)[::2] if table else []), *from_transformers(seed, 130)]
    shapes += [Problem(m, n, k, trans_b=m % 16 > 0) for m, n, k in drawn.tolist()]
    shapes += [Problem(m, n, k, batch=batch) for batch, m, n, k in _OTHERS]
    for shape in shapes:
        if shape.volume <= _MOST_VOLUME and sum(map(shape.nbytes, "abc")) <= _MOST_BYTES:
            yield from (replace(shape, dtype=x) for x in ("float32", "float16", "float64"))


def _replay(problem: Problem, setting: Setting) -> tuple[Any, int]:
    """With the bytes of its scratch memory."""
    from runner.cuda.card import card_of
    from runner.cuda.replay import Replay, scratch_bytes

    plan = PLANS[setting.feed](Compiler(card_of(0).device), problem, setting)
    scratch = plan.scratch_for_whole(problem)
    launches = recorded(plan, whole_views(problem), scratch)
    return Replay(card_of(0), launches, problem.type, scratch), scratch_bytes(scratch)


def _build(task: tuple[Problem, Setting]) -> None:
    _replay(*task)


def measure(table: Path | None, seed: int, engine: str, out: Path) -> None:
    import torch

    from benchmarks import graphs
    from runner.cuda.card import card_of

    facts, jobs, programs = card_of(0).device.facts, {}, {}
    for problem in _problems(table, seed):
        found = options(facts, problem, engine)[:_MOST_OPTIONS]
        near = (x for x in found if x.microseconds < _NEAR * found[0].microseconds)
        jobs[problem] = [replace(x.member, parts=x.parts) for x in near]
        for setting in jobs[problem]:
            aligned = (problem.shape(x)[-1] % 8 == 0 for x in "ab" if setting.feed != "tma")
            joins = min(setting.parts, 1 + (setting.feed == "tma"))
            programs[replace(setting, parts=joins), problem.kind, *aligned] = problem, setting
    with multiprocessing.get_context("spawn").Pool() as pool:  # which fills the caches
        pool.map(_build, programs.values(), 1)

    with out.open("w") as file:
        for problem, settings in jobs.items():
            a, b = graphs.operands(problem)
            expected, times = a @ b, []
            count, limit = (
                graphs.calls_in(900, functools.partial(torch.matmul, a, b)),
                expected.abs().max(),
            )
            for setting in settings:
                replay, size = _replay(problem, setting)
                c, room = torch.full_like(expected, np.nan), a.new_empty(size // a.itemsize + 1)
                addresses = a.data_ptr(), b.data_ptr(), c.data_ptr(), 0, room.data_ptr()
                call = functools.partial(replay, graphs.stream().cuda_stream, *addresses, 1.0, 0.0)
                times.append([asdict(setting), *graphs.in_graphs([call], count, 1)])
                if not c.sub_(expected).abs_().max() <= limit * 8 * problem.type.roundoff**0.75:
                    raise SystemExit(f"{problem.in_words()} is wrong under {setting}")
            record = {"problem": asdict(problem), "units": facts.compute_units, "times": times}
            print(json.dumps(record), file=file, flush=True)


def _identity(bits: int, keys: dict[str, Any]) -> tuple[int, Setting]:
    own: Any = {x: tuple(y) if isinstance(y, list) else y for x, y in keys.items()}
    return bits, replace(Setting(**own), parts=1)


def fit(files: Sequence[Path]) -> None:
    """By least squares on the logarithms, with most weight on what is or seems near the best."""
    path = data_folder("kernels") / FAMILY
    family = tomllib.loads(text := path.read_text())
    rows = [{"engine": engine, **row} for engine in ("wgmma", "mma") for row in family[engine]]
    start = np.array([*family["shared"].values(), *(x for row in rows for x in row.pop("cost"))])
    places = {_identity(row.pop("when")["bits"], row): place for place, row in enumerate(rows)}
    samples, cases = list[tuple[Any, ...]](), list[slice]()
    for record in (json.loads(line) for file in files for line in file.read_text().splitlines()):
        problem, first = Problem(**record["problem"]), len(samples)
        for keys, time in record["times"]:
            if (member := _identity(problem.type.bits, keys)) in places:
                work = work_of(member[1], keys["parts"], Sizes.of(problem), record["units"])
                samples.append((places[member], time, *work))
        cases += [slice(first, len(samples))] * (len(samples) > first)
    place, times, *columns = np.array(samples).T
    best = np.concatenate([np.full_like(times[x], times[x].min()) for x in cases])
    count, width = len(Shared._fields), len(Own._fields)

    def predicted(logs: Any) -> Any:
        values = np.exp(logs)
        own = Own(*values[count:].reshape(-1, width)[place.astype(int)].T)
        return microseconds(Work(*columns), own, Shared(*values[:count]))

    def misses(logs: Any) -> Any:
        """A constant that no time bears on stays where it is."""
        guesses = predicted(logs)
        weights = (best / np.clip(guesses, best, times)) ** 3
        return np.append(weights * np.log(guesses / times), 0.02 * (logs - np.log(start)))

    owners = np.append(np.full(count, -1), np.arange(len(rows)).repeat(width))
    bears = np.vstack([(owners < 0) | (owners == place[:, None]), np.eye(len(start), dtype=bool)])
    logs = least_squares(
        misses, np.log(start), jac_sparsity=bears, loss="soft_l1", f_scale=0.05, max_nfev=80
    ).x
    guesses = predicted(logs)
    regrets = [times[x][guesses[x].argmin()] / times[x].min() for x in cases]
    mean = statistics.geometric_mean(regrets)
    print(f"its choice over the best: {mean:.3f}, and at worst {max(regrets):.2f}")

    values = (f"{x:.3g}" for x in np.exp(logs))
    for name in Shared._fields:
        text = re.sub(rf"(?m)^({name} = )\S+", rf"\g<1>{next(values)}", text)
    text = re.sub(
        r"cost = \[.*?\]",
        lambda _: f"cost = [{', '.join(next(values) for _ in Own._fields)}]",
        text,
    )
    path.write_text(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["measure", "fit"])
    parser.add_argument("files", nargs="+", type=Path, help="of times")
    parser.add_argument("--table", type=Path, help="a CSV file of shapes, such as DeepBench's")
    parser.add_argument("--engine", default="wgmma")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    if given.action == "fit":
        fit(given.files)
    else:
        measure(given.table, given.seed, given.engine, given.files[0])


if __name__ == "__main__":
    main()
