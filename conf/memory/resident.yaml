# No transfer: the operands stay on the device.
_target_: strategies.resident.Resident
