"""`tensor`: NVIDIA's tensor cores, at the full accuracy of the dtype."""
