# @package _global_
# A first call: cold, warm, after `cache clear` and after `cache fill`.
repeats: 3
report: true
iterations: 5
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      first_call: cold,warm,cleared,filled
preset:
  cases:
    - op=gemm size=1024
    - op=asum size=1048576
