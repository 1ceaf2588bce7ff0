"""`kernel=file`: a kernel of the user's own, run unchanged."""
