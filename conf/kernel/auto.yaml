# The fastest kernel for the device, dtype and shape.
_target_: runner.launch.auto.Auto
