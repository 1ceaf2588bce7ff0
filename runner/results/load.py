"""Reading a folder's tables back."""

from pathlib import Path

import pandas as pd

from runner.core.errors import BadInput
from runner.results.schema import FORMAT, TABLES, TEXT, from_cell


def load_table(folder: Path, table: str = "results") -> pd.DataFrame:
    """Only an empty cell is missing: a label may well be `NA`."""
    path, columns = folder / f"{table}.csv", TABLES[table]
    frame = pd.read_csv(
        path, dtype=columns, keep_default_na=False, na_values=[""], float_precision="round_trip"
    )
    if "format" in frame and (frame["format"] > FORMAT).any():
        raise BadInput(f"{path} has format {frame['format'].max()}: upgrade matmul-runner")
    for name in frame.columns:
        if columns.get(name) == TEXT:
            frame[name] = frame[name].map(from_cell, na_action="ignore").astype(TEXT)
    return frame
