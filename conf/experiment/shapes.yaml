# @package _global_
# Square, odd, tall, wide, deep and flat products, and vectors, beside the libraries.
defaults:
  - override /memory: resident
repeats: 3
report: true
sample_seconds: 0.3
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      kernel: auto,clblast,cublas,numpy
preset:
  cases:
    - m=512 n=512 k=512
    - m=511 n=513 k=509
    - m=8192 n=64 k=256
    - m=64 n=8192 k=256
    - m=64 n=64 k=32768
    - m=2048 n=2048 k=32
    - m=4096 n=1 k=4096
    - m=4096 n=4096 k=4096
    - m=4095 n=4097 k=4093
    - m=65536 n=256 k=1024
    - m=256 n=65536 k=1024
    - m=256 n=256 k=262144
    - m=8192 n=8192 k=256
  per_lane: 5.0e+6
  without:
    cpu: [cublas]
    gpu: [numpy]
