# Write from pageable memory, run, read.
_target_: strategies.plain.Plain
