# A work-item for each element.
_target_: runner.launch.naive.Naive
