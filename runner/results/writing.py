"""Writing the tables so that whatever stops the writer, the finished rows can be read."""

import csv
import io
import itertools
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from runner.core.files import replacing
from runner.results.schema import TABLES, TEXT, Row, as_cell

_REWRITE_BYTES = 2**20  # that one changed row is worth: a huge table must not cost n^2


def encoded(lines: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(lines)
    return text.getvalue().encode(errors="backslashreplace")


def append(path: Path, data: bytes) -> None:
    """In one write: all of it or, if the disk is full, none."""
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as file:
            file.write(data)
    except OSError:
        os.truncate(path, size)
        raise


def prune(path: Path, rounds: Mapping[int, int]) -> None:
    """Keep, of a table of samples, the whole lines of the `rounds` that each job has had."""

    def counts(line: bytes) -> bool:
        cells = line.split(b",", 2)
        return line.endswith(b"\n") and int(cells[1]) < rounds.get(int(cells[0]), 0)

    with path.open("rb") as file:
        first = file.readline()
        if not all(map(counts, file)):
            file.seek(len(first))
            with replacing(path) as pruned:
                pruned.writelines(itertools.chain([first], filter(counts, file)))


class ResultsTable:
    """A new row is appended. A changed row replaces the whole file."""

    def __init__(self, path: Path, rows: Sequence[Row]) -> None:
        own = {name: TEXT for row in rows[:1] for name in row}  # the user may have added columns
        self._path, self._columns = path, own | TABLES["results"]
        self._lines = [self._line(row) for row in rows]
        self._places = {row["requested"]: place for place, row in enumerate(rows)}
        self._size, self._changes = 0, 1
        self.flush()

    def put(self, row: Row) -> None:
        line = self._line(row)
        if row["requested"] not in self._places:
            append(self._path, line)
            self._places[row["requested"]] = len(self._lines)
            self._lines.append(line)
            self._size += len(line)
            return
        self._lines[self._places[row["requested"]]] = line
        self._changes += 1
        if row["status"] != "ok" or self._changes * _REWRITE_BYTES >= self._size:
            self.flush()

    def flush(self) -> None:
        if self._changes:
            with replacing(self._path) as file:
                self._size = file.write(encoded([self._columns]) + b"".join(self._lines))
            self._changes = 0

    def _line(self, row: Row) -> bytes:
        cells = ((row.get(name), kind) for name, kind in self._columns.items())
        return encoded([[as_cell(str(x)) if y == TEXT and x is not None else x for x, y in cells]])
