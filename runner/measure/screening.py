"""Finding the rows of a large product that may hold a wrong element, in O(n^2).

The columns are cut into at most 64 groups. With X holding a random weight for each column in its
group's place, C X must equal alpha A (B X) + beta C X: every element of C is in one of these sums.
A row whose sum is off is only a suspect. The exact check judges it, so the threshold can be tight.
"""

import math

import numpy as np

from runner.core.problem import Array
from runner.core.units import ceil_div, spans
from runner.measure.reference import BLOCK, Reference

_GROUPS = 64


def suspect_rows(reference: Reference, result: Array, random: np.random.Generator) -> Array:
    problem = reference.problem
    width = max(ceil_div(problem.n, _GROUPS), 32)
    # No two weights are equal, so that equal errors do not cancel.
    weights = random.uniform(1, 1.25, problem.n) * random.choice([-1, 1], problem.n)
    if not reference.statistical:  # a large column must not hide the small ones beside it
        largest = np.maximum(reference.b.max(axis=0), -reference.b.min(axis=0)).astype(np.float64)
        weights /= np.where(largest > 0, largest, largest.max() or 1)

    def grouped(matrix: Array, by: Array) -> Array:
        """`matrix` times X, for the weights `by`."""
        sums = np.empty((len(matrix), ceil_div(problem.n, width)))
        for group, columns in enumerate(spans(problem.n, width)):
            sums[:, group] = matrix[:, columns] @ by[columns]
        return sums

    sizes = np.abs(weights)
    b_sums = grouped(reference.b, weights)
    if reference.statistical:
        b_scale = grouped(reference.column_norms[None], sizes)
    else:
        parts = spans(problem.k, BLOCK // problem.n)
        b_scale = np.vstack(
            [
                grouped(reference.magnitudes(reference.b[part].astype(np.float64)), sizes)
                for part in parts
            ]
        )
    counts = grouped(np.ones((1, problem.n)), np.ones(problem.n))

    suspects = []
    for rows in spans(problem.m, BLOCK // problem.n):
        c = result[rows].astype(np.float64)
        residual = grouped(c, weights) - problem.alpha * reference.times(rows, b_sums)
        old = np.zeros(1)
        if reference.c is not None:
            residual -= problem.beta * grouped(reference.c[rows], weights)
            old = abs(problem.beta) * grouped(np.abs(reference.c[rows]), sizes)
        if reference.statistical:
            scale = reference.row_scales[rows, None] * b_scale
        else:
            scale = reference.times(rows, b_scale, reference.magnitudes)
        # The tolerance of one average element, raised where the noise of a wide group needs it,
        # and the noise of rounding each element as it is stored.
        threshold = reference.tolerance(scale / counts, old / counts) * max(1, math.sqrt(width) / 8)
        threshold += 3 * reference.stored_unit * np.sqrt(grouped(c * c, weights * weights))
        clean = (np.abs(residual) <= threshold) & np.isfinite(threshold)
        suspects.append(rows.start + np.flatnonzero(~clean.all(axis=1)))
    return np.concatenate(suspects)
