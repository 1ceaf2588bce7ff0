"""Other people's GEMMs, under the same clock and the same verification."""
