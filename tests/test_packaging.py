"""The wheel holds all that the product needs, and the manual's examples run."""

import re
import shlex
import subprocess
import sys
import zipfile

import pytest
from support import QUICK, ROOT, command, environment, rows


def test_the_wheel_runs_from_any_folder(tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    (wheel,) = builder.build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        tops = {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name}
    assert tops == {"runner", "strategies"}
    assert command("size=40", *QUICK, PYTHONPATH=str(tmp_path / "site")).returncode == 0
    assert rows()[0]["status"] == "ok"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_manuals_strategy_plugs_in():
    page, example = "docs/extending.md", ROOT / "docs/examples/plugins"
    assert (example / "constant_b.py").read_text() in blocks(page, "python")
    assert (example / "memory/constant_b.yaml").read_text() in blocks(page, "yaml")
    words = shlex.split(blocks(page, "sh")[0].replace("docs/", f"{ROOT}/docs/"))
    assert command(*words[3:], *QUICK).returncode == 0
    assert [(x["memory"], x["status"]) for x in rows()] == [("pinned", "ok"), ("constant_b", "ok")]
    uploads = [x["job"] for x in rows("events") if x["phase"] == "upload"]
    assert uploads.count("0") == 2 * uploads.count("1")


def test_the_manuals_python_runs():
    script = "\n".join(blocks("docs/python.md", "python"))
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
