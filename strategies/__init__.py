"""Ways to move the operands to a device and the result back: one file each."""
