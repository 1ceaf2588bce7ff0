"""The folder that a run or a sweep writes its tables to, and that a resumed one adds to."""

import itertools
import json
import platform
from array import array
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from runner.core.errors import BadInput
from runner.core.files import replacing, require_writable
from runner.results.reading import read_table
from runner.results.rounds import merged, rounds_of
from runner.results.samples import read_samples
from runner.results.schema import FORMAT, TABLES, Record, Row
from runner.results.writing import ResultsTable, append, encoded, prune

_PACKAGES = ("matmul-runner", "pyopencl", "numpy", "hydra-core")
_FILES = (*(f"{table}.csv" for table in TABLES), "meta.json")
_SAMPLES = ("events", "iterations")


class Folder:
    """Checked when it is made, and created when it is first needed.

    `named` is the user's choice; without one, it is a new folder under `outputs/`. Each job is to
    have `repeats` rounds.
    """

    def __init__(
        self,
        named: Path | None,
        setting: Mapping[str, object],
        repeats: int = 1,
        resume: bool = False,
    ) -> None:
        self._wanted = named or Path("outputs", datetime.now().strftime("%Y-%m-%d_%H-%M-%S"))
        self._named, self.repeats = named is not None, repeats
        self.path: Path | None = None
        self.rows: dict[str, Row] = {}  # by `requested`
        self._totals: dict[int, array[float]] = defaultdict(lambda: array("d"))  # by job
        self._meta: dict[str, Any] = {"format": FORMAT, **setting, "devices": [], "sources": {}}
        require_writable(self._wanted, f"the folder {self._wanted}")
        if resume:
            self._reopen(self._wanted)
        elif named and any((named / name).exists() for name in _FILES):
            raise self._occupied()

    def lacks(self, requested: str) -> range:
        """The rounds that a job has yet to run. One that has failed runs no more."""
        row = self.rows.get(requested)
        if row is None:
            return range(self.repeats)
        return range(rounds_of(row), self.repeats if row["status"] == "ok" else 0)

    def add(self, record: Record) -> None:
        """The next round of a job. Its row of results goes last, so a round in it is whole."""
        path, row = self.claim(), record.result
        old = self.rows.get(row["requested"])
        job, turn = (old["job"], rounds_of(old)) if old else (row["job"], 0)
        totals = self._totals[job]
        totals.extend(total for _, warmup, *_, total in record.iterations if not warmup)
        row = merged(old, row, totals) if old else row | {"rounds": 1}
        self._note(record)
        for table in _SAMPLES:
            samples = ((job, turn, *cells) for cells in getattr(record, table))
            append(path / f"{table}.csv", encoded(samples))
        self._results.put(row)
        self.rows[row["requested"]] = row
        if not self.lacks(row["requested"]):
            del self._totals[job]

    def claim(self) -> Path:
        """Whoever creates `results.csv` owns the folder, so runs never share one."""
        if self.path:
            return self.path
        for attempt in itertools.count(1):
            path = self._wanted if attempt == 1 else Path(f"{self._wanted}_{attempt}")
            path.mkdir(parents=True, exist_ok=True)
            try:
                with (path / "results.csv").open("xb") as file:
                    file.write(encoded([TABLES["results"]]))
                break
            except FileExistsError:
                if self._named:
                    raise self._occupied() from None
        self._lock(path)
        self._meta["versions"] = _versions()
        self._open(path, [])
        return path

    def close(self) -> None:
        if self.path:
            try:
                self._results.flush()
            finally:
                self._held.release()

    def _reopen(self, path: Path) -> None:
        """Samples of a round that never reached `results.csv` are dropped: it will run again."""
        if not (path / "results.csv").is_file():
            raise BadInput(f"resume={path} holds no results.csv: name the folder of a sweep")
        self._lock(path)
        rows = read_table(path / "results.csv") if (path / "results.csv").stat().st_size else []
        if any(row["job"] is None for row in rows):
            raise BadInput(f"{path / 'results.csv'} has a row with no job number: mend it")
        self.rows = {row["requested"] or "": row for row in rows}
        rounds = {row["job"]: rounds_of(row) for row in rows}
        unfinished = {row["job"] for key, row in self.rows.items() if self.lacks(key)}
        try:
            if (path / "meta.json").exists():
                earlier = json.loads((path / "meta.json").read_text(encoding="utf-8-sig"))
                resumed = [*earlier.get("resumed", []), self._meta.get("arguments")]
                self._meta |= earlier | {"resumed": resumed}
            for table in _SAMPLES:
                if (file := path / f"{table}.csv").exists():
                    prune(file, rounds)
            if unfinished and (path / "iterations.csv").exists():
                for (job, _, _), times in read_samples(path, unfinished):
                    self._totals[job].append(times["total_ms"])
        except (ValueError, LookupError, AttributeError):
            raise BadInput(
                f"meta.json, iterations.csv or events.csv in {path} has been edited: "
                "restore it, or move it away"
            ) from None
        self._open(path, rows)

    def _lock(self, path: Path) -> None:
        self._held = FileLock(path / ".lock", thread_local=False)
        try:
            self._held.acquire(timeout=1)
        except Timeout:
            raise BadInput(f"a sweep is still writing to {path}: wait for it to end") from None

    def _open(self, path: Path, rows: list[Row]) -> None:
        self._results = ResultsTable(path / "results.csv", rows)
        self.path = path
        for table in _SAMPLES:
            if not (file := path / f"{table}.csv").exists() or not file.stat().st_size:
                append(file, encoded([TABLES[table]]))
        self._write_meta()

    def _note(self, record: Record) -> None:
        meta = self._meta
        news = {x: record.result["kernel"] for x in record.sources if x not in meta["sources"]}
        meta["sources"] |= news
        for key, found in ("devices", record.facts), ("ceilings", record.ceilings):
            # As it will be read back, where a tuple has become a list.
            if found and (stored := json.loads(json.dumps(found))) not in meta.get(key, []):
                meta.setdefault(key, []).append(stored)
                news[key] = found
        if news:
            self._write_meta()

    def _write_meta(self) -> None:
        with replacing(self.claim() / "meta.json") as file:
            file.write(json.dumps(self._meta, indent=2, default=str).encode() + b"\n")

    def _occupied(self) -> BadInput:
        return BadInput(
            f"{self._wanted} already holds results: name another folder, or add to it with resume="
        )


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "system": platform.platform()}
    for name in _PACKAGES:
        for found in metadata.distributions(name=name):  # none for a checkout run in place
            versions.setdefault(name, found.version)
    return versions
