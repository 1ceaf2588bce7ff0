"""What a run or a sweep prints when it ends."""

import json
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.commands.terminal import console, figure, print_table
from runner.results.ranking import contests
from runner.results.schema import Row

_WARNINGS = {
    "unstable": "the times are unstable: close other programs, or raise sample_seconds",
    "bad_event_times": "the driver's event times contradict the host's clock: no phases",
}
_OWN_COLUMN = ("kernel", "memory", "size", "m", "n", "k", "op", "dtype", "trans_a", "trans_b")


def print_run(row: Row) -> None:
    if row.get("device"):
        _line("device", _device(row))
    _line("problem", _problem(row))
    _line("kernel", _with_params(row["kernel"] or "auto", row.get("params")))
    _line("memory", _with_params(row["memory"] or "auto", row.get("memory_params"), row["host"]))
    if row["status"] != "ok":
        _line(row["status"], row["reason"], "bold red")
        return
    for phase in "upload", "kernel", "download", "total":
        if (time := row.get(f"{phase}_ms")) is None:
            continue
        if gflops := row.get(f"{phase}_gflops"):
            rate = f"{figure(gflops):>8} GFLOP/s"
        elif gbps := row.get(f"{phase}_gbps"):
            rate = f"{figure(gbps):>8} GB/s"
        else:
            rate = "   no copy"
        _line("compute" if phase == "kernel" else phase, f"{figure(time):>8} ms {rate}")
    if row.get("overlap"):
        _line("overlap", f"{row['overlap']:.0%} of the phases' time is hidden")
    spread = "" if row["noise"] is None else f", noise {row['noise']:.1%}"
    _line("samples", f"median of {row['iterations']}{spread}")
    _line("ok", f"verified against float64, error {row['error']:.1e}", "bold green")
    for flag in row["flags"].split():
        _line("warning", _WARNINGS[flag], "yellow")


def print_sweep(rows: Sequence[Row], swept: Sequence[str]) -> None:
    """One table, ranked by total time within each contest; then the jobs that have no time."""
    ranked = contests(rows)
    devices = list(dict.fromkeys(_device(row) for contest in ranked for row in contest))
    for index, device in enumerate(devices):
        _line("device" if len(devices) == 1 else f"device {chr(ord('A') + index)}", device)
    others = [key for key in swept if key not in _OWN_COLUMN and key != "device"]

    def cells(place: int, row: Row, best: Row) -> list[str]:
        words = [x for x in shlex.split(row["requested"]) if x.partition("=")[0] in others]
        if len(devices) > 1:
            words.insert(0, f"on {chr(ord('A') + devices.index(_device(row)))}")
        return [
            _problem(row, short=True) if row is best else "",
            str(place),
            row["kernel"],
            row["memory"],
            *(figure(row.get(x)) for x in ("total_ms", "kernel_ms", "total_gflops")),
            f"{row['total_ms'] / best['total_ms']:.2f}x",
            f"{row['error']:.0e}",
            " ".join([*words, *row["flags"].split()]),
        ]

    if ranked:
        times = ">total ms", ">kernel ms", ">GFLOP/s", ">time"
        print_table(
            ["problem", ">#", "kernel", "memory", *times, ">error", ""],
            ([cells(i, row, each[0]) for i, row in enumerate(each, 1)] for each in ranked),
        )
    for row in rows:
        if row["status"] != "ok":
            style = "yellow" if row["status"] == "skipped" else "bold red"
            _line(row["status"], f"job {row['job']} ({row['requested']}): {row['reason']}", style)
    counts = Counter(row["status"] for row in rows)
    _line("jobs", ", ".join(f"{count} {status}" for status, count in counts.items()))


def print_matrices(shown: Mapping[str, str]) -> None:
    for name, text in shown.items():
        console().print(f"{name.capitalize()} =\n{text}")


def print_folder(path: Path | None) -> None:
    _line("folder", str(path))


def _line(name: str, text: str, style: str = "bold") -> None:
    output = console()
    output.print(f"{name:9}", style=style, end="")
    output.print(text)


def _device(row: Row) -> str:
    return f"{row['device']} ({row['platform']})"


def _problem(row: Row, short: bool = False) -> str:
    sides = {"gemm": "mnk", "gemv": "mk", "asum": "k"}[row["op"]]
    words = [("x" if short else " x ").join(str(row[side]) for side in sides), row["dtype"]]
    if row["op"] != "gemm":
        words.insert(0, row["op"])
    words += [key for key in ("trans_a", "trans_b") if row[key]]
    words += [f"{x}={row[x]:g}" for x, usual in (("alpha", 1), ("beta", 0)) if row[x] != usual]
    return " ".join(words)


def _with_params(name: str, params: str | None, host: str | None = None) -> str:
    pairs = json.loads(params or "{}") | ({"host": host} if host else {})
    return " ".join([name, *(f"{key}={value}" for key, value in pairs.items() if key != "each")])
