# @package _global_
# Every strategy that moves data, by size.
repeats: 3
report: true
sample_seconds: 0.3
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      size: 128,256,512,1024,2048,4096,8192
      memory: plain,pinned,mapped,zero_copy,svm,streamed
preset:
  per_lane: 3.0e+8
