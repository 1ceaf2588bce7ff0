# A strategy that skips a transfer.
_target_: faults.Forgetful
skips: a
