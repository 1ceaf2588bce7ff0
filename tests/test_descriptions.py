"""The description of a user's kernel: its arithmetic, finding it, saving it, and tuning with it."""

import math
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ROOT, assert_ok, job, outcome

from runner.api.checks import as_keys
from runner.checking import oclgrind
from runner.checking.check import Check
from runner.checking.description import describe
from runner.checking.inference import trials
from runner.commands.main import main
from runner.config.composer import Composer
from runner.config.overrides import parse_overrides
from runner.config.requested import single
from runner.config.saved import save_keys
from runner.core.errors import BadInput
from runner.launch.file.expressions import Scope
from runner.measure.pipeline import measure
from runner.measure.serve import _answer
from runner.results import tuned
from runner.runtime.compiler import Compiler
from runner.runtime.discovery import all_devices, choose_devices
from runner.tuning import confirm
from runner.tuning.budget import Budget
from runner.tuning.search import Search
from runner.tuning.trials import Trials
from runner.tuning.tuner import tune

CONVENTIONS = ROOT / "tests/kernels/conventions.cl"
COMPOSER = Composer()
PLAIN = """kernel void product(int m, int n, int k, global const float *a, global const float *b,
                               global float *c) {
  const int row = get_global_id(1), column = get_global_id(0);
  float sum = 0;
  for (int i = 0; i < k; i++) sum += a[row * k + i] * b[i * n + column];
  c[row * n + column] = sum;
}
"""


class Here:
    """A worker that is this process, with its builds. No kernel here crashes."""

    def __init__(self, *_):
        self.start = self.close = lambda: None

    def run(self, job):
        return measure(job)

    def call(self, task, timeout=0):
        if isinstance(answer := _answer(task), Exception):
            raise answer
        return answer


@pytest.fixture(autouse=True)
def _in_this_process(monkeypatch):
    for module in "runner.checking.inference.prober", "runner.api.checks":
        monkeypatch.setattr(f"{module}.Worker", Here)
    monkeypatch.setattr(trials, "_compiler", lambda name: Compiler(choose_devices(name)[0]))
    monkeypatch.setattr("runner.checking.cases._CUBES", (1, 17))
    monkeypatch.setattr(oclgrind, "installed", lambda: False)


def typed(words):
    return parse_overrides(["kernel=file", *shlex.split(words)], COMPOSER)


def described(words):
    return describe(single(typed(words), "check"), COMPOSER, lambda _: None)


@given(st.integers(-99, 99), st.integers(-9, 9).filter(bool))
def test_arithmetic_is_that_of_c(m, k):
    scope = Scope({"m": m, "k": k}, {"TILE": 16}.get)
    quotient = math.trunc(m / k)
    assert [scope.number("", x) for x in ("m/k", "m%k")] == [quotient, m - k * quotient]
    assert scope.number("", "!(m<0) && m<=2u*TILE || k==1") == (0 <= m <= 32 or k == 1)
    assert scope.number("", "ceil_div(m,TILE)") == math.ceil(m / 16)


@pytest.mark.parametrize(
    ("word", "values"),
    [
        ("kernel.global=[ceil_div(n,4)*(A/B),m]", [["ceil_div(n,4)*(A/B)", "m"]]),
        ("kernel.local=[8,8],[min(n,4),1]", [[8, 8], ["min(n,4)", 1]]),
        ("kernel.restrict=A%B==0,A<=64", [["A%B==0", "A<=64"]]),
        ("+kernel.defines.N=${size}", ["size"]),
        ("+kernel.defines.N=range(1,3)", [1, 2]),
        ("kernel.include=[my file.h,../b.h]", [["my file.h", "../b.h"]]),
    ],
)
def test_arithmetic_needs_no_quotes_of_hydras(word, values):
    ((key, found),) = parse_overrides([word], COMPOSER).items()
    assert found == values
    printed = shlex.split(as_keys({key: values[0]}))
    assert parse_overrides(printed, COMPOSER) == {key: values[:1]}


