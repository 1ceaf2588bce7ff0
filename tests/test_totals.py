"""A workload's totals, advice and comparison, on made-up times whose truth is known."""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import written

import runner
from runner.analysis.answer import answers_of
from runner.analysis.tables import read_jobs
from runner.commands.main import main
from runner.results.schema import TRIALS, completed

STEADY = np.array([0.995, 1, 1, 1.005, 1.002])


def job(size, count, ms, kernel="tiled", **more):
    cells = {"workload": "w.csv", "count": count, "product": f"layer {size}", "operands": "cold"}
    cells |= {"requested": f"k={size} kernel={kernel} m={size} n={size}", "label": f"layer {size}"}
    return {"size": size, "kernel": kernel, "times": ms * STEADY, **cells} | more


def with_trials(folder, *trials):
    written(Path(folder, TRIALS.parent), *(x | {"workload": None} for x in trials))
    Path(folder, TRIALS.parent, "results.csv").rename(Path(folder, TRIALS))


def answer(folder):
    (found,) = answers_of(read_jobs([Path(folder)]))
    return found


def totals(found):
    return {x.choice: x.total_ms for x in found.totals}


@given(st.lists(st.tuples(st.integers(1, 999), *[st.floats(0.01, 99)] * 2), min_size=1, max_size=9))
def test_totals_are_weighted_by_count(products):
    rows = [
        completed(
            dict.fromkeys(["kernel_ms", "energy_j", "profile_ms", "flags"])
            | job(8 + i, count, 1, kernel)
        )
        | {"m": 8 + i, "n": 8, "k": 8, "dtype": "float32", "total_ms": time, "status": "ok"}
        | dict.fromkeys(["folder", "device", "platform", "driver", "hostname", "host"], "x")
        | {"job": i, "on_device": False, "batch": 1}
        for i, (count, *times) in enumerate(products)
        for kernel, time in zip(("tiled", "ppt"), times, strict=True)
    ]
    (found,) = answers_of(rows)
    assert totals(found) == pytest.approx(
        {
            "kernel=tiled": sum(count * x for count, x, _ in products),
            "kernel=ppt": sum(count * y for count, _, y in products),
            "the best for each product": sum(count * min(x, y) for count, x, y in products),
        }
    )
    shares = [x.share for x in found.shares]
    assert shares == sorted(shares, reverse=True) and sum(shares) == pytest.approx(1)
    gain = totals(found)["kernel=tiled"] - totals(found)["the best for each product"]
    assert sum(x.saved_ms for x in found.advice) <= gain * (1 + 1e-9) + 1e-9


def test_no_total_pretends_to_include_what_did_not_run():
    skipped = {"status": "skipped", "reason": "too large", "times": [1.0]}
    jobs = job(8, 10, 1), job(8, 10, 0.5, "ppt"), job(16, 3, 2), job(16, 3, 1, "ppt", **skipped)
    folder = written("s", *jobs, job(32, 7, 1, **skipped), job(32, 7, 1, "ppt", **skipped))
    left = {"what": "fused attention", "count": 4, "reason": "no product", "profile_ms": None}
    described = {"products": 5, "calls": 29, "digest": "0", "left_out": [left], "notes": []}
    Path("s/meta.json").write_text(json.dumps({"workloads": {"w.csv": described}}))
    found = answer(folder)
    assert totals(found) == {"kernel=tiled": 16, "kernel=ppt": 5, "the best for each product": 11}
    assert [(x.speed, x.note) for x in found.totals[:2]] == [
        (1, ""),
        (None, "without 1 of the products, 3 calls"),
    ]
    assert [(x.what, x.count) for x in found.source.left_out] == [
        ("layer 32, 32 x 32 x 32 float32", 7),
        ("2 more products", 9),
        ("fused attention", 4),
    ]
    Path("s/meta.json").unlink()
    assert "meta.json is missing" in answer(folder).remarks[0]


