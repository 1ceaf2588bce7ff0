# Write from page-locked memory, run, read.
_target_: strategies.pinned.Pinned
