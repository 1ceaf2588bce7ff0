// simd_narrow.cl for a tall A, whose rows run along k, times a B of few columns.
//
// A vector has GROUP steps of k for each of a few columns. So 2 or 35 columns fill their vectors, and
// each sum is GROUP shorter ones, which rounds less. With GROUP = WIDTH, these are dot products.

#define LANES (WIDTH / GROUP)    // columns in a vector
#define PANEL (VECTORS * LANES)  // and in the micro-kernel

// GROUP neighbours of A, once for each column.
INLINE vec repeated(global const stored *from) {
#if GROUP == 1
  return LOAD(from, 0);
#else
  const VECTOR(GROUP) x = LOAD_VECTOR(GROUP, from);
#if LANES == 1
  return x;
#elif LANES == 2
  return (vec)(x, x);
#elif LANES == 4
  return (vec)(x, x, x, x);
#else
  return (vec)(x, x, x, x, x, x, x, x);
#endif
#endif
}

// A vector of packed B that lies wholly within B.
INLINE vec whole_groups(global const stored *b, long stride, long left, long i) {
  real gathered[WIDTH];
#if TRANS_B && !COMPLEX && GROUP > 1
  UNROLL for (int j = 0; j < LANES; j++) JOIN(vstore, GROUP)(LOAD_VECTOR(GROUP, b + (left + j) * stride + i), j, gathered);
#else
  UNROLL for (int j = 0; j < WIDTH; j++) gathered[j] = element_of(b, true, TRANS_B, stride, left + j / GROUP, i + j % GROUP);
#endif
  return JOIN(vload, WIDTH)(0, gathered);
}

// B as [panel][k / GROUP][PANEL][GROUP], padded with zeros.
INLINE void pack_groups(global vec *to, global const stored *b, long stride, int depth, int columns) {
  const int steps = (depth + GROUP - 1) / GROUP, panels = (columns + PANEL - 1) / PANEL;
  const int run = TRANS_B ? steps : 16;  // so that B is read nearly in the order of memory
  for (int first = 0; first < steps; first += run)
    for (int v = 0; v < panels * VECTORS; v++)
      for (int step = first; step < min(first + run, steps); step++) {
        global vec *into = to + (v / VECTORS * steps + step) * VECTORS + v % VECTORS;
        const int left = v * LANES, i = step * GROUP;
        if (left + LANES <= columns && i + GROUP <= depth) {
          *into = whole_groups(b, stride, left, i);
          continue;
        }
        *into = 0;
        for (int j = 0; j < min(LANES, columns - left); j++)
          for (int g = 0; g < min(GROUP, depth - i); g++)
            ((global real *)into)[j * GROUP + g] = element_of(b, true, TRANS_B, stride, left + j, i + g);
      }
}

// The last steps of k, too few for a group.
INLINE void add_rest(vec sums[VECTORS], global const stored *from, int count, global const vec *b) {
  real padded[WIDTH];
  UNROLL for (int j = 0; j < WIDTH; j++) padded[j] = j % GROUP < count ? LOAD(from, min(j % GROUP, count - 1)) : 0;
  UNROLL for (int v = 0; v < VECTORS; v++) sums[v] += JOIN(vload, WIDTH)(0, padded) * b[v];
}

// Adds up each group of a row, by pairs. The last vector ends in zeros, which fall on the next panel.
INLINE void add_row(global real *totals, vec sums[VECTORS], bool begins) {
  UNROLL for (int first = 0; first < VECTORS; first += GROUP) {
    vec tree[2 * GROUP];
    UNROLL for (int v = 0; v < GROUP; v++) tree[GROUP + v] = first + v < VECTORS ? sums[min(first + v, VECTORS - 1)] : (vec)0;
    UNROLL for (int v = GROUP - 1; v > 0; v--) {
      const vec left = tree[2 * v], right = tree[2 * v + 1];
      tree[v] = (vec)(left.even, right.even) + (vec)(left.odd, right.odd);
    }
    add_to(totals + first * LANES, tree[1], begins);
  }
}

#define AHEAD (32 * LINE)  // how far the prefetches run ahead in each row, and on into the next rows

// `count` rows of A times a panel of packed B.
INLINE void micro_kernel(global const stored *a, long stride, int count, global const vec *b, int depth, global real *totals,
                         long pitch, bool begins) {
  global const stored *rows[ROWS];  // those past the last repeat it
  UNROLL for (int r = 0; r < ROWS; r++) rows[r] = a + min(r, count - 1) * stride;
  vec sums[ROWS][VECTORS];
  clear(sums);
  long i = 0;
  _Pragma("unroll 1") for (; i + GROUP <= depth; i += GROUP, b += VECTORS) {
    if (i % LINE == 0) {
      const long ahead = further_on(i, AHEAD, depth, ROWS * stride);
      UNROLL for (int r = 0; r < ROWS; r++) FETCH_FAR(rows[r] + ahead);
    }
    UNROLL for (int r = 0; r < ROWS; r++) {
      const vec from_a = repeated(rows[r] + i);
      UNROLL for (int v = 0; v < VECTORS; v++) sums[r][v] += from_a * b[v];
    }
  }

  // A row at a time, from memory. Unrolled, this needs so many registers that the loop above spills.
  vec spilt[ROWS][VECTORS];
  UNROLL for (int j = 0; j < ROWS * VECTORS; j++) spilt[j / VECTORS][j % VECTORS] = sums[j / VECTORS][j % VECTORS];
  _Pragma("unroll 1") for (int r = 0; r < count; r++) {
    if (i < depth) add_rest(spilt[r], a + r * stride + i, depth - i, b);
    add_row(totals + r * pitch, spilt[r], begins);
  }
}

INLINE void sum_block(Block x, Room room, int block_k, bool again) {
  global vec *packed = (global vec *)room.packed_b;
  for (long first = 0; first < x.depth; first += block_k) {
    const int depth = min((long)block_k, x.depth - first), steps = (depth + GROUP - 1) / GROUP;
    if (!again || x.depth > block_k)
      pack_groups(packed, x.b + place_of(true, TRANS_B, x.b_stride, 0, first), x.b_stride, depth, x.columns);
    for (int top = 0; top < x.rows; top += ROWS)
      for (int left = 0; left < x.columns; left += PANEL)
        micro_kernel(x.a + top * x.a_stride + first, x.a_stride, min(ROWS, x.rows - top), packed + left / LANES * steps, depth,
                     room.totals + top * room.pitch + left, room.pitch, first == 0);
  }
}
