# NVIDIA's tensor cores, at the full accuracy of the dtype.
_target_: runner.launch.tensor.Tensor
engine: auto  # wgmma (Hopper) or mma (Ampere and later)
form: auto  # for float32: float16 (wherever it is safe) or bfloat16
parts: null  # how many parts k is split into
band: null  # rows of tiles that are walked together
pack_loads: null  # loads by each packing work-item
