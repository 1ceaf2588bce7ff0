"""Reading results back."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from runner.core.errors import BadInput
from runner.results.schema import FLAG, FORMAT, NUMBER, TABLES, TEXT, from_cell

_COLUMNS = TABLES["results"]


def load_results(paths: Sequence[Path]) -> pd.DataFrame:
    """Each file counts once, however often it is named."""
    files: dict[Path, Path] = {}
    for path in paths:
        found = [path] if path.is_file() else sorted(path.rglob("results.csv"))
        if not found:
            raise BadInput(f"there is no results.csv at {path}: check the path")
        files |= {file.resolve(): file for file in found}
    frames = [_read(file).assign(folder=str(file.parent)) for file in files.values()]
    return pd.concat(frames, ignore_index=True)


def _read(path: Path) -> pd.DataFrame:
    """Only an empty cell is missing: a label may well be `NA`."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            header = file.readline()
            delimiter = max(",;\t", key=header.count)  # as a spreadsheet may have saved it
            if not header.startswith("sep="):
                file.seek(0)
            names, *lines = list(
                csv.reader(file, delimiter=delimiter, skipinitialspace=True, strict=True)
            ) or [[]]
    except (OSError, UnicodeError, csv.Error) as error:
        raise BadInput(f"{path} cannot be read ({error}): save it as CSV in UTF-8") from None
    tidied = (name.strip().lower().replace(" ", "_") for name in names)
    names = [ours if ours in _COLUMNS else name for ours, name in zip(tidied, names, strict=True)]
    if not {"format", "status"} <= set(names):
        raise BadInput(f"the first line of {path} lacks format or status: give a results.csv")
    rows = [line for line in lines if any(cell.strip() for cell in line)]
    if any(len(row) != len(names) for row in rows) or len(set(filter(None, names))) < sum(
        map(bool, names)
    ):
        raise BadInput(f"{path} has rows of unequal length, or a column twice: mend it")
    frame = pd.DataFrame(rows, columns=names, dtype=TEXT).drop(columns="", errors="ignore")
    newest = _typed(frame["format"], path, delimiter).max()
    if rows and newest > FORMAT:
        raise BadInput(f"{path} has format {newest}, and this release reads {FORMAT}: upgrade it")
    frame = frame.reindex(columns=list(_COLUMNS | dict.fromkeys(frame))).astype("string")
    return pd.DataFrame({name: _typed(frame[name], path, delimiter) for name in frame})


def _typed(cells: "pd.Series[Any]", path: Path, delimiter: str) -> "pd.Series[Any]":
    kind: Any = _COLUMNS.get(str(cells.name), TEXT)
    if kind == TEXT:
        return cells.replace("", None).map(from_cell, na_action="ignore").astype(kind)
    cells = cells.str.strip().replace("", None)
    if delimiter == ";":
        cells = cells.str.replace(",", ".")
    try:
        if kind == FLAG:
            return (
                cells.str.lower()
                .map(lambda x: {"true": True, "false": False}[x], "ignore")
                .astype(kind)
            )
        read: Any = float if kind == NUMBER else lambda x: int(x.removesuffix(".0"))
        values: list[Any] = [None if pd.isna(x) else read(x) for x in cells]
        return pd.Series(values, dtype=kind)
    except (ValueError, KeyError) as error:
        raise BadInput(
            f"{path} has a bad value in {cells.name} ({error}): mend that cell"
        ) from None
