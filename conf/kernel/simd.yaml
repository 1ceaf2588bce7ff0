# Packing and a vector micro-kernel, for CPUs.
_target_: runner.launch.simd.Simd
# null: from kernels/defaults.toml, fitted to the device. With any key, a narrow product is packed too.
width: null  # elements in a vector
rows: null  # rows of the micro-kernel
vectors: null  # and its columns, in vectors
block_n: null  # columns of B that are packed at a time
block_k: null  # and rows
