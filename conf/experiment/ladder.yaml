# @package _global_
# Every kernel and baseline, with no transfer.
defaults:
  - override /memory: resident
repeats: 3
report: true
sample_seconds: 0.3
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      size: 128,256,512,1024,2048,4096
      kernel: naive,tiled,ppt,blocked,simd,tensor,clblast,cublas,numpy
preset:
  per_lane: 3.4e+7
  without:
    cpu: [tensor, cublas]
    gpu: [simd, numpy]
