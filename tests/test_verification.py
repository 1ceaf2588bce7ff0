"""The tolerances: wide enough for any honest sum, and no wider."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import normal, problem_of

from runner.core.errors import Wrong
from runner.measure import verify as verifying
from runner.measure.reference import Reference
from runner.measure.screening import suspect_rows


@pytest.fixture(params=["exact", "screened"])
def judge(request, monkeypatch):
    if request.param == "screened":
        monkeypatch.setattr(verifying, "EXACT_UP_TO", 0)

    def judge(a, b, c, statistical, flushes=False):
        reference = Reference(problem_of(a, b), {"a": a, "b": b}, statistical, flushes)
        return verifying.verify(reference, c, seed=0)

    return judge


def in_order(a, b):
    """The least accurate way to be right: one rounded product and sum after another."""
    c = np.zeros((len(a), b.shape[1]), np.promote_types(a.dtype, "f4"))
    for i in range(len(b)):
        c += np.outer(a[:, i].astype(c.dtype), b[i])
    return c.astype(a.dtype)


def scaled(seed, *shape, dtype="float32"):
    exponents = np.random.default_rng(seed).integers(-25, 25, (2, max(shape)))
    scales = np.exp2(exponents[0, : shape[0], None] + exponents[1, : shape[1]])
    return (normal(seed, *shape) * scales).astype(dtype)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@given(k=st.integers(1, 600), seed=st.integers(0, 99), statistical=st.booleans())
def test_an_honest_product_passes(judge, dtype, k, seed, statistical):
    a, b = normal(seed, 200, k, dtype=dtype), normal(seed + 1, k, 150, dtype=dtype)
    c, exact = in_order(a, b), a.astype(float) @ b
    error = np.linalg.norm(c - exact) / np.linalg.norm(exact)
    assert judge(a, b, c, statistical) == pytest.approx(error, rel=0.3, abs=1e-15)


@pytest.mark.parametrize("data", ["normal", "scaled"])
@given(row=st.integers(0, 299), column=st.integers(0, 199))
def test_any_one_element_is_found(judge, data, row, column):
    make = normal if data == "normal" else scaled
    a, b = make(1, 300, 64), make(2, 64, 200)
    c = in_order(a, b)
    judge(a, b, c, data == "normal")
    c[row, column] += 1e-3 * (np.abs(a[row]) @ np.abs(b[:, column]))
    with pytest.raises(Wrong, match=rf"C\[{row}, {column}\] is "):
        judge(a, b, c, data == "normal")


def test_errors_that_cancel_in_a_plain_sum_are_found(judge):
    a, b = normal(1, 300, 64), normal(2, 64, 200)
    for row in range(0, 300, 30):
        c = a @ b
        c[row, [3, 4]] = c[row, [4, 3]]
        with pytest.raises(Wrong, match=rf"C\[{row}, 3\]"):
            judge(a, b, c, True)


def test_ten_bit_operands_pass_only_the_textbook_bound(judge):
    a, b = normal(1, 150, 8192), normal(2, 8192, 150)
    c = a.astype("f2").astype("f4") @ b.astype("f2").astype("f4")
    assert judge(a, b, c, statistical=False) > 1e-4
    with pytest.raises(Wrong):
        judge(a, b, c, statistical=True)


def test_errors_of_one_sign_pass_the_rigorous_bound(judge):
    a, b = np.full((130, 3000), 0.1, "f4"), np.full((3000, 130), 0.7, "f4")
    assert judge(a, b, in_order(a, b), statistical=False) > 1e-6


def test_inf_and_nan_must_be_where_they_belong(judge):
    a, b = np.abs(normal(1, 200, 9)), np.abs(normal(2, 9, 200))
    a[3, 0], b[1, 5] = np.inf, np.nan
    with np.errstate(invalid="ignore"):
        right = in_order(a, b)
    judge(a, b, right, False)
    for place, value in ((3, 0), -np.inf), ((3, 0), np.nan), ((7, 5), 0), ((9, 9), np.inf):
        c = right.copy()
        c[place] = value
        with pytest.raises(Wrong, match=rf"C\[{place[0]}, {place[1]}\]"):
            judge(a, b, c, False)


def test_subnormals_may_be_lost_only_where_the_device_says_so(judge):
    a, b = np.full((130, 2), 1e-40, "f4"), np.full((2, 130), 1e30, "f4")
    flushed = np.zeros((130, 130), "f4")
    assert judge(a, b, flushed, False, flushes=True) == 1
    with pytest.raises(Wrong):
        judge(a, b, flushed, False)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.parametrize("statistical", [False, True])
def test_the_screen_sends_few_right_rows_to_the_exact_check(dtype, statistical):
    a, b = normal(1, 300, 200, dtype=dtype), normal(2, 200, 4200, dtype=dtype)
    reference = Reference(problem_of(a, b), {"a": a, "b": b}, statistical, False)
    assert len(suspect_rows(reference, in_order(a, b), seed=0)) <= 6
