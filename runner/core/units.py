"""Rounding to whole tiles, and sizes in words."""


def ceil_div(count: int, step: int) -> int:
    return -(-count // step)


def round_up(count: int, step: int) -> int:
    return ceil_div(count, step) * step


def power_of_two(most: int) -> int:
    """The largest power of two that is no more than `most`, and at least 1."""
    return 1 << (max(most, 1).bit_length() - 1)


def in_bytes(count: int) -> str:
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    power = min(max(count.bit_length() - 1, 0) // 10, len(units) - 1)
    return f"{count / 1024**power:.4g} {units[power]}"
