"""The wheel holds all that the product needs."""

import shutil
import zipfile
from importlib import metadata

import pytest
from support import QUICK, ROOT, command, rows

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
    for words in ["report"], ["tune", "list"]:
        assert command(*words, PYTHONPATH=str(tmp_path / "site")).returncode == 0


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
