"""The host side of each kernel family: builds, geometry and packing."""
