# Run on ALLOC_HOST_PTR buffers, mapped and unmapped every iteration.
_target_: strategies.mapped.Mapped
