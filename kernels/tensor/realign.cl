// Copies an operand whose stored rows the TMA cannot read. In the copy they are
// padded to whole pieces of 16 bytes, and each work-item makes one of those.

#define REALIGN_ARGUMENTS long all_rows, long rows, long columns, MATRIX(const, x), global uint4 *copy

INLINE void realign(REALIGN_ARGUMENTS) {
  follow_last_kernel();
  const long piece = (long)get_group_id(0) * get_local_size(0) + ID, pieces = CEIL_DIV(columns, PIECE);
  const long row = piece / pieces, column = (piece - row * pieces) * PIECE, product = BATCHED ? row / rows : 0;
  if (row >= all_rows) return;
  global const raw *from = (global const raw *)x + x_offset + product * x_step + (row - product * rows) * x_stride + column;
#if BITS == 16
  copy[piece] = tightened(load_loose(from, columns - column), from, columns - column);
#else
  real values[BUNCH];
  UNROLL for (int i = 0; i < BUNCH; i++) values[i] = column + i < columns ? from[i] : 0;
  copy[piece] = as_uint4(JOIN(vload, BUNCH)(0, values));
#endif
}

// One for each operand, since a product sets all its arguments before its first launch.
kernel void realign_a(REALIGN_ARGUMENTS) { realign(all_rows, rows, columns, x, x_offset, x_stride, x_step, copy); }
kernel void realign_b(REALIGN_ARGUMENTS) { realign(all_rows, rows, columns, x, x_offset, x_stride, x_step, copy); }
