"""The folder that a run or a sweep writes its tables to."""

import csv
import io
import itertools
import json
import os
import platform
from collections.abc import Iterable, Mapping
from datetime import datetime
from importlib import metadata
from pathlib import Path
from typing import Any

from runner.core.errors import BadInput
from runner.core.files import replacing
from runner.results.schema import FORMAT, TABLES, TEXT, Record, as_cell

_PACKAGES = ("matmul-runner", "pyopencl", "numpy", "hydra-core")
_FILES = (*(f"{table}.csv" for table in TABLES), "meta.json")


class Folder:
    """Checked when it is made, and created when the first job is added.

    `named` is the user's choice; without one, it is a new folder under `outputs/`.
    """

    def __init__(self, named: Path | None, setting: Mapping[str, object]) -> None:
        self._wanted = named or Path("outputs", datetime.now().strftime("%Y-%m-%d_%H-%M-%S"))
        self._named = named is not None
        self.path: Path | None = None
        self._meta: dict[str, Any] = {"format": FORMAT, **setting, "devices": [], "sources": {}}
        require_writable(self._wanted, f"the folder {self._wanted}")
        if named and any((named / name).exists() for name in _FILES):
            raise self._occupied()

    def add(self, record: Record) -> None:
        """The row of results goes last, so that a job which has one is whole."""
        if self.path is None:
            self.path = self._claim()
            self._meta["versions"] = _versions()
            for table, columns in TABLES.items():
                _append(self.path / f"{table}.csv", [list(columns)])
            self._write_meta(self.path)
        devices, sources = self._meta["devices"], self._meta["sources"]
        new_sources = {x: record.result["kernel"] for x in record.sources if x not in sources}
        new_devices = [record.facts] if record.facts and record.facts not in devices else []
        if new_sources or new_devices:
            devices += new_devices
            sources |= new_sources
            self._write_meta(self.path)
        tables = {"events": record.events, "iterations": record.iterations}
        for table, rows in (tables | {"results": [record.result]}).items():
            kinds = TABLES[table].items()
            cells = ([_cell(row.get(name), kind) for name, kind in kinds] for row in rows)
            _append(self.path / f"{table}.csv", cells)

    def _claim(self) -> Path:
        """Whoever creates `results.csv` owns the folder, so runs never share one."""
        for attempt in itertools.count(1):
            path = self._wanted if attempt == 1 else Path(f"{self._wanted}_{attempt}")
            path.mkdir(parents=True, exist_ok=True)
            try:
                (path / "results.csv").touch(exist_ok=False)
                break
            except FileExistsError:
                if self._named:
                    raise self._occupied() from None
        return path

    def _write_meta(self, path: Path) -> None:
        with replacing(path / "meta.json") as file:
            file.write(json.dumps(self._meta, indent=2, default=str).encode() + b"\n")

    def _occupied(self) -> BadInput:
        return BadInput(f"{self._wanted} already holds results: name another folder")


def require_writable(folder: Path, what: str) -> None:
    """Refuse before the work is done what could not be written after it."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise BadInput(f"{what} cannot be written, since {nearest} is no writable folder")


def _cell(value: object, kind: str) -> object:
    return as_cell(str(value)) if kind == TEXT and value is not None else value


def _append(path: Path, rows: Iterable[list[Any]]) -> None:
    """All of the rows or, if the disk is full, none."""
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    size = path.stat().st_size if path.exists() else 0
    try:
        with path.open("ab") as file:
            file.write(text.getvalue().encode(errors="backslashreplace"))
    except OSError:
        os.truncate(path, size)
        raise


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version(), "system": platform.platform()}
    for name in _PACKAGES:
        for found in metadata.distributions(name=name):  # none for a checkout run in place
            versions.setdefault(name, found.version)
    return versions
