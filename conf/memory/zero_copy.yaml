# Run on host memory, in place.
_target_: strategies.zero_copy.ZeroCopy
