"""Speed, side by side with the peers. Run as `python -m benchmarks.kernels`, and so on."""
