# @package _global_
# A first look: three kernels, three strategies, a few sizes.
repeats: 3
report: true
sample_seconds: 0.1
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      size: 128,256,512,1024,4096
      kernel: tiled,ppt,auto
      memory: plain,pinned,auto
preset:
  per_lane: 4.2e+6
