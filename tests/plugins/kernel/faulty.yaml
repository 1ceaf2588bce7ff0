# A kernel with a fault.
_target_: faults.Faulty
fault: none
