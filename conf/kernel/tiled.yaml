# Tiles shared through local memory.
_target_: runner.launch.tiled.Tiled
tile: null  # 16, or the most that the device allows
