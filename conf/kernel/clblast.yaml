# Baseline: CLBlast.
_target_: runner.baselines.clblast.Clblast
