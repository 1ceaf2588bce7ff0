# NVIDIA's tensor cores, at the full accuracy of the dtype.
_target_: runner.launch.tensor.kernel.Tensor
engine: auto  # wgmma (Hopper) or mma (Ampere and later)
form: auto  # for float32: float16 (wherever it is safe), bfloat16 or float64
feed: auto  # direct, tma (Hopper) or packed (float32)
tile_m: null  # a work-group's tile of C: kernels/tensor/tiles.toml lists them
tile_n: null
parts: null  # how many parts k is split into
band: null  # rows of tiles that are walked together
pack_loads: null  # loads by each packing work-item