@pytest.mark.parametrize(
    ("entry", "keys", "notes"),
    [
        ("by_row", "global=[m]", []),
        ("striding", "global=[m*n]", []),
        ("adds_transposed", "accumulates=true trans_a=true trans_b=true", ["Aᵀ·Bᵀ", "adds to C"]),
        ("batched", "args=[c,0,a,stride_a,b,stride_b,m,k,n,alpha] global=[batch,m,n]", []),
        (
            "row_in_local",
            "args=[m,k,n,a,b,c,local] global=[m*64] local=[64] local_bytes=4*k",
            ["its n is k and its k is n"],
        ),
        (
            "whole_tiles",
            "column_major=true local=[TILE,TILE/EACH] multiple_of=TILE per_item=[1,EACH] "
            "restrict=[TILE%EACH==0] swap_dims=true",
            ["stored by columns", "no multiples"],
        ),
    ],
)
def test_it_is_found_and_each_convention_is_told(entry, keys, notes):
    found = described(f"kernel.path={CONVENTIONS} kernel.entry={entry}")
    assert found.is_right
    assert shlex.split(as_keys(found.found)) == [f"kernel.{x}" for x in keys.split()]
    assert all(words in note for words, note in zip(notes, found.notes, strict=True))


def test_local_memory_follows_the_macro_of_its_tile(device):
    where = f"kernel.path={CONVENTIONS} device={all_devices().index(device)}"
    found = described(f"{where} kernel.entry=tiles_in_arguments").found
    assert (found["kernel.local"], found["kernel.local_bytes"]) == (["TILE"] * 2, "4*TILE*TILE")


def test_what_the_host_program_gave_is_found():
    Path("src").mkdir()
    Path("types.h").write_text("typedef double real;")
    Path("as_cuda.h").write_text(
        "#define kernel __global__\n#define global\n"
        "__device__ int get_global_id(int d) { return d ? blockIdx.y : blockIdx.x; }"
    )
    Path("src/sum.h").write_text("real times(real x, real y) { return x * y; }")
    Path("src/my.cl").write_text(
        "kernel void product(global real *z, global const real *x, global const real *y) {\n"
        "  const int i = get_global_id(1), j = get_global_id(0);\n  real sum = 0;\n"
        "  for (int p = 0; p < N; p++) sum += times(x[i * N + p], y[p * N + j]);\n"
        "  z[i * N + j] = sum;\n}"
    )
    assert described("kernel.path=src/my.cl").found == {
        "kernel.include": ["../types.h", "sum.h"],
        "kernel.args": [*"cab"],
        "+kernel.defines.N": "size",
        "dtype": "float64",
    }


def test_a_header_for_both_opencl_and_cuda_is_found():
    Path("both.h").write_text("#ifdef __CUDACC__\n#define global\n#endif\ntypedef float number;")
    Path("my.cl").write_text(PLAIN.replace("float sum", "number sum"))
    assert described("kernel.path=my.cl").found == {"kernel.include": ["both.h"]}


def test_a_slip_is_not_taken_for_a_macro_or_a_convention(capsys):
    Path("my.cl").write_text(PLAIN.replace("float sum", "float total"))
    with pytest.raises(BadInput, match="undeclared identifier 'sum'"):
        described("kernel.path=my.cl")
    Path("my.cl").write_text(PLAIN.replace("i < k", "i < k - 1"))
    assert main(["check", "kernel=file", "kernel.path=my.cl", "--save"]) == 1
    said = capsys.readouterr().out
    assert "none make it right" in said and "sums only the first 16 of 17 terms" in said
    assert not Path("my.cl.yaml").exists()


def test_a_saved_description_serves_later_commands(capsys):
    shutil.copy(CONVENTIONS, "my kernels.cl")
    words = "check", "kernel=file", "kernel.path=my kernels.cl", "--save"
    assert main(list(words)) == 0
    assert "kernel.entry names another: by_column" in capsys.readouterr().out
    first = Path("my kernels.cl.yaml").read_text()
    assert main([*words, "kernel.entry=adds_transposed"]) == 0
    said = capsys.readouterr().out
    assert "as C += Aᵀ·Bᵀ" in said and Path("my kernels.cl.yaml").read_text().startswith(first)

    (line,) = (x for x in said.splitlines() if x.startswith("time it"))
    timed = single(parse_overrides(shlex.split(line)[5:], COMPOSER), "run")
    params = assert_ok(**timed, size=9).identity.params
    assert params["accumulates"] and "transposes_first" not in params
    keys = {"kernel": "file", "kernel.path": "my kernels.cl", "size": 9}
    assert assert_ok(**keys).identity.params["global"] == (9,)
    assert assert_ok(**keys, kernel__global=20).identity.params["global"] == (20,)
    assert "name one in kernel.entry" in outcome(**keys, kernel__saved=False).reason


