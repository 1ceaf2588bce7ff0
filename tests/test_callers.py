"""The program around `runner.matmul` and `runner.run`: its forks, threads, Ctrl-C and Hydra."""

import itertools
import subprocess
import sys

import numpy as np
import pyopencl.array as cla
import pytest
from support import ROOT, environment, whole_numbers

import runner
from runner.api import subjects
from runner.api.pool import Pool
from runner.config.composer import Composer
from runner.host.threads import ThreadPool, in_parallel
from runner.runtime.discovery import all_devices


def program(text, *arguments):
    """The lines that it prints."""
    words = [sys.executable, "-c", text, *map(str, arguments)]
    done = subprocess.run(words, env=environment(), capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


FORKS = """
import os, signal, sys, warnings
import numpy as np, pyopencl as cl, runner
from runner.config.composer import Composer
from runner.runtime.discovery import choose_device
from runner.host.threads import in_parallel

warnings.simplefilter("ignore", DeprecationWarning)  # of forking with threads
a, device = np.ones((300, 300), "f4"), sys.argv[1]
where = {"device": device, "kernel": "naive"}

def child():
    if pid := os.fork():
        assert os.waitpid(pid, 0)[1] == 0
        return
    signal.alarm(60)
    assert in_parallel(abs, [-1, -2]) == [1, 2]
    try:
        print(runner.matmul(a, a, **where)[0, 0])
    except ValueError as refusal:
        print("spawn" in str(refusal))
    runner.release()
    sys.exit()

in_parallel(abs, [1, 2])
child()
cl.CommandQueue(cl.Context([choose_device(device).handle])).finish()
if sys.platform == "linux":
    child()
pinned = runner.empty(9, device=device)
for keys in {"memory": "mapped"}, {"memory": "streamed", "memory__panels": 2}:
    runner.matmul(a[:, ::2], a[::2], **where, **keys)
child()
print(runner.matmul(a, a, **where)[0, 0])
"""


def test_a_forked_child_works_or_is_told_what_to_do(device):
    first, *refused, parent = program(FORKS, all_devices().index(device))
    assert (first, set(refused), parent) == ("300.0", {"True"}, "300.0")


BUSY_FORK = """
import ctypes, os, signal, sys, warnings
import numpy as np, pyopencl as cl, pyopencl.array as cla, runner
from runner.runtime.discovery import choose_device

warnings.simplefilter("ignore", DeprecationWarning)
context = cl.Context([choose_device(sys.argv[1]).handle])
queue = cl.CommandQueue(context)
a = cla.to_device(queue, np.ones((700, 700), "f4"))
c = runner.matmul(a, a, kernel="naive")
queue.flush()
if not (pid := os.fork()):
    signal.alarm(30)
    print("Python", end=" ")
    ctypes.CDLL(None).puts(b"C")
    sys.exit(3)
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), c.get()[0, 0])
"""


def test_a_child_forked_during_a_product_exits_with_its_status_and_output(device):
    assert program(BUSY_FORK, all_devices().index(device)) == ["Python C", "3 700.0"]


LATE = """
import sys, threading
import runner

def late():
    threading.main_thread().join()
    import numpy as np
    a, b = np.ones((1100, 2200), "f4")[:, ::2], np.ones((1100, 8), "f4")
    streamed = {"memory": "streamed", "memory__panels": 2}
    for keys in {"memory": "pinned"}, streamed, {"device": sys.argv[1]}:
        print(np.unique(runner.matmul(a, b, kernel="naive", **keys)))
    print(*runner.run(size=8, iterations=2).status)

threading.Thread(target=late).start()
"""


def test_a_thread_may_outlive_the_main_one():
    devices = "[0,1]" if len(all_devices()) > 1 else "0"
    assert program(LATE, devices) == ["[1100.]"] * 3 + ["ok"]


def interrupted_at(moment, call):
    """Python handles a signal when a function starts, or when one in C returns, but not between
    `__enter__` and its block.
    """
    moments = itertools.count()

    def profile(frame, event, function):
        if event == "c_return" and function.__name__ == "__enter__":
            return
        if event in ("call", "c_return") and next(moments) == moment:
            raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        call()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return next(moments) > moment


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # in finalizers
@pytest.mark.parametrize(
    ("keys", "step"),
    [
        ({}, 1),
        ({"memory": "mapped"}, 3),
        ({"memory": "streamed", "memory__panels": 2}, 37),
        ({"on_device": True}, 1),
    ],
)
def test_calls_after_ctrl_c_are_right(device, monkeypatch, keys, step):
    monkeypatch.setattr(subjects, "POOL", Pool(most_entries=1, most_bytes=2**30))
    values = whole_numbers(1, 300 if "memory__panels" in keys else 20, 8)
    a, keys = values[:, ::2], {"device": all_devices().index(device), "kernel": "naive", **keys}
    expected, get = a @ a.T, np.asarray
    if keys.pop("on_device", False):
        a, get = cla.to_device(device.untimed.queue, a.copy()), cla.Array.get
    for moment in itertools.count(0, step):
        np.testing.assert_array_equal(get(runner.matmul(a, a.T, **keys)), expected)
        if not interrupted_at(moment, lambda: runner.matmul(a, a.T, **keys)):
            break
    assert moment > 30
    runner.release()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_threads_survive_ctrl_c():
    def work():
        with ThreadPool(2) as pool:
            return list(pool.map(abs, [-1, -2, -3])), in_parallel(abs, [-4, -5], threads=2)

    for moment in itertools.count():
        if not interrupted_at(moment, work):
            break
        assert work() == ([1, 2, 3], [4, 5])
    assert moment > 30


def test_ctrl_c_is_not_hidden_by_a_failure_to_clean_up(monkeypatch):
    def update(*_, **__):
        try:
            raise KeyboardInterrupt
        finally:
            {}.pop("as in OmegaConf")

    monkeypatch.setattr("omegaconf.OmegaConf.update", update)
    with pytest.raises(KeyboardInterrupt):
        Composer().config({"size": 8})


HYDRA = """
import dataclasses, sys, warnings
import hydra, runner
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.utils import JobRuntime
from omegaconf import OmegaConf
from omegaconf.basecontainer import BaseContainer

@dataclasses.dataclass
class Theirs:
    answer: int = 42

def state():
    resolvers, name = dict(BaseContainer._resolvers), JobRuntime().get("name")
    return hydra.version.getbase(), name, GlobalHydra().hydra, resolvers, list(sys.path)

def use(folder, **keys):
    before, plugin = state(), {"memory": "constant_b", "config_dir": sys.argv[1]}
    print(runner.matmul([2.0], [3.0], **plugin, **keys))
    print(*runner.run(size=8, iterations=2, hydra__run__dir=folder, **plugin).status)
    assert state() == before

ConfigStore.instance().store("config", Theirs)
use("at-${now:%Y}")
with hydra.initialize(version_base="1.2", job_name="theirs"):
    OmegaConf.register_new_resolver("now", lambda _: "their time", replace=True)
    use("second", kernel="naive")
    config = hydra.compose("config", return_hydra_config=True)
    print(config.answer, config.hydra.job.name, config.hydra.runtime.version_base)
"""


def test_a_callers_hydra_and_import_path_are_left_alone(tmp_path):
    assert program(HYDRA, ROOT / "docs/examples/plugins") == ["6.0", "ok"] * 2 + ["42 theirs 1.2"]
    assert list(tmp_path.glob("at-2*/results.csv"))


def test_builds_print_nothing(device, tmp_path, monkeypatch):
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    script = (
        "import sys; from runner.runtime.compiler import Compiler;"
        "from runner.runtime.discovery import choose_device;"
        "Compiler(choose_device(sys.argv[1]), cache=False).build(sys.argv[2])"
    )
    source = "#warning no\nkernel void f(int unused) {}"
    assert program(script, all_devices().index(device), source) == []


def test_ml_dtypes_waits_until_bfloat16_is_named():
    script = (
        "import sys, runner, runner.commands.run, runner.measure.serve;"
        "runner.matmul([[1.0]], [[2.0]]); assert 'ml_dtypes' not in sys.modules;"
        "assert runner.empty(1, 'bfloat16').itemsize == 2"
    )
    subprocess.run([sys.executable, "-c", script], env=environment(), check=True)
