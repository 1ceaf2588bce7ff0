"""Whether a kernel is right on hard cases and, if not, why."""
