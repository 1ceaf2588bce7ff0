"""Which jobs may be compared with which."""

from collections.abc import Iterable

from runner.results.schema import Row

_SAME = ("op", "dtype", "m", "n", "k", "alpha", "beta", "trans_a", "trans_b", "host")


def contests(rows: Iterable[Row]) -> list[list[Row]]:
    """The verified rows by problem and `host`, fastest first. `resident` rows stand apart."""
    groups: dict[tuple[object, ...], list[Row]] = {}
    for row in rows:
        if row["status"] == "ok":
            key = *(row[column] for column in _SAME), row["memory"] == "resident"
            groups.setdefault(key, []).append(row)
    return [sorted(groups[key], key=lambda row: row["total_ms"]) for key in sorted(groups)]