def test_saving_overwrites_nothing():
    Path("my.cl.yaml").write_text(mine := "# mine\nentry: product\nlocal: [2, 2]")
    save_keys("my.cl", {"entry": "product", "local": [2, 2]})
    with pytest.raises(BadInput, match="left as it is"):
        save_keys("my.cl", {"entry": "product"})
    assert Path("my.cl.yaml").read_text() == mine


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\ufeff# é\r\nlocal: [2, 3]\r\ndefines:\r\n  X: 1\r\n".encode(), None),
        ("local: [2, 3]\ndefines: {X: 1}  # é".encode("cp1252"), None),
        ("local: [2, 3]".encode("utf-16"), "UTF-8"),
        (b"locale: 2", "did you mean local?"),
        (b"local: [2, 3\n", "line 2"),
        (b"local: 2\nlocal: 3", "local twice"),
        (b"kernel.local=2", "lines such as"),
        (b"path: other.cl", "has the key path"),
    ],
)
def test_a_description_as_people_write_it(content, message):
    Path("my.cl.yaml").write_bytes(content)
    keys = {"kernel": "file", "kernel.path": "my.cl", "+kernel.defines.Y": 2}
    if message:
        with pytest.raises(BadInput, match=message):
            job(**keys)
    else:
        params = job(**keys).kernel.params
        assert (params["local"], params["defines"]) == ([2, 3], {"X": 1, "Y": 2})


def test_a_comma_within_arithmetic_ends_no_item():
    Path("my.cl.yaml").write_text("global: [ceil_div(n, 4), m]")
    assert job(kernel="file", kernel__path="my.cl").kernel.params["global"] == [
        "ceil_div(n,4)",
        "m",
    ]


def test_a_kernel_for_one_size_is_checked_at_that_size():
    words = f"kernel.path={CONVENTIONS} kernel.entry=sized +kernel.defines.SIDE=24"
    found = described(words).found
    assert found == {"kernel.args": [*"abc"], "kernel.restrict": ["size==SIDE"], "size": 24}
    del found["kernel.restrict"]
    verdict = Check(single(typed(words), "check") | found, COMPOSER, Here()).run()
    assert verdict.passed and {x.shape for x in verdict.trials} == {(24, 24, 24)}


@pytest.mark.parametrize("lengths", [[6, 5, 4], [40] * 4])
def test_a_search_tries_only_what_is_allowed(lengths):
    search = Search(lengths, (1, *[0] * (len(lengths) - 1)), 0, lambda x: x[0] == x[1] * x[2])
    for _ in range(20):
        if point := search.ask():
            search.tell(point, 1 + sum(point))
    allowed = [(x * y, x, y) for x in range(5) for y in range(4) if x * y < 6]
    assert all(x[0] == x[1] * x[2] for x in search.times)
    assert len(search.times) == (len(allowed) if len(lengths) == 3 else 20)


@pytest.mark.parametrize("gains", [True, False])
def test_after_tuning_the_path_is_enough_at_any_size(gains, monkeypatch):
    monkeypatch.setattr(confirm, "_no_gain", lambda *_: None if gains else "no gain")
    monkeypatch.setattr(confirm, "_fault", lambda *_: None)
    monkeypatch.setattr(Budget, "allows_round", lambda *_: False)
    words = f"kernel.path={CONVENTIONS} kernel.entry=whole_tiles kernel.column_major=true size=16 "
    words += "kernel.local=[TILE,TILE/EACH] kernel.multiple_of=TILE kernel.restrict=TILE%EACH==0 "
    runs = Trials(COMPOSER, Here(), Budget(600), lambda _: None)
    result = tune(typed(f"{words} +kernel.defines.EACH=3,4,5 iterations=1"), runs)
    assert (len(result.search.times), result.search.left_out) == (1, 2)
    with pytest.raises(BadInput, match="every candidate is left out"):
        tune(typed(f"{words} +kernel.defines.EACH=3,5 iterations=1"), runs)

    tuned.write(tuned.store_path("on"), result.entries)
    keys = {"kernel": "file", "kernel.path": str(CONVENTIONS)}
    ran = assert_ok(**keys, m=64, n=40, k=8).identity
    assert (ran.params["local"], bool(ran.tuned)) == ((8, 2 if gains else 4), gains)
    assert assert_ok(**keys, size=8, kernel__defines={"EACH": 2}).identity.params["local"] == (8, 4)
    assert "multiples of 8" in outcome(**keys, size=9).reason
