# Baseline: cuBLAS, without TF32.
_target_: runner.baselines.cublas.Cublas
