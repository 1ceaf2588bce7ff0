# Baseline: the host's BLAS.
_target_: runner.baselines.numpy.NumPy
