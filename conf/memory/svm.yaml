# Shared virtual memory, mapped and unmapped every iteration.
_target_: strategies.svm.Svm
