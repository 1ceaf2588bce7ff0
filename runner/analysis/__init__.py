"""From tables to answers: the report, and the comparison of two sweeps."""