def test_advice_starts_from_the_library_and_is_ranked_by_what_it_saves():
    library = {"platform": "CUDA"}
    ours = job(8, 100, 0.9), job(30, 2, 20), job(64, 1, 49.9)
    theirs = (job(*x, "cublas", **library) for x in ((8, 100, 1), (30, 2, 30), (64, 1, 50)))
    folder = written("s", *ours, *theirs)
    with_trials(
        folder,
        job(8, 1, 4, "cublas", **library, batch=40, label="batch for job 3", requested="batch=40"),
        job(32, 1, 25, "cublas", **library, label="pad for job 4", requested="m=32"),
        job(
            64,
            1,
            1,
            label="kernel=x for job 5",
            status="wrong",
            times=[1],
            reason="off",
            requested="x=1",
        ),
        job(64, 1, 1, label="kernel=y for job 5", flags="inaccurate", requested="y=1"),
    )
    found = answer(folder)
    assert [(x.change.split(",")[0], round(x.saved_ms, 6)) for x in found.advice] == [
        ("make one batch of each 40 calls of 8 x 8 x 8", 72),  # and 20 calls are left as they are
        ("use kernel=tiled", 30),  # 49.9 for 50 is no clear gain
        ("pad m from 30 to 32 and n from 30 to 32 and k from 30 to 32 with zeros", 10),
    ]
    assert found.advice[0].command == "python -m runner batch=40"
    assert found.advice[1].python.startswith("runner.matmul(a, b, kernel='tiled')")
    assert found.headline.startswith("2 of 3 products take 76% of 210 ms under kernel=cublas.")
    assert "Trying x=1 ended as wrong: off" in found.remarks


@pytest.mark.parametrize(("alpha", "beta", "bias"), [(1, 0, True), (0.5, -2, False), (3, 1, True)])
def test_the_python_of_advice_computes_the_same_product(alpha, beta, bias):
    epilogue = {"alpha": alpha, "beta": beta, "bias": bias}
    library = {"platform": "NumPy", **epilogue}
    folder = written("s", job(8, 4, 1, **epilogue), job(8, 4, 2, "numpy", **library))
    with_trials(folder, job(8, 1, 1, "numpy", **library, batch=4, label="batch for job 1"))
    batch, kernel = (x.python for x in answer(folder).advice)
    a, b, c = np.random.default_rng(0).integers(-3, 4, (3, 8, 8)).astype(np.float32)
    for line in batch, f"c = {kernel}":
        names = {"runner": runner, "a": a, "b": b, "c": c.copy(), "bias": a[0]}
        exec(line, names)
        assert np.array_equal(names["c"], alpha * a @ b + beta * c + bias * a[0])


def test_data_that_stays_on_the_device_goes_by_the_kernels_time():
    stays = {"on_device": True, "memory": "resident"}
    jobs = job(8, 2, 1, kernel_ms=0.5, **stays), job(8, 2, 2, "ppt", kernel_ms=0.25, **stays)
    (share,) = answer(written("s", *jobs)).shares
    assert (share.ms, share.best, share.best_ms) == (1, "kernel=ppt", 0.5)


def test_beside_numpy_the_launches_count_too():
    stays = {"on_device": True, "memory": "resident", "hostname": "one"}
    host = {"platform": "NumPy", "device": "host", "kernel_ms": 1}
    found = answer(
        written("s", job(8, 2, 2, kernel_ms=0.5, **stays), job(8, 2, 1, "numpy", **host, **stays))
    )
    assert (found.shares[0].best, found.advice) == ("kernel=numpy", [])


def test_labels_stay_text_in_the_terminal_and_on_the_page(capsys):
    label = "<script>alert(1)</script> $x^$ \x1b[2J"
    written("s", job(8, 2, 1, product=label, label=label, profile_ms=0.25))
    assert main(["report", "s"]) == 0
    text, page = capsys.readouterr().out, Path("s/report.html").read_text()
    assert "<script>" in text and "\x1b" not in text and "in the profile" in text
    assert "<script>" not in page and "&lt;script&gt;" in page
    assert Path("s/report-shares.png").is_file()


@pytest.mark.parametrize(
    ("often", "seldom", "verdict"), [(1.3, 1, "slower"), (1, 1.3, "same"), (0.7, 1.3, "faster")]
)
def test_compare_judges_the_weighted_total(capsys, often, seldom, verdict):
    written("a", job(8, 1000, 1), job(16, 1, 10))
    written("b", job(8, 1000, often), job(16, 1, 10 * seldom))
    main(["compare", "a", "b", "--markdown"])
    text = capsys.readouterr().out
    (line,) = (x for x in text.splitlines() if "total of w.csv kernel=tiled | total" in x)
    assert line.split("|")[-2].strip() == verdict
    assert f"weighted by count: {verdict}" in text and "of 2 jobs regressed" in text
