# The best strategy for the device and for host.
_target_: strategies.auto.Auto
