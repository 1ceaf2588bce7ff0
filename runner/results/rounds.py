"""One row for all the rounds of a job."""

import json
import statistics
from collections.abc import Sequence

from runner.core.errors import BadInput
from runner.results.schema import Row
from runner.results.statistics import noise, unstable

# The columns that are medians over the rounds, each with the rate that follows from it.
_MEDIANS = {
    "total_ms": "total_gflops",
    "upload_ms": "upload_gbps",
    "kernel_ms": "kernel_gflops",
    "download_ms": "download_gbps",
    **dict.fromkeys(["first_ms", "fill_ms", "consume_ms", "overlap"]),
}


def rounds_of(row: Row) -> int:
    return int(row.get("rounds") or 1)


def by_round(row: Row, column: str) -> list[float]:
    """Each round's own median. The row's one value stands for them where they are not known."""
    try:
        return [float(x) for x in json.loads(row["by_round"])[column]]
    except (KeyError, TypeError, ValueError):
        return [] if row.get(column) is None else [row[column]]


def merged(old: Row, new: Row, totals: Sequence[float]) -> Row:
    """`new` is the row of one more round. `totals` are the samples of all of them."""
    rounds = rounds_of(old) + 1
    kept = {name: value for name, value in old.items() if name in ("job", "started", "label")}
    if new["status"] != "ok":
        reason = f"{new['reason']} (in round {rounds})"
        return new | kept | {"rounds": rounds, "reason": reason}
    _require_same(old, new)
    row, samples = old | {"rounds": rounds}, {}
    for column, rate in _MEDIANS.items():
        if old.get(column) is None or new.get(column) is None:
            row |= dict.fromkeys(filter(None, [column, rate]))
            continue
        samples[column] = [*by_round(old, column), float(f"{new[column]:.7g}")]
        row[column] = statistics.median(samples[column])
        if rate and old.get(rate) and row[column]:
            row[rate] = old[rate] * old[column] / row[column]
    flags = {*(old["flags"] or "").split(), *new["flags"].split()} - {"unstable"}
    return row | {
        "by_round": json.dumps(samples, separators=(",", ":")),
        "iterations": old["iterations"] + new["iterations"],
        "error": max(old["error"], new["error"]),
        "noise": noise(totals) if len(totals) > 1 else None,
        "flags": " ".join(["unstable"] * unstable(totals) + sorted(flags)),
    }


def _require_same(old: Row, new: Row) -> None:
    columns = ["device", "platform", "driver"]
    if " + " not in new["device"]:  # several devices share the work anew in each round
        columns += ["kernel", "params", "memory", "memory_params"]
    for column in columns:
        if str(old[column]) != str(new[column]):
            raise BadInput(
                f"job {old['job']} ran with {column} {old[column]}, and now with {new[column]}: "
                "its rounds cannot be merged, so start a new sweep"
            )
