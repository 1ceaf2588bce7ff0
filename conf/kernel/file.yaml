# Your own OpenCL C, unchanged.
_target_: runner.launch.file.kernel.FileKernel
path: null
entry: null  # the file's only kernel
args: [m, n, k, a, b, c]  # also size, alpha, beta, local, lda, ldb, ldc
# The next four may be arithmetic on the macros, such as TILE/PPT.
local: null  # the work-group, as [columns, rows]; null: what the kernel requires, or the driver's choice
per_item: 1  # elements of C for a work-item, as [columns, rows]
local_bytes: null  # of each local argument
multiple_of: 1  # other sizes are skipped; a list gives m, n and k one each
column_major: false
swap_dims: false  # true: dimension 0 runs over rows
options: null  # for the compiler
defines: {}  # +kernel.defines.NAME=value
