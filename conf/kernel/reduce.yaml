# Products with a vector, and sums of magnitudes, at the speed of memory.
_target_: runner.launch.reduce.Reduce
parts: null  # how many parts k is split into
