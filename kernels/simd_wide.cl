// simd_narrow.cl for an A of few rows times a wide B, whose rows run across k.
//
// It goes along BLOCK_K rows of B side by side, so that memory sees a few long streams. The first
// rows of A meet a panel of B where it lies, and leave a copy in the L1 cache for the others.
//
//   COPIES   whether there are any others
//   AHEAD    how many columns the prefetches run ahead, and on into the next rows of B

#define STRETCHES 32  // that add up in `recent` before that joins the totals, or deep sums would round more

INLINE void accumulate_in_place(vec sums[ROWS][VECTORS], global const real *a, global const stored *from, global vec *copy, int i) {
  UNROLL for (int j = 0; j < COMPONENTS; j++) {
    vec from_b[VECTORS];
    UNROLL for (int v = 0; v < VECTORS; v++) {
      from_b[v] = vector_of_b(from + v * WIDTH, j);
      if (COPIES) copy[(i * COMPONENTS + j) * VECTORS + v] = from_b[v];
    }
    UNROLL for (int r = 0; r < ROWS; r++)
      UNROLL for (int v = 0; v < VECTORS; v++) sums[r][v] += a[PACKED_A(r, i * COMPONENTS) + j] * from_b[v];
  }
}

// Prefetches a row of a later panel in one step of every `period`, so that memory is never idle.
typedef struct {
  global const stored *row;
  long stride;
  int period, wait;
} Pace;

INLINE void keep_pace(Pace *pace) {
  if (COPIES && pace->wait-- > 0) return;
  UNROLL for (int j = 0; j < COLUMNS; j += LINE) FETCH_FAR(pace->row + j);
  pace->row += pace->stride;
  pace->wait = pace->period - 1;
}

INLINE void sum_stretch(Block x, Room room, long first, int depth, global real *into, bool begins) {
  const int steps = depth / COMPONENTS;
  const int padded = (x.columns + COLUMNS - 1) / COLUMNS * COLUMNS, ahead = min(AHEAD, padded);
  global const stored *b = x.b + first / COMPONENTS * x.b_stride;
  global vec *copy = (global vec *)room.packed_b;
  pack_a(room.packed_a, runs_of(x.a, x.a_stride, 0, first, x.rows, depth), x.rows, depth);
  Ahead next_a = {runs_of(x.a, x.a_stride, 0, first + depth, x.rows, depth), 0};

  for (int left = 0; left < x.columns; left += COLUMNS) {
    const bool whole = left + COLUMNS <= x.columns;
    if (!whole) pack_b(copy, b + left, x.b_stride, depth, x.columns - left);
    Pace pace = {b + further_on(left, ahead, padded, steps * x.b_stride), x.b_stride, (x.rows + ROWS - 1) / ROWS, 0};

    for (int top = 0; top < x.rows; top += ROWS) {
      global const real *a = room.packed_a + PACKED_A(top, 0);
      if (COPIES) fetch_ahead(&next_a, ROWS);
      vec sums[ROWS][VECTORS];
      clear(sums);
      if (whole && top == 0) {
        _Pragma("unroll 1") for (int i = 0; i < steps; i++) {
          keep_pace(&pace);
          accumulate_in_place(sums, a, b + i * x.b_stride + left, copy, i);
        }
      } else {
        _Pragma("unroll 1") for (int i = 0; i < steps; i++) {
          keep_pace(&pace);
          accumulate(sums, a, copy, i);
        }
      }
      UNROLL for (int r = 0; r < ROWS; r++)
        UNROLL for (int v = 0; v < VECTORS; v++) add_to(into + (top + r) * room.pitch + left + v * WIDTH, sums[r][v], begins);
    }
  }
}

INLINE void sum_block(Block x, Room room, int block_k, bool again) {
  for (long first = 0; first < x.depth; first += STRETCHES * BLOCK_K) {
    for (long i = first; i < min(first + STRETCHES * BLOCK_K, x.depth); i += BLOCK_K)
      sum_stretch(x, room, i, min((long)BLOCK_K, x.depth - i), first ? room.recent : room.totals, i == first);
    if (first)
      for (int row = 0; row < x.rows; row++)
        for (long at = row * room.pitch; at < row * room.pitch + x.columns; at += WIDTH)
          add_to(room.totals + at, JOIN(vload, WIDTH)(0, room.recent + at), false);
  }
}
