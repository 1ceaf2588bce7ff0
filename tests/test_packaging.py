"""The wheel holds all that the product needs, and the manual's examples run."""

import re
import shlex
import shutil
import subprocess
import sys
import zipfile
from importlib import metadata

import pytest
from support import QUICK, ROOT, command, environment, rows

from runner.core import cpu_extra


def test_the_wheel_runs_from_any_folder(tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    (wheel,) = builder.build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
        tops = {name.split("/")[0] for name in archive.namelist() if ".dist-info" not in name}
    assert tops == {"runner", "strategies"}
    assert command("size=40", *QUICK, PYTHONPATH=str(tmp_path / "site")).returncode == 0
    assert rows()[0]["status"] == "ok"


def test_the_cpu_extra_works_from_a_path_with_a_space(tmp_path):
    if not (files := cpu_extra.libraries()):
        pytest.skip("needs the cpu extra")
    site = tmp_path / "my projects/lib/python/site-packages"
    site.mkdir(parents=True)
    cpu_extra.link_all(files, site.parent.parent)
    for name in cpu_extra.PACKAGES:
        package = metadata.distribution(name)
        info = next(x.locate() for x in package.files if x.name == "METADATA").parent
        shutil.copytree(info, site / info.name)
    elsewhere = {"PYTHONPATH": f"{site}:{ROOT}", "OCL_ICD_FILENAMES": ""}
    done = command("size=8", "device=intel", *QUICK, **elsewhere, MATMUL_RUNNER_CACHE="cache")
    assert done.returncode == 0, done.stdout
    assert list(tmp_path.glob("cache/intel-opencl-rt-*/libintelocl.so"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def test_the_manuals_strategy_plugs_in():
    page, example = "docs/extending.md", ROOT / "docs/examples/plugins"
    assert (example / "constant_b.py").read_text() in blocks(page, "python")
    assert (example / "memory/constant_b.yaml").read_text() in blocks(page, "yaml")
    words = [x.replace("docs/", f"{ROOT}/docs/") for x in shlex.split(blocks(page, "sh")[0])]
    assert command(*words[3:], *QUICK).returncode == 0
    assert [(x["memory"], x["status"]) for x in rows()] == [("pinned", "ok"), ("constant_b", "ok")]
    uploads = [x["job"] for x in rows("events") if x["phase"] == "upload"]
    assert uploads.count("0") == 2 * uploads.count("1")


def test_the_manuals_python_runs():
    script = "\n".join(blocks("docs/python.md", "python"))
    done = subprocess.run([sys.executable, "-c", script], env=environment(), capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
