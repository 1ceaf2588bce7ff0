"""`runner.run`, `runner.load`, and the files in between."""

import csv
import shutil
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hydra import compose, initialize_config_dir
from hypothesis import example, given
from hypothesis import strategies as st
from support import ROOT, rows

import runner
from runner.results.folder import Folder
from runner.results.schema import Record

FORMAT_1 = ROOT / "tests/data/format-1"


def write(label=""):
    folder = Folder(None, {})
    with closing(folder):
        folder.add(
            Record(
                {"format": 1, "job": 0, "requested": "", "status": "ok", "label": label},
                [],
                [],
                {},
                [],
            )
        )
    return folder.path


def test_run_returns_the_table_that_it_wrote():
    table = runner.run(
        kernel="ppt", kernel__ppt=2, size=np.int64(20), dtype=np.float64, iterations=3
    )
    assert table[["status", "m", "dtype", "iterations"]].values.tolist() == [
        ["ok", 20, "float64", 3]
    ]
    assert table.params[0] == '{"ppt":2,"tile":16}'
    assert table.total_ms[0] == float(rows()[0]["total_ms"])
    pd.testing.assert_frame_equal(table, runner.load(table.folder[0]))


def test_run_sweeps_and_records_bad_jobs():
    table = runner.run(sweep={"size": [8, 0, 9]}, iterations=1, label="=1+${x}")
    assert table.status.tolist() == ["ok", "error", "ok"]
    assert table.label.tolist() == ["=1+${x}"] * 3
    assert rows()[0]["label"] == "'=1+${x}"


@pytest.mark.parametrize(
    "keys", [{"size": 0}, {"sise": 1}, {"size": 10**6}, {"sweep": {"size": 5}}, {"size": [1, 2]}]
)
def test_run_raises_on_bad_input(keys):
    with pytest.raises(ValueError, match=": "):
        runner.run(**keys)


def test_run_leaves_a_callers_hydra_alone(tmp_path):
    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert runner.run(size=4, iterations=1).status[0] == "ok"
        assert compose("theirs").answer == 42


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1))
@example("=cmd|' /C calc'!A0")
@example(" +1")
@example("'quoted")
@example("NA")
@example("007")
@example('a,"b"\r\nc')
def test_text_stays_text(label):
    folder = write(label)
    assert runner.load(folder).label[0] == label
    with (folder / "results.csv").open(newline="", encoding="utf-8") as file:
        assert not next(csv.DictReader(file))["label"].lstrip().startswith(tuple("=+-@"))


def test_runs_in_the_same_second_get_their_own_folders():
    folders = [write() for _ in range(5)]
    assert len(set(folders)) == 5
    assert len(runner.load()) == len(runner.load("outputs", folders[0] / "results.csv")) == 5


def test_format_1_opens_whole():
    table = runner.load(FORMAT_1)
    with (FORMAT_1 / "results.csv").open(newline="", encoding="utf-8") as file:
        stored = list(csv.DictReader(file))
    assert table.status.tolist() == ["ok", "error", "ok", "error"]
    for (_, row), cells in zip(table.iterrows(), stored, strict=True):
        loaded = {key: "" if pd.isna(row[key]) else str(row[key]) for key in cells}
        assert loaded == cells | {"label": "=première"}


def test_a_file_that_went_through_a_spreadsheet():
    table = pd.read_csv(FORMAT_1 / "results.csv", dtype=str)
    for name in table.columns[table.columns.str.contains("_ms|_g|noise|error|alpha|beta|overlap")]:
        table[name] = table[name].str.replace(".", ",")
    table["trans_a"], table["notes"] = table["trans_a"].str.upper(), "mine"
    table = table.rename(columns={"trans_a": "Trans A", "format": "FORMAT"})
    text = table[table.columns[::-1]].to_csv(sep=";", index=False, lineterminator="\r\n")
    Path("saved.csv").write_text(text + ";;\r\n\r\n", encoding="utf-8-sig", newline="")
    expected = runner.load(FORMAT_1).drop(columns="folder")
    pd.testing.assert_frame_equal(runner.load("saved.csv")[expected.columns], expected)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n1,0,", "\n2,0,", "has format 2"),
        ("\n1,0,", "\n1,x,", "bad value in job"),
        ("format", "x", "lacks"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(old, new, message):
    path = Path(shutil.copy(FORMAT_1 / "results.csv", "."))
    path.write_bytes(path.read_bytes().replace(old.encode(), new.encode()))
    with pytest.raises(ValueError, match=message):
        runner.load(path)
