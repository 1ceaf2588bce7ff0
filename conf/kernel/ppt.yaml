# Tiles, with several elements for each work-item.
_target_: runner.launch.tiled.Ppt
tile: null  # 16, or the most that the device allows
ppt: 4  # each work-item computes ppt x ppt elements
