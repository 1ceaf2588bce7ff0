# B stays on the device.
_target_: constant_b.ConstantB
