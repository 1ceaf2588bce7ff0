"""The parts of `streamed`."""
